"""Finding the table in a CSV file or a sheet: its header row, and which of the rows below are data."""

from statistics import median

import numpy as np
import pandas as pd

from auditloop.core.cell import visible
from auditloop.core.errors import InputError
from auditloop.core.text import TEXT
from auditloop.core.values import fold
from auditloop.data.parsing.cleaning import cleaned
from auditloop.data.selection import Selection

TOP_ROWS = 100  # in which the header has to be
_TOTALS = {"total", "totals", "grand total"}
TextRows = list[list[str]]


def count_named(row: list[str], selection: Selection) -> int:
    """How many of the config's columns the row names."""
    cells = set(map(fold, row))
    named = map(fold, selection.named)
    return len(cells.intersection(named))


def most_named(rows: TextRows, selection: Selection) -> int:
    counts = [count_named(row, selection) for row in rows]
    return max(counts, default=0)


def find_header_row(rows: TextRows, selection: Selection, name: str) -> int:
    """The first row with most of the named columns; failing that, the first that is about as full as the data."""
    n_filled = list(map(_count_filled, rows))
    if not any(n_filled):
        raise InputError(f"{name} is empty.")
    full_enough = median(filter(None, n_filled))
    if full_enough > 3:
        full_enough -= 1
    scores = []
    for row, count in zip(rows, n_filled, strict=True):
        n_named = count_named(row, selection)
        is_full = count >= full_enough
        scores.append((n_named, is_full))
    return scores.index(max(scores))


def _count_filled(row: list[str]) -> int:
    n_filled = 0
    for cell in row:
        if visible(cell).strip():
            n_filled += 1
    return n_filled


def data_row_mask(cells: pd.DataFrame, header: list[str], selection: Selection, is_last: bool = True) -> np.ndarray:
    """Which rows under a header are not blank, a repeat of the header or, in a file's last block, a row of totals."""
    is_blank = np.ones(len(cells), dtype=bool)
    is_header = is_blank.copy()
    for position, name in enumerate(header):
        candidates = is_blank | is_header
        if not candidates.any():
            break
        column = cells.iloc[:, position]
        text = column[candidates].astype(TEXT)
        text = cleaned(text, selection.config)
        text = text.fillna("").str.strip()
        title = visible(name).strip()
        is_blank[candidates] &= (text == "").to_numpy()
        is_header[candidates] &= (text == title).to_numpy()
    n_blank = int(is_blank.sum())
    n_headers = int(is_header.sum())
    selection.count_skipped("blank", n_blank)
    selection.count_skipped("repeated header", n_headers)

    is_data = ~is_blank & ~is_header
    data_rows = np.flatnonzero(is_data)
    if is_last and len(data_rows) > 1:
        last_row = data_rows[-1]
        if _is_totals(cells, last_row):
            selection.count_skipped("totals row", 1)
            is_data[last_row] = False
    return is_data


def _is_totals(cells: pd.DataFrame, row: int) -> bool:
    """Whether the row's only word is Total, which no other row has in that column."""
    text = cells.iloc[row].astype(TEXT)
    text = text.fillna("")
    words = {}
    for column, cell in text.items():
        if any(map(str.isalpha, cell)):
            words[column] = cell
    if len(words) != 1:
        return False
    column, word = words.popitem()
    if fold(word).rstrip(":") not in _TOTALS:
        return False
    has_word = cells[column] == word
    return has_word.sum() == 1
