"""Reading from a database through SQLAlchemy."""

import os
from datetime import date, datetime
from typing import Any

import pandas as pd

from auditloop.core.errors import InputError, UnreachableError, import_extra
from auditloop.data.formats import Piece
from auditloop.data.selection import Selection

CHUNK = 100_000


def read_sql(selection: Selection) -> Piece:
    sa = import_extra("sqlalchemy", "sql", "data.sql")
    assert selection.config.sql
    variable = selection.config.sql.url_env
    if not (secret := os.environ.get(variable)):
        raise InputError(f"data.sql.url_env names the environment variable {variable}, which is not set.")
    try:
        engine = sa.create_engine(secret, poolclass=sa.NullPool, hide_parameters=True)
    except (sa.exc.ArgumentError, ValueError):
        raise InputError(f"{variable} does not hold a SQLAlchemy URL, such as postgresql+psycopg://host/db.") from None
    except ImportError as error:
        raise InputError(f"The database driver is missing: {error}.") from None
    connected = False
    try:
        with engine.connect() as connection:
            connected = True
            return Piece(_fetch(sa, connection, selection), typed=True)
    except sa.exc.SQLAlchemyError as error:
        # Drivers quote the URL in their messages, so it is struck out and the cause is not chained.
        message = str(getattr(error, "orig", error)).strip().partition("\n")[0]
        for part in filter(None, (secret, engine.url.password, *engine.url.normalized_query.get("password", ()))):
            message = message.replace(part, "***")
        if not connected or getattr(error, "connection_invalidated", False):
            raise UnreachableError(f"Cannot reach the database of {variable}: {message}") from None
        raise InputError(f"data.sql.query failed: {message}") from None


def _fetch(sa: Any, connection: Any, selection: Selection) -> pd.DataFrame:
    config, window = selection.config, selection.window
    assert config.sql
    if connection.dialect.name == "postgresql":
        connection.execute(sa.text("SET TRANSACTION READ ONLY"))
        connection.execute(sa.select(sa.func.set_config("TimeZone", config.timezone, True)))
    text = sa.text(config.sql.query.strip().rstrip(";") + "\n")
    start, end = _bound(window.bounds(window.last.unit is not None)) if window else (date.min, date.max)
    text = text.bindparams(
        **{name: value for name, value in (("start", start), ("end", end)) if name in text.compile().params}
    )
    names = list(
        connection.execute(sa.select(sa.text("*")).select_from(text.columns().subquery("q")).where(sa.false())).keys()
    )
    chosen = selection.headers(names, "data.sql.query")
    rows = text.columns(*(sa.column(sa.quoted_name(name, True)) for name in names)).subquery("q")
    columns = {name: rows.c[place] for place, name in chosen.items()}
    query = sa.select(*columns.values() or [sa.literal(1)]).select_from(rows)
    if window and selection.filters and config.time in columns:
        time = columns[config.time]
        example = connection.scalar(sa.select(time).where(time.is_not(None)).limit(1))
        if isinstance(example, date) or (isinstance(example, int) and example <= 9999):
            start, end = _bound(window.bounds(isinstance(example, date)))
            query = query.where(sa.or_(sa.and_(time >= start, time < end), time.is_(None)))
    result = connection.execute(query.execution_options(yield_per=CHUNK))
    frames = [selection.admit(_frame(chunk, list(columns))) for chunk in result.partitions()] if columns else []
    if not frames:
        return pd.DataFrame(columns=list(columns))
    # A query promises no order, and the same rows must give the same tables.
    frame = pd.concat(frames, ignore_index=True).infer_objects()
    return frame.take(pd.util.hash_pandas_object(frame, index=False).argsort(kind="stable"))


def _frame(rows: list, names: list[str]) -> pd.DataFrame:
    return pd.DataFrame.from_records(rows, columns=names, coerce_float=True)


def _bound(ends: tuple) -> tuple:
    start, end = (each.date() if isinstance(each, datetime) else each for each in ends)
    return (date.min if isinstance(end, date) else -(2**31)) if start is None else start, end
