"""From a review sample that came back with `overpaid` filled in, to what was overpaid in all."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import beta
from scipy.stats import t as student

from auditloop.core import values
from auditloop.core.errors import InputError, listing, require_columns
from auditloop.core.spreadsheets import unguarded
from auditloop.core.text import TEXT

KEY = "gaming.verdicts"
NAMES = ["sample", "outcome", "agent"]
COUNTS = ["row", "stratum", "strata", "stratum_size", "stratum_drawn"]
NUMBERS = [*COUNTS, "stratum_paid", "paid", "overpaid"]
CONFIDENCE = 0.9  # one-sided


def read_verdicts(given: pd.DataFrame) -> pd.DataFrame:
    """One row a case, with `overpaid` as a number, or NaN where it is not reviewed yet."""
    given = given.rename(columns=values.fold)
    require_columns(given, [*NAMES, *NUMBERS, "flagged"], f"{KEY} must keep the columns of review.csv, and")
    table = given[NAMES].astype(object).map(values.show, na_action="ignore").map(unguarded, na_action="ignore")
    table["flagged"] = values.equals(given["flagged"], 1) == 1
    for name in NUMBERS[:-1]:
        table[name] = _numbers(given[name])
    table["overpaid"] = _overpaid(given["overpaid"], table["paid"])
    table = table[table[[*NAMES, *COUNTS]].notna().any(axis=1)]  # a closing sum has none of these
    for name in (*NAMES, *COUNTS):
        if n_empty := int(table[name].isna().sum()):
            raise InputError(f"{KEY}: {name!r} is empty in {n_empty:,} rows. Only `overpaid` is yours to change.")
    if len(over := table[table["overpaid"] > table["paid"] * 1.001 + 0.5]):
        raise InputError(f"{KEY}: {_case(over)} has {over['overpaid'].iloc[0]:,.2f} overpaid, more than was paid.")
    if len(twice := table[table.groupby(["sample", "row"])["overpaid"].transform("nunique") > 1]):
        raise InputError(f"{KEY}: {_case(twice)} has two verdicts, {listing(twice['overpaid'].unique(), 2)}.")
    table = table.sort_values(["sample", "row", "overpaid"]).drop_duplicates(["sample", "row"])
    strata = table.groupby(["sample", "stratum"])
    mixed = (strata["row"].transform("size") > table["stratum_drawn"]) | (
        strata["stratum_size"].transform("nunique") > 1
    )
    if len(odd := table[mixed | (table.groupby("sample")["agent"].transform("nunique") > 1)]):
        raise InputError(f"{KEY}: the cells of {_case(odd)} do not fit its sample. Was only part of the sheet sorted?")
    return table


def _case(rows: pd.DataFrame) -> str:
    return f"the case in `row` {rows['row'].iloc[0]:.0f} of {rows['agent'].iloc[0]!r}"


def _numbers(column: pd.Series) -> np.ndarray:
    if values.is_numeric(column):
        return values.numbers(column)
    numbers = pd.to_numeric(column.astype(object), errors="coerce")
    if len(words := column[numbers.isna() & column.notna() & (column.astype(TEXT).str.strip() != "")]):
        raise InputError(f"{KEY}: {column.name!r} must hold numbers, but has {listing(words.unique(), 3)}.")
    return numbers.to_numpy(dtype=float)


def _overpaid(column: pd.Series, paid: pd.Series) -> np.ndarray:
    """An amount; or yes for all that was paid, and no for nothing."""
    if values.is_numeric(column) or not {values.meaning(each) for each in column.dropna().unique()} <= {"0", "1"}:
        return _numbers(column)
    return values.equals(column, 1) * paid.fillna(1).to_numpy()


def overpayments(verdicts: pd.DataFrame) -> list[dict[str, Any]]:
    rows = []
    for name, sample in verdicts.groupby("sample"):
        first, strata = sample.iloc[0], sample.groupby("stratum").first()
        row = {"sample": name, "outcome": first["outcome"], "agent": first["agent"], "flagged": first["flagged"]}
        row |= {"n": strata["stratum_size"].sum(), "n_drawn": strata["stratum_drawn"].sum()}
        row |= {"n_reviewed": sample["overpaid"].count(), "n_overpaid": (sample["overpaid"] > 0).sum()}
        if not row["n_reviewed"]:
            rows.append(row | {"reason": "no case has a verdict yet"})
            continue
        row |= {"found": sample["overpaid"].sum(), "paid": strata["stratum_paid"].sum(min_count=1)}
        none_underpaid = not (sample["overpaid"] < 0).any()
        row["lower_bound"] = max(lower_bound(sample, strata), row["found"] if none_underpaid else 0)
        means = sample.groupby("stratum")["overpaid"].mean()
        missing = sorted(set(range(1, int(first["strata"]) + 1)) - set(means.dropna().index))
        if missing:
            row["reason"] = f"no case of stratum {', '.join(map(str, missing))} has a verdict"
        else:
            row["estimate"] = np.fmin(max(means @ strata["stratum_size"], row["lower_bound"]), row["paid"])
            if n_blank := int(row["n_drawn"] - row["n_reviewed"]):
                row["reason"] = f"{n_blank:,} cases have no verdict, and count as not overpaid in the lower bound"
        rows.append(row | {"confirmed": row["lower_bound"] > 0})
    return sorted(rows, key=lambda row: (-row.get("lower_bound", -1), row["agent"], row["outcome"], row["sample"]))


def lower_bound(sample: pd.DataFrame, strata: pd.DataFrame) -> float:
    """The lower of Student's limit for the stratified mean, and Clopper and Pearson's for the share of the money.

    The first fails where nearly every case drawn was overpaid in full, since it then sees no variance.
    A case with no verdict counts as not overpaid, which holds however the reviewers chose where to begin.
    """
    drawn, size = strata["stratum_drawn"], strata["stratum_size"]
    overpaid = sample["overpaid"].fillna(0)
    sums, squares = (each.groupby(sample["stratum"]).sum() for each in (overpaid, overpaid**2))
    sampled = drawn < size
    certain, total = sums[~sampled].sum(), (sums / drawn * size)[sampled].sum()
    if total <= 0 or (drawn[sampled] < 2).any():
        return float(certain + min(total, 0))
    parts = (size**2 * (1 - drawn / size) * (squares - sums**2 / drawn).clip(lower=0) / (drawn - 1) / drawn)[sampled]
    freedom = parts.sum() ** 2 / (parts**2 / (drawn - 1)).sum() if parts.sum() else 1
    by_student = total - student.ppf(CONFIDENCE, freedom) * np.sqrt(parts.sum())

    money = strata["stratum_paid"].fillna(size * overpaid.max())[sampled]
    n = money.sum() ** 2 / (money**2 / drawn[sampled]).sum()
    hits = n * min(1, total / money.sum())
    return float(certain + min(by_student, money.sum() * beta.ppf(1 - CONFIDENCE, hits, n - hits + 1)))
