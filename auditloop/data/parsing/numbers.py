"""Numbers as people, ledgers and spreadsheets write them."""

import numpy as np
import pandas as pd
import pyarrow as pa

from auditloop.core.text import TEXT

DECIMAL_MARKS = ".,"
_CURRENCY = r"(?:(?:US|[ACR])?\$|[€£¥₹]|USD|EUR|GBP|CHF|CAD|AUD)"
# 1,234,567 and the Indian 12,34,567; spaces and apostrophes group digits too.
_WHOLE = r"\d+|[1-9]\d{{0,2}}([{group} '\x{{2019}}]\d{{3}})+|[1-9]\d?([{group}]\d\d)+[{group}]\d{{3}}"
_NUMBER = rf"[+-]?((({_WHOLE})([{{mark}}]\d*)?|[{{mark}}]\d+)([eE][+-]?\d+)?|(?i:inf|infinity))"
_NUMBER_BY_MARK = {
    ".": _NUMBER.format(mark=".", group=","),
    ",": _NUMBER.format(mark=",", group="."),
}
_NO_BREAK_SPACE = r"[\x{a0}\x{202f}]"
_MINUS_SIGN = r"[\x{2212}\x{2013}]"
_LEDGER_ZERO = rf"^{_CURRENCY} *-$|^- *{_CURRENCY}$"
_LEADING_SYMBOL = rf"^([+(-]?) ?{_CURRENCY} *"
_TRAILING_SYMBOL = rf" ?(?:{_CURRENCY}|%)([)-]?)$"
_LEDGER_NEGATIVE = r"^\( ?([\d.,][^()]*?) ?\)$|^([\d.,][^-]*)-$"
_NUMBER_LETTERS_ONLY = rf"(?:[^A-Za-z]|[eE]|{_CURRENCY}|(?i:inf|infinity))*"
_BOOLEANS = {"true": "1", "false": "0"}


def parse(text: pd.Series, mark: str) -> np.ndarray:
    """NaN where a cell is no number with this decimal mark. True and false are 1 and 0."""
    numbers = parse_plain(text, mark)
    if numbers is not None:
        return numbers
    codes, values = pd.factorize(text)
    distinct = pd.Series(values, dtype=TEXT)
    digits = without_symbols(distinct).str.lower()
    digits = digits.replace(_BOOLEANS)
    digits = digits.where(is_number(digits, mark))
    digits = _substitute(digits, rf"[^\d{mark}a-z+-]", "")
    numbers = _as_floats(digits.str.replace(",", "."))
    is_percentage = distinct.str.contains("%", regex=False)
    numbers = np.where(is_percentage, numbers / 100, numbers)
    return np.append(numbers, np.nan)[codes]


def parse_plain(text: pd.Series, mark: str) -> np.ndarray | None:
    """The numbers, if every cell is empty or as a program would write it. That is the usual case, and it is quick."""
    numbers = None
    for cells in (text.head(100), text):  # a column of words fails on the first few, at no cost
        if mark == ",":
            if cells.str.contains(".", regex=False).any():
                return None
            cells = cells.str.replace(",", ".", regex=False)
        is_empty = cells == ""
        if is_empty.any():
            cells = cells.mask(is_empty)
        try:
            numbers = _as_floats(cells)
        except pa.ArrowInvalid:
            return None
    return numbers


def without_symbols(text: pd.Series) -> pd.Series:
    """Without currency and per cent signs, and with a ledger's (12.50) and 12.50- as -12.50."""
    text = _substitute(text, _NO_BREAK_SPACE, " ")
    text = _substitute(text, _MINUS_SIGN, "-")
    text = text.str.strip()
    text = _substitute(text, _LEDGER_ZERO, "0")
    text = _substitute(text, _LEADING_SYMBOL, r"\1")
    text = _substitute(text, _TRAILING_SYMBOL, r"\1")
    return _substitute(text, _LEDGER_NEGATIVE, r"-\1\2")


def may_be_number(text: pd.Series) -> pd.Series:
    """False for the cells whose letters no number has. It is far quicker than `without_symbols`."""
    return text.str.fullmatch(_NUMBER_LETTERS_ONLY)


def is_number(bare: pd.Series, mark: str) -> pd.Series:
    """Of cells that are without symbols."""
    return bare.str.fullmatch(_NUMBER_BY_MARK[mark])


def _substitute(text: pd.Series, pattern: str, replacement: str) -> pd.Series:
    return text.str.replace(pattern, replacement, regex=True)


def _as_floats(digits: pd.Series) -> np.ndarray:
    floats = pa.array(digits).cast(pa.float64())
    return floats.to_numpy(zero_copy_only=False)
