"""Verdicts that name the code which was due. What was overpaid follows from the prices."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from auditloop.audits.gaming.inputs.code_lists import positions_in
from auditloop.audits.gaming.inputs.prices import PriceList
from auditloop.core import values
from auditloop.core.errors import InputError
from auditloop.core.spreadsheets import unguarded

COLUMNS = ["code", "prices", "code_due"]  # a sheet may lack them
_BETWEEN = "; "
_IS = " = "


class CodeVerdicts(NamedTuple):
    """By case."""

    is_code: np.ndarray
    overpaid: np.ndarray  # an amount; or where `is_yes_or_no`, whether a dearer level than the due one was billed
    is_yes_or_no: np.ndarray


def price_cell(codes: Iterable[str], prices: Iterable[float]) -> str:
    """A family's codes from the cheapest, each with its price if that is known. review.csv carries it."""
    entries = []
    for code, price in zip(codes, prices, strict=True):
        entries.append(code if np.isnan(price) else f"{code}{_IS}{price:.2f}")
    return _BETWEEN.join(entries)


def _from_price_cell(cell: str) -> PriceList:
    entries = [entry.partition(_IS) for entry in cell.split(_BETWEEN)]
    prices = pd.to_numeric(pd.Series([price for _, _, price in entries]), errors="coerce")
    return PriceList([code for code, _, _ in entries], prices.to_numpy(dtype=float))


def read_codes_due(sheet: pd.DataFrame, paid: np.ndarray, price_list: PriceList | None, key: str) -> CodeVerdicts:
    """From `code_due`, unless `overpaid` has an amount. A code that was typed into `overpaid` counts too."""
    cells = sheet.reindex(columns=[*COLUMNS, "sample", "outcome", "overpaid"]).astype(object).map(_text)
    cells = cells.reset_index(drop=True)
    cells = cells.astype(object).where(cells.notna(), None)
    typed = _codes_typed_as_verdicts(cells, paid)
    amount = pd.to_numeric(cells["overpaid"], errors="coerce")
    has_amount = amount.notna() & ~amount.isin([0, 1]) & ~typed
    due = cells["code_due"].where(cells["code_due"].notna(), cells["overpaid"].where(typed))
    is_code = (due.notna() & ~has_amount).to_numpy()
    overpaid = np.full(len(cells), np.nan)
    is_yes_or_no = np.zeros(len(cells), dtype=bool)
    for position in np.flatnonzero(is_code):
        case = cells.iloc[position]
        overpaid[position], is_yes_or_no[position] = _verdict(case, due.iloc[position], price_list, key)
    return CodeVerdicts(is_code, np.where(is_yes_or_no | ~is_code, overpaid, np.fmin(overpaid, paid)), is_yes_or_no)


def _text(cell: object) -> str | None:
    if pd.isna(cell):
        return None
    return unguarded(values.show(cell)).strip() or None


def _codes_typed_as_verdicts(cells: pd.DataFrame, paid: np.ndarray) -> pd.Series:
    """A code of the case's family is no amount if it is more than was paid, or if its sample has only such verdicts."""
    is_in_family = pd.Series(False, cells.index)
    for index, (verdict, prices) in cells[["overpaid", "prices"]].dropna().iterrows():
        (position,) = positions_in(_from_price_cell(prices).codes, [verdict])
        is_in_family[index] = position >= 0
    amount = pd.to_numeric(cells["overpaid"], errors="coerce")
    is_yes_or_no = amount.isin([0, 1])
    is_other_amount = amount.notna() & ~is_in_family & (amount != 0)
    has_only_codes = ~is_other_amount.groupby(cells["sample"], dropna=False).transform("any")
    has_other_than_1 = (is_in_family & ~is_yes_or_no).groupby(cells["sample"], dropna=False).transform("any")
    return is_in_family & ((has_only_codes & has_other_than_1) | amount.isna() | (amount > paid))


def _verdict(case: pd.Series, due: str, price_list: PriceList | None, key: str) -> tuple[float, bool]:
    """The amount, which is negative where a dearer code was due; or yes or no, where the levels have no prices."""
    billed = case["code"] or case["outcome"]
    if positions_in([billed], [due])[0] == 0:
        return 0.0, False
    lists = [_from_price_cell(case["prices"])] if case["prices"] else []
    if price_list:
        lists.append(price_list)
    for listed in lists:
        positions = positions_in(listed.codes, [billed])[0], positions_in(listed.codes, [due])[0]
        if min(positions) >= 0:
            of_billed, of_due = listed.prices[list(positions)]
            if np.isnan(of_billed - of_due):
                return float(positions[0] > positions[1]), True
            return round(of_billed - of_due, 2), False
    raise InputError(
        f"{key}: a `code_due` has no price, or the code that was billed has none. Use a code of the case's `prices`, "
        "list both in gaming.prices, or enter the amount in `overpaid`.",
        cells=f"{due!r} is given as due in place of {billed!r}.",
    )
