"""The [data] table."""

import codecs
from datetime import date
from typing import Any, Literal, Self
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import pandas as pd
from pydantic import Field, field_validator, model_validator

from auditloop.core.locations import without_secrets
from auditloop.core.roles import Roles
from auditloop.core.section import Section
from auditloop.core.values import Value, fold

TO_CHOOSE = "CHOOSE"  # what `init` writes where only the user can know


def known_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError):
        raise ValueError(f'{name!r} is no time zone. Write it like "Europe/Paris".') from None
    return name


class Sql(Section):
    url_env: str = Field(pattern=r"^\w+$")
    """The environment variable that holds the SQLAlchemy URL."""
    query: str
    """A SELECT. It may use `:start` and `:end`; with or without them, only the rows needed are fetched."""


class Join(Section):
    path: str = Field(min_length=1)
    """A table with one row for each key, in any form that `data.path` takes."""
    on: list[str] | dict[str, str] = Field(min_length=1)
    """The key: one or more columns that both tables have, or `{ member_id = "id" }` if this table's name is `id`."""
    columns: list[str] | None = Field(None, min_length=1)
    """The only columns to take, in place of any of the same name. By default, all that the run needs."""
    previous: str | None = None
    """A key that holds years or numbered periods. A row gets the cells of the one before, as `previous_NAME`."""
    sheet: str | None = None
    """The sheet, if it is a workbook."""

    _no_secrets = field_validator("path")(without_secrets)

    @field_validator("on")
    @classmethod
    def _each_once(cls, names: list[str] | dict[str, str]) -> list[str] | dict[str, str]:
        if isinstance(names, dict):
            return names
        return list(dict.fromkeys(names))

    @model_validator(mode="after")
    def _previous_is_a_key(self) -> Self:
        if self.previous is not None and self.previous not in self.on:
            raise ValueError("previous must name one of the columns in on")
        return self

    @property
    def key_names(self) -> dict[str, str]:
        """By the source's name for each key column, this table's."""
        if isinstance(self.on, dict):
            return self.on
        return {name: name for name in self.on}


class DataConfig(Roles):
    path: str | None = None
    """A file, glob, folder or fsspec URL: CSV, Parquet, JSON Lines, Excel, Stata, SAS, archives, or Delta. A
    `{name}` in it matches as `*` does, and gives a column of that name."""
    sql: Sql | None = None
    """Instead of `path`, a database."""
    join: list[Join] = []
    """Further tables, each joined many rows to one. A row with no match is kept, with empty cells, and counted."""
    count: str | None = None
    """The column of how many cases the row stands for, in an aggregated table. Its other cells describe one case."""
    suppressed_below: int | None = Field(None, ge=2)
    """Smaller counts were left out of the table, or masked. Only `gaming.levels` can allow for that."""
    prepare: str | None = None
    """`file.py:name` of a frame-to-frame function. Its frame has a `source_file` column. The file is run."""
    time_from: list[str] = Field([], max_length=3)
    """The year, month and perhaps day columns from which to make the column that `time` names."""
    lookback: int = Field(0, ge=0)
    """How many earlier periods fairness, recourse, gaming and strategic also use."""
    label_maturity: str | None = Field(None, pattern=r"^\d+ ?[dDwW]$")
    """How long a label takes to mature, such as `"90d"` or `"12w"`. Immature labels are treated as unknown."""
    as_of: date | None = None
    """The day on which the extract was taken, to which label maturity is counted. By default its newest date."""
    timezone: str = "UTC"
    """The zone in which periods begin and end."""
    missing: list[Value] | dict[str, list[Value]] = []
    """Missing-value codes besides an empty cell: a list for every column, or a table of lists by column."""
    categorical: list[str] = []
    """Columns whose numbers are codes for categories."""
    text: list[str] = []
    """Columns that stay text as they are written, though they look like numbers."""
    spellings: dict[str, list[str]] = {}
    """By column, the exact spellings that a model expects. Other letter case and padding is mapped to them."""
    separator: str | None = Field(None, min_length=1, max_length=1)
    """The delimiter between cells; by default whichever of comma, semicolon, tab and bar fits."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark, where the file is ambiguous."""
    date_format: str | None = None
    """A `strptime` format such as `"%d/%m/%Y"`, where the file is ambiguous."""
    encoding: str = "utf-8-sig"
    """Of text files, and of text that is stored as bytes. The default reads UTF-8, with or without a BOM."""
    sheet: str | None = None
    """The sheet of a workbook, where several have the config's columns."""
    expectations: list[dict[str, Any]] = []
    """Great Expectations rules, each a table with a `type` and that expectation's arguments."""

    _zone = field_validator("timezone")(known_zone)

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str) -> str:
        try:
            codecs.lookup(name)
        except LookupError:
            raise ValueError(f'{name!r} is no encoding. Write it like "cp1252" or "utf-16".') from None
        return name

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        without_secrets(self.path or "")
        if not self.time and (self.lookback or self.label_maturity):
            raise ValueError("lookback and label_maturity need time")
        if self.time_from:
            names_new_column = self.time and self.time not in self.time_from
            if len(self.time_from) < 2 or not names_new_column:
                raise ValueError("time_from takes a year, a month and perhaps a day column, and time names a new one")
        if not self.label and (self.label_time or self.label_maturity):
            raise ValueError("label_time and label_maturity need label")
        if self.count and self.id:
            raise ValueError("id names one case, and with count a row stands for many. Leave id out")
        if self.suppressed_below and not self.count:
            raise ValueError("suppressed_below needs count")
        if self.suppressed_below and (self.person or self.weight):
            raise ValueError("with suppressed_below, leave out person and weight")
        return self

    @property
    def join_keys(self) -> list[str]:
        keys: list[str] = []
        for join in self.join:
            keys += join.on
        return list(dict.fromkeys(keys))

    @property
    def is_time_replaced(self) -> bool:
        """Whether a join takes the time from its own table, so that the source's does not say which rows to read."""
        times = {fold(name) for name in (self.time, *self.time_from)}
        joins = [join for join in self.join if not join.previous]
        return any(times.intersection(map(fold, join.columns or ())) for join in joins)

    @property
    def maturity(self) -> pd.Timedelta:
        text = self.label_maturity or "0d"
        days = int(text[:-1])
        if text[-1] in "wW":
            days *= 7
        return pd.Timedelta(days=days)

    def missing_in(self, column: str, is_amount: bool = False) -> list[Value]:
        """A publisher that masks a count masks the row's amounts too."""
        listed = self.missing.get(column, []) if isinstance(self.missing, dict) else self.missing
        if self.suppressed_below and (is_amount or column == self.count):
            return [*listed, *masks(self.suppressed_below)]
        return listed


def masks(below: int) -> list[str]:
    """What publishers write in place of a small count."""
    largest = below - 1
    marks = ["*", "**", "***", "-", "--", ".", "s", "x", "suppressed", "masked"]
    bounds = [f"<{below}", f"< {below}", f"<={largest}", f"<= {largest}", f"\N{LESS-THAN OR EQUAL TO}{largest}"]
    return [*marks, *bounds, f"1-{largest}", f"1 to {largest}"]
