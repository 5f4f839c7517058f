"""Reading from a database through SQLAlchemy."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import date, datetime, timedelta
from typing import Any, NamedTuple

import pandas as pd

from auditloop.core.errors import InputError, UnreachableError, import_extra, listing
from auditloop.data.engine.ordering import in_fixed_order
from auditloop.data.parsing.cleaning import decoded
from auditloop.data.parsing.dates import MAX_PERIOD_INDEX
from auditloop.data.selection import Selection, Window
from auditloop.data.sources.parts import SourcePart, with_inferred_type

CHUNK = 100_000  # rows
_ZONE_MARGIN = timedelta(days=2)  # more than any two time zones differ
_LEAST_INTEGER = -(2**31)
_CAST_PARAMETER = re.compile(r"(?<![:\w]):(start|end)::")


class _QueryBounds(NamedTuple):
    """The values of `:start` and `:end`: dates, or whole numbers."""

    start: Any
    end: Any

    @classmethod
    def of(cls, window: Window, calendar: bool) -> "_QueryBounds":
        bounds = window.bounds(calendar)
        start, end = map(_without_clock, bounds)
        if start is None:
            start = date.min if isinstance(end, date) else _LEAST_INTEGER
        return cls(start, end)

    def widened(self) -> "_QueryBounds":
        """For any time zone. The rows are cut to the window once their times have been read."""
        start, end = self
        if not isinstance(end, date) or end == date.max:
            return self
        start = max(start, date.min + _ZONE_MARGIN)
        start -= _ZONE_MARGIN
        end += _ZONE_MARGIN
        return _QueryBounds(start, end)


def _without_clock(bound: Any) -> Any:
    if isinstance(bound, datetime):
        return bound.date()
    return bound


def read_sql(selection: Selection) -> Iterator[SourcePart]:
    sa = import_extra("sqlalchemy", "sql", "data.sql")
    source = selection.config.sql
    assert source
    variable = source.url_env
    url = os.environ.get(variable)
    if not url:
        raise InputError(f"data.sql.url_env names the environment variable {variable}, which is not set.")
    engine = _create_engine(sa, url, variable)
    has_connected = False
    try:
        with engine.connect() as connection:
            has_connected = True
            query = _UserQuery(sa, connection, source.query)
            frames = _fetch(query, selection)
    except sa.exc.SQLAlchemyError as error:
        # Drivers quote the URL in their messages, so it is struck out and the cause is not chained.
        message = _redacted_message(error, url, engine.url)
        was_cut_off = getattr(error, "connection_invalidated", False)
        if was_cut_off or not has_connected:
            raise UnreachableError(f"Cannot reach the database of {variable}: {message}") from None
        raised = type(error).__name__
        raise InputError(f"data.sql.query failed ({raised}).", cells=message) from None
    return (SourcePart(frame, "query", has_schema=True) for frame in frames)


def _create_engine(sa: Any, url: str, variable: str) -> Any:
    try:
        return sa.create_engine(url, poolclass=sa.NullPool, hide_parameters=True)
    except (sa.exc.ArgumentError, ValueError):
        raise InputError(f"{variable} does not hold a SQLAlchemy URL, such as postgresql+psycopg://host/db.") from None
    except ImportError as error:
        raise InputError(f"The database driver is missing: {error}.") from None


def _redacted_message(error: Exception, url: str, parsed_url: Any) -> str:
    driver_error = getattr(error, "orig", error)
    full_text = str(driver_error).strip()
    message, _, _ = full_text.partition("\n")
    query_passwords = parsed_url.normalized_query.get("password", ())
    for secret in (url, parsed_url.password, *query_passwords):
        if secret:
            message = message.replace(secret, "***")
    return message


class _UserQuery:
    """The user's SELECT, as a subquery to select from. `sa` is the SQLAlchemy module, which is an extra."""

    def __init__(self, sa: Any, connection: Any, text: str) -> None:
        self.sa = sa
        self.connection = connection
        self.is_postgres = connection.dialect.name == "postgresql"
        # SQLAlchemy does not see a parameter that PostgreSQL's cast follows directly.
        text = _CAST_PARAMETER.sub(r"(:\1)::", text)
        self.text = text.strip().rstrip(";") + "\n"

    def begin(self, timezone: str) -> None:
        if not self.is_postgres:
            return
        sa = self.sa
        read_only = sa.text("SET TRANSACTION READ ONLY")
        set_zone = sa.func.set_config("TimeZone", timezone, True)
        self.connection.execute(read_only)
        self.connection.execute(sa.select(set_zone))

    def header(self, bounds: _QueryBounds) -> list[str]:
        """The names as the database stores them, since they will be quoted. `keys()` gives Oracle's SEX as sex."""
        sa = self.sa
        subquery = self._subquery([], bounds)
        every_column = sa.text("*")
        every_row = sa.select(every_column).select_from(subquery)
        no_rows = every_row.where(sa.false())
        with self.connection.execute(no_rows) as result:
            return [column[0] for column in result.cursor.description]

    def columns(self, header: list[str], chosen: dict[int, str], bounds: _QueryBounds) -> dict[str, Any]:
        subquery = self._subquery(header, bounds)
        columns = {}
        for position, name in chosen.items():
            columns[name] = subquery.c[position]
        return columns

    def first_value(self, column: Any) -> Any:
        is_known = column.is_not(None)
        known = self.sa.select(column).where(is_known)
        return self.connection.scalar(known.limit(1))

    def in_bounds_or_null(self, time: Any, bounds: _QueryBounds) -> Any:
        start, end = bounds
        is_inside = self.sa.and_(time >= start, time < end)
        is_null = time.is_(None)
        return self.sa.or_(is_inside, is_null)

    def compares_in_another_zone(self, time: Any) -> bool:
        """The database compares text letter by letter, and knows our time zone only if it is PostgreSQL."""
        if isinstance(time, str):
            return ":" in time
        has_zone = isinstance(time, datetime) and time.tzinfo is not None
        return has_zone and not self.is_postgres

    def _subquery(self, header: list[str], bounds: _QueryBounds) -> Any:
        sa = self.sa
        statement = sa.text(self.text)
        used = statement.compile().params
        parameters = {}
        for name, value in bounds._asdict().items():
            if name in used:
                parameters[name] = value
        statement = statement.bindparams(**parameters)
        columns = []
        for name in header:
            quoted = sa.quoted_name(name, True)
            columns.append(sa.column(quoted))
        return statement.columns(*columns).subquery("q")


