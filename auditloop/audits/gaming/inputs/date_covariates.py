"""A covariate such as a date of birth, which a CSV file holds as text. As a category it would adjust for nothing."""

import pandas as pd

from auditloop.core import values
from auditloop.data.engine.partitions import Rows
from auditloop.models.fitting.design import MAX_LEVELS

_ISO_DATE = r"\d{4}-\d\d-\d\d([ T].*)?"
MIN_SHARE_OF_DATES = 0.95  # of the different values; any others, such as "unknown", are missing


def find_date_covariates(rows: Rows, covariates: list[str]) -> list[str]:
    """Those with too many dates for each to get an indicator of its own."""
    found = []
    for name in covariates:
        column = rows.head[name]
        if values.is_numeric(column) or column.dtype.kind in "Mb":
            continue
        distinct = rows.counts(name).index.astype(str)
        if len(distinct) > MAX_LEVELS and distinct.str.fullmatch(_ISO_DATE).mean() >= MIN_SHARE_OF_DATES:
            found.append(name)
    return found


def as_dates(column: pd.Series) -> pd.Series:
    days = column.astype(str).str.slice(stop=len("2024-01-31"))
    return pd.to_datetime(days, format="%Y-%m-%d", errors="coerce").astype("datetime64[s]")
