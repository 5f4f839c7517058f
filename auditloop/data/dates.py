"""Reading a time column, however it is spelled, or saying why it cannot be read."""

from datetime import date

import numpy as np
import pandas as pd

from auditloop.core.errors import InputError, listing
from auditloop.core.values import is_numeric, show
from auditloop.data.config import DataConfig

_THREE_NUMBERS = r"^(\d{1,2})([/.-]) ?(\d{1,2})[/.-] ?(\d{4}|\d{2})\b,?(.*)$"
_MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec"
_HAS_YEAR = r"\d{4}|\d{1,2}[ -][A-Za-z]{3,}[ -]\d{2}"
_HAS_OFFSET = r"\d:\d\d.*(?:Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)$"


def read_times(column: pd.Series, config: DataConfig) -> pd.Series:
    """Naive times in the configured zone or, for a period index, whole numbers."""
    if column.dtype.kind == "M":
        times = column if column.dt.tz is None else column.dt.tz_convert(config.timezone).dt.tz_localize(None)
        return times.astype("datetime64[us]")
    codes, distinct = pd.factorize(column)
    if len(distinct) and isinstance(distinct[0], date):
        parsed = _mixed(pd.Series(distinct).astype("str"), config)
    else:
        text = pd.Series([show(each) for each in distinct] if is_numeric(column) else distinct, dtype="str").str.strip()
        text = text.mask(
            text.str.casefold().isin(["", *(show(each).casefold() for each in config.missing_in(str(column.name)))])
        )
        parsed = _parse(text.dropna(), str(column.name), config).reindex(text.index)
    return pd.Series(parsed.reindex(codes).to_numpy(), column.index, name=column.name)


def from_parts(parts: pd.DataFrame, config: DataConfig) -> pd.Series:
    """Dates from a year, a month (its number or its English name) and perhaps a day."""
    codes = parts.groupby(list(parts), dropna=False, sort=False).ngroup().to_numpy()
    distinct = parts.iloc[np.unique(codes, return_index=True)[1]].reset_index(drop=True)
    text = distinct.map(lambda cell: show(cell).strip() or None, na_action="ignore").dropna()
    months = {name.lower(): str(number) for number, name in enumerate(_MONTHS.split(), 1)}
    spelled = [
        f"{year}-{months.get(month[:3].lower(), month)}-{day[0] if day else 1}" for year, month, *day in text.to_numpy()
    ]
    dates = pd.to_datetime(pd.Series(spelled, text.index, dtype="str"), format="%Y-%m-%d", errors="coerce")
    if dates.isna().any():
        raise InputError(f"data.time_from: {listing(text[dates.isna()].iloc[0])} is no year, month and day.")
    return pd.Series(read_times(dates, config).reindex(codes).to_numpy(), parts.index)


def _parse(text: pd.Series, name: str, config: DataConfig) -> pd.Series:
    if config.date_format:
        aware = "%z" in config.date_format
        parsed = read_times(pd.to_datetime(text, format=config.date_format, errors="coerce", utc=aware), config)
        # Files of one folder may differ, and a workbook's own dates arrive in ISO form whatever they look like.
        iso = parsed.isna() & text.str.match(r"\d{4}-\d\d-\d\d")
        parsed = parsed.fillna(_mixed(text[iso], config))
    elif text.str.fullmatch(r"-?\d+(\.0+)?").all():
        return _whole_numbers(pd.to_numeric(text).astype("int64"), name, config)
    else:
        spelled = _year_first(text, name)
        parsed = _mixed(spelled.where(spelled.str.contains(_HAS_YEAR)), config)
    if parsed.isna().any():
        raise InputError(
            f"The column {name!r} holds {text[parsed.isna()].iloc[0]!r}, which is no date or period index. "
            'Set data.date_format (such as "%d/%m/%Y"), list it in data.missing, or build the date in data.prepare.'
        )
    return parsed


def _mixed(text: pd.Series, config: DataConfig) -> pd.Series:
    aware = text.str.contains(_HAS_OFFSET)
    parts = [pd.to_datetime(text[aware == utc], format="mixed", errors="coerce", utc=utc) for utc in (False, True)]
    return pd.concat([read_times(part, config) for part in parts]).sort_index()


def _whole_numbers(numbers: pd.Series, name: str, config: DataConfig) -> pd.Series:
    for spelling, least, most in (("%Y%m%d", 19000101, 22001231), ("%Y%m", 190001, 220012)):
        if len(numbers) and numbers.between(least, most).all():
            parsed = pd.to_datetime(numbers.astype("str"), format=spelling, errors="coerce")
            if parsed.notna().all():
                return read_times(parsed, config)
    if numbers.max() > 9999:
        raise InputError(
            f"The column {name!r} holds {numbers.max()}, too large for a period index. If it counts days or seconds, "
            "as spreadsheets and Unix do, save it as dates or convert it in data.prepare."
        )
    return numbers


def _year_first(text: pd.Series, name: str) -> pd.Series:
    """Rewrite 25/03/2024 and 03/25/2024 as 2024-03-25, once the column has shown which way round it is."""
    parts = text.str.extract(_THREE_NUMBERS).dropna()
    if parts.empty:
        return text
    first, second, year = (parts[column].astype(int) for column in (0, 2, 3))
    day_first = (first > 12).any() or (parts[1] == ".").all()
    month_first = (second > 12).any()
    could_start_with_year = (year < 100).any() and (parts[1] == "-").any()
    if could_start_with_year or (day_first == month_first and (day_first or (first != second).any())):
        example = text[parts.index[np.argmax(first != second)]]
        raise InputError(
            f"The column {name!r} holds dates such as {example!r}, and does not settle which number is the day. "
            'Set data.date_format, such as "%d/%m/%Y" or "%m/%d/%Y".'
        )
    year = year.where(year >= 100, year + np.where(year < 69, 2000, 1900)).astype("str")
    day, month = (parts[column].str.zfill(2) for column in ((0, 2) if day_first else (2, 0)))
    return text.mask(text.index.isin(parts.index), year + "-" + month + "-" + day + parts[4])
