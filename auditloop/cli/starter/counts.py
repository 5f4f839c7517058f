"""Recognising a table of counts by agent and code, and the counts that its publisher suppressed."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from auditloop.cli.starter.claims import ClaimGuesses
from auditloop.cli.starter.guesses import ProfiledColumn
from auditloop.core.values import fold, is_numeric
from auditloop.data.config import masks
from auditloop.data.counts import LEAST_SUPPRESSED, suppression_cliff

_OF_CASES = (r"\b(services|srvcs|discharges|dschrgs|claims|clms|cases|visits|stays)\b", r"^(n|count|cnt|freq\w*)$")
_NOT_OF_CASES = r"\b(day|days|avg|average|mean|per|prior|previous|last|amt|amount|paid|payments?|id|no)\b"
_BOUND = re.compile(r"< ?([0-9]+)")
USUAL_THRESHOLD = 11  # CMS's


@dataclass(frozen=True)
class CountGuess:
    column: str
    seems_suppressed: bool
    suppressed_below: int | None  # None if the table does not show it


def masked_columns(columns: list[ProfiledColumn]) -> dict[str, list[str]]:
    """The masks in each column that otherwise holds numbers, if a count of cases is among those."""
    found = {}
    for column in columns:
        if is_numeric(column.cells):
            continue
        cells = column.cells.dropna().unique()
        marks = [str(cell) for cell in cells if _is_mask(fold(cell))]
        others = [str(cell) for cell in cells if str(cell) not in marks]
        if marks and others and all(re.fullmatch(r"\W*[0-9][0-9., ]*\W*", cell) for cell in others):
            found[column.name] = marks
    has_count = any(column.name in found for column in _named_as_counts(columns))
    return found if has_count else {}


def _is_mask(folded: str) -> bool:
    return folded in masks(USUAL_THRESHOLD) or _BOUND.fullmatch(folded) is not None


def _named_as_counts(columns: list[ProfiledColumn]) -> list[ProfiledColumn]:
    named = []
    for pattern in _OF_CASES:
        named += [column for column in columns if column.says(pattern) and not column.says(_NOT_OF_CASES)]
    return named


def guess_count(columns: list[ProfiledColumn], claims: ClaimGuesses, masked: dict[str, list[str]]) -> CountGuess | None:
    """Such a table has no patients and no claims, and each combination of its categories once."""
    if claims.identifier or claims.person:
        return None
    for column in _named_as_counts(columns):
        if not is_numeric(column.cells) or column.distinct < 3:
            continue
        counts = column.cells.dropna().to_numpy(dtype=float)
        is_whole = (counts >= 0).all() and (counts == counts.round()).all()
        if is_whole and _has_each_cell_once(columns, claims, column):
            return _with_suppression(column, claims, masked.get(column.name, []))
    return None


def _has_each_cell_once(columns: list[ProfiledColumn], claims: ClaimGuesses, count: ProfiledColumn) -> bool:
    keys = [claims.agent, *claims.codes[0].columns]
    keys += [column for column in columns if not is_numeric(column.cells) and not column.is_key]
    cells = {column.name: column.cells for column in keys if column is not count}
    if claims.time:
        cells |= {column.name: column.cells for column in columns if column.name == claims.time.column}
    return not pd.DataFrame(cells).duplicated().any()


def _with_suppression(count: ProfiledColumn, claims: ClaimGuesses, marks: list[str]) -> CountGuess:
    for mark in marks:
        if bound := _BOUND.fullmatch(fold(mark)):
            return CountGuess(count.name, True, int(bound[1]))
    counts = count.cells.dropna().to_numpy(dtype=np.int64)
    if below := suppression_cliff(counts):
        return CountGuess(count.name, True, below)
    least = counts[counts > 0].min()
    n_cells = claims.agent.distinct * claims.codes[0].columns[0].distinct
    lacks_small_counts = len(counts) < n_cells and least >= LEAST_SUPPRESSED
    is_suppressed = bool(count.filled < 1 or lacks_small_counts)
    is_usual = is_suppressed and least == USUAL_THRESHOLD
    return CountGuess(count.name, is_suppressed, USUAL_THRESHOLD if is_usual else None)