def _fetch(query: _UserQuery, selection: Selection) -> Iterable[pd.DataFrame]:
    window = selection.window
    time = str(selection.config.time)
    query.begin(selection.config.timezone)
    bounds = _QueryBounds(date.min, date.max)
    if window:
        has_calendar_periods = window.last.unit is not None
        bounds = _QueryBounds.of(window, has_calendar_periods)
    header = query.header(bounds)
    chosen = selection.choose_columns(header, "data.sql.query")
    _require_distinct(chosen.values())
    if not chosen:
        return [pd.DataFrame()]

    example_time = None
    if window and time in chosen.values():
        columns = query.columns(header, chosen, bounds.widened())
        example_time = query.first_value(columns[time])
    needs_margin = query.compares_in_another_zone(example_time)
    if needs_margin:
        bounds = bounds.widened()

    columns = query.columns(header, chosen, bounds)
    statement = query.sa.select(*columns.values())
    if window and selection.can_skip_rows and _sorts_as_time(example_time):
        holds_dates = isinstance(example_time, date)
        filter_bounds = _QueryBounds.of(window, holds_dates)
        if needs_margin:
            filter_bounds = filter_bounds.widened()
        condition = query.in_bounds_or_null(columns[time], filter_bounds)
        statement = statement.where(condition)
        if selection.columns.earliest_rows:
            with_a_time = statement.where(columns[time].is_not(None))
            statement = with_a_time.order_by(columns[time]).limit(selection.columns.earliest_rows)
    statement = statement.execution_options(yield_per=CHUNK)
    result = query.connection.execute(statement)
    frames = _frames(result.partitions(), list(columns), selection)
    return in_fixed_order(frames, selection)


def _require_distinct(names: Iterable[str]) -> None:
    counts = Counter(names)
    repeated = [name for name in counts if counts[name] > 1]
    if repeated:
        raise InputError(f"data.sql.query gives more than one column named {listing(repeated)}. Name its columns.")


def _sorts_as_time(value: Any) -> bool:
    """Whether it is a date or a period index, which the database can compare with the window's bounds."""
    if isinstance(value, int):
        return value <= MAX_PERIOD_INDEX
    return isinstance(value, date)


def _frames(chunks: Any, names: list[str], selection: Selection) -> Iterator[pd.DataFrame]:
    config = selection.config
    n_kept = 0
    for chunk in chunks:
        # As objects first, or whole numbers with an empty cell among them would become floats.
        cells = pd.DataFrame(map(tuple, chunk), columns=names, dtype=object)
        columns = {}
        for name in names:
            column = decoded(cells[name], config)
            columns[name] = _typed(column)
        frame = pd.DataFrame(columns, copy=False)
        if selection.can_skip_rows:
            times = selection.with_time_column(frame).get(config.time)
            if times is not None:
                frame = frame[selection.prefilter(times)]
        n_kept += len(frame)
        selection.require_row_limit(n_kept)
        yield frame
    if not n_kept:
        yield pd.DataFrame(columns=names)


def _typed(column: pd.Series) -> pd.Series:
    first_known = column.first_valid_index()
    if first_known is None:
        return column  # another chunk may have values, and they give the type
    example = column[first_known]
    if isinstance(example, datetime) and example.tzinfo:
        return pd.to_datetime(column, utc=True)
    return with_inferred_type(column)
