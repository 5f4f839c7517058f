"""Reading a review sample that came back with `overpaid` filled in."""

import re

import numpy as np
import pandas as pd

from auditloop.audits.gaming.inputs.codes_due import read_codes_due
from auditloop.audits.gaming.inputs.prices import PriceList
from auditloop.audits.gaming.inputs.sample_names import series_of, size_of
from auditloop.core import values
from auditloop.core.errors import InputError, listing, require_columns
from auditloop.core.periods import chronological
from auditloop.core.spreadsheets import unguarded
from auditloop.core.text import TEXT

KEY = "gaming.verdicts"
NAMES = ["sample", "outcome", "agent"]
PERIODS = ["periods", "period"]  # of the cases that a sample was drawn from, and of one case; a sheet may lack them
UNTIL = " to "  # between the two ends of `periods`, which also keeps a spreadsheet from making a date of it
COUNTS = ["row", "stratum", "strata", "stratum_size", "stratum_drawn"]
AMOUNTS = ["stratum_paid", "paid"]
UPLIFTS = ["uplift", "uplift_low", "stratum_uplift_low"]  # a sheet may lack them, and then a yes has no amount
NUMBERS = ["case", *COUNTS, *AMOUNTS, *UPLIFTS, "overpaid"]
MAX_CODE = 9  # a verdict up to this, and under
CODE_OF_PAID = 0.01  # this share of what was paid, may be a code or a fraction and no amount
_CASE = ["sample", "case"]
_IDENTIFYING = NAMES + COUNTS
_REQUIRED = _IDENTIFYING + AMOUNTS + ["overpaid", "flagged"]
_YES_AND_NO = ("0", "1")  # as `values.meaning` gives them
_PERIOD = re.compile(r"-?\d+|\d{4}-(\d\d(-\d\d)?|W\d\d|Q[1-4])")
_DIGITS = ("0", "1", "0.0", "1.0")


def read_verdicts(sheet: pd.DataFrame, prices: PriceList | None = None) -> pd.DataFrame:
    """One row a case. `overpaid` is NaN where it is not reviewed yet.

    Where `is_yes_or_no`, it is 1 or 0. Elsewhere it is an amount. `drawn_from` and `drawn_to` are None where the
    sheet does not say which periods its sample is of.
    """
    table = _typed(sheet, prices)
    is_filled = table[_IDENTIFYING].notna()
    is_case = is_filled.any(axis=1)  # a closing sum has none of these
    table = table[is_case]
    _refuse_empty_cells(table)
    is_amount = ~table["is_yes_or_no"]
    amounts = table[is_amount]
    _refuse_more_than_paid(amounts)
    _refuse_codes(amounts)
    table = _with_verdicts_of_smaller_samples(table)
    _refuse_two_verdicts(table)
    table = table.sort_values([*_CASE, "overpaid"])
    table = table.drop_duplicates(_CASE)
    _refuse_scrambled_rows(table)
    return _with_periods(table)


def _with_verdicts_of_smaller_samples(table: pd.DataFrame) -> pd.DataFrame:
    """A sample that was extended has the verdicts on the cases that it began with, in whichever sheet they are."""
    parts = [table]
    for _, of_series in table.groupby(table["sample"].map(series_of)):
        samples = [cases for _, cases in of_series.groupby("sample")]
        samples.sort(key=lambda cases: size_of(cases["sample"].iloc[0]))
        for position, larger in enumerate(samples[1:], start=1):
            smaller = pd.concat(samples[:position])
            n_drawn = pd.concat([smaller, larger]).groupby("stratum")["stratum_drawn"].max()
            carried = smaller.assign(sample=larger["sample"].iloc[0], stratum_drawn=smaller["stratum"].map(n_drawn))
            parts.append(carried)
    return pd.concat(parts, ignore_index=True)


def _with_periods(table: pd.DataFrame) -> pd.DataFrame:
    table = table.reset_index(drop=True)
    ends = np.full((len(table), 2), None)
    for _, cases in table.groupby("sample"):
        periods = _periods_of_sample(cases)
        if periods:
            ends[cases.index] = periods[0], periods[-1]
    return table.assign(
        drawn_from=pd.Series(ends[:, 0], dtype=object),
        drawn_to=pd.Series(ends[:, 1], dtype=object),
    )


def _periods_of_sample(cases: pd.DataFrame) -> list[str]:
    """In order. Without `periods`, those of the cases that were drawn."""
    for column in PERIODS:
        periods = set()
        for cell in cases[column].dropna():
            periods.update(cell.split(UNTIL))
        if periods and all(map(_PERIOD.fullmatch, periods)):
            return sorted(periods, key=chronological)
    return []


def _typed(sheet: pd.DataFrame, prices: PriceList | None) -> pd.DataFrame:
    sheet = sheet.rename(columns=values.fold)
    require_columns(sheet, _REQUIRED, f"{KEY} must keep the columns of review.csv, and")
    names = sheet.reindex(columns=NAMES + PERIODS).astype(object)
    table = names.map(_name, na_action="ignore")
    for name in COUNTS + AMOUNTS + UPLIFTS:
        if name in sheet:
            table[name] = _numbers(sheet[name])
        else:
            table[name] = np.nan
    table["case"] = _numbers(sheet["case"]) if "case" in sheet else np.nan
    table["case"] = table["case"].fillna(-table["row"])  # a sheet may lack it
    by_code = read_codes_due(sheet, table["paid"].to_numpy(), prices, KEY)
    is_word, overpaid = _verdicts(sheet["overpaid"].mask(by_code.is_code))
    has_amounts = _sample_has_amounts(overpaid, table["sample"])
    flagged = values.equals(sheet["flagged"], 1)
    return table.assign(
        flagged=flagged == 1,
        overpaid=np.where(by_code.is_code, by_code.overpaid, overpaid),
        is_yes_or_no=np.where(by_code.is_code, by_code.is_yes_or_no, is_word | ~has_amounts),
    )


def _name(cell: object) -> str:
    shown = values.show(cell)
    return unguarded(shown)


def _numbers(column: pd.Series, allowed: str = "numbers") -> np.ndarray:
    if values.is_numeric(column):
        return values.numbers(column)
    cells = column.astype(object)
    numbers = pd.to_numeric(cells, errors="coerce")
    stripped = column.astype(TEXT).str.strip()
    is_word = numbers.isna() & column.notna()
    is_word &= stripped != ""
    if is_word.any():
        words = column[is_word].unique()
        raise InputError(
            f"{KEY}: {column.name!r} must hold {allowed}.",
            cells=f"It has {listing(words, 3)}.",
        )
    return numbers.to_numpy(dtype=float)


def _verdicts(column: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """Whether each verdict is a word for yes or no, and each as a number."""
    cells = column.astype(object)
    folded = cells.map(values.fold, na_action="ignore")
    meanings = cells.map(values.meaning, na_action="ignore")
    is_word = meanings.isin(_YES_AND_NO)
    is_word &= ~folded.isin(_DIGITS)
    is_word = is_word.to_numpy()
    cells = cells.mask(is_word, meanings)
    numbers = _numbers(cells, "amounts, or yes and no")
    return is_word, numbers


def _sample_has_amounts(overpaid: np.ndarray, sample: pd.Series) -> np.ndarray:
    """By case. In a sample with only 1 and 0, those mean yes and no."""
    verdicts = pd.Series(overpaid, sample.index)
    is_amount = ~verdicts.isin([0, 1])
    is_amount &= verdicts.notna()
    by_sample = is_amount.groupby(sample, dropna=False)
    has_amounts = by_sample.transform("any")
    return has_amounts.to_numpy()


def _refuse_empty_cells(table: pd.DataFrame) -> None:
    for name in _IDENTIFYING:
        n_empty = table[name].isna().sum()
        if n_empty:
            problem = f"{name!r} is empty in {n_empty:,} rows"
            raise InputError(f"{KEY}: {problem}. Only `overpaid` and `code_due` are yours to change.")


def _first_case(rows: pd.DataFrame) -> str:
    case = rows.iloc[0]
    row = case["row"]
    agent = case["agent"]
    return f"the case in `row` {row:.0f} of {agent!r}"


def _refuse_more_than_paid(amounts: pd.DataFrame) -> None:
    paid = amounts["paid"]
    paid_with_rounding = paid * 1.001 + 0.5
    is_too_much = amounts["overpaid"] > paid_with_rounding
    if is_too_much.any():
        too_much = amounts[is_too_much]
        case = _first_case(too_much)
        amount = too_much["overpaid"].iloc[0]
        raise InputError(
            f"{KEY}: what {case} was overpaid is more than was paid.",
            cells=f"It has {amount:,.2f}.",
        )


def _refuse_codes(amounts: pd.DataFrame) -> None:
    """A sample whose overpayments are all tiny, and include a 1, has codes or shares in place of money."""
    is_overpaid = amounts["overpaid"] > 0
    samples = amounts[is_overpaid].groupby("sample")
    for _, sample in samples:
        overpaid = sample["overpaid"]
        is_tiny = overpaid <= MAX_CODE
        fraction_of_paid = CODE_OF_PAID * sample["paid"]
        is_tiny &= overpaid < fraction_of_paid
        has_a_one = overpaid.eq(1).any()
        if has_a_one and is_tiny.all():
            agent = sample["agent"].iloc[0]
            shown = map(values.show, overpaid.unique())
            raise InputError(
                f"{KEY}: `overpaid` of {agent!r} holds what look like codes or shares. "
                "Enter amounts of money, or yes and no, or 1 and 0.",
                cells=f"It has {listing(shown)}.",
            )


def _refuse_two_verdicts(table: pd.DataFrame) -> None:
    is_conflict = _varies(table, "overpaid", within=_CASE)
    if is_conflict.any():
        conflicting = table[is_conflict]
        case = _first_case(conflicting)
        verdicts = conflicting["overpaid"].unique()
        raise InputError(
            f"{KEY}: {case} has two verdicts.",
            cells=f"They are {listing(verdicts, 2)}.",
        )


def _refuse_scrambled_rows(table: pd.DataFrame) -> None:
    strata = table.groupby(["sample", "stratum"])
    n_cases = strata["row"].transform("size")
    is_scrambled = n_cases > table["stratum_drawn"]
    is_scrambled |= _varies(table, "stratum_size", within=["sample", "stratum"])
    is_scrambled |= _varies(table, "agent", within=["sample"])
    if is_scrambled.any():
        case = _first_case(table[is_scrambled])
        raise InputError(f"{KEY}: the cells of {case} do not fit its sample. Was only part of the sheet sorted?")


def _varies(table: pd.DataFrame, column: str, within: list[str]) -> pd.Series:
    """By row: whether its group has several values in the column."""
    groups = table.groupby(within)
    n_values = groups[column].transform("nunique")
    return n_values > 1
