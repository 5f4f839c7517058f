"""Giving columns their types: missing values, numbers however they are written, and one spelling for each value."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from auditloop.core.errors import InputError, listing
from auditloop.core.values import fold, is_numeric, show, usual_spellings
from auditloop.data.config import DataConfig

# Missing in a column of numbers; in a column of text they are categories.
_NOT_A_NUMBER = {"na", "n/a", "nan", "null", "#n/a"}
_NUMBER = r"[+-]?((\d+|[1-9]\d{{0,2}}([{group} '\x{{a0}}\x{{202f}}]\d{{3}})+)([{mark}]\d*)?|[{mark}]\d+)([eE][+-]?\d+)?"
_PATTERN = {".": _NUMBER.format(mark=".", group=","), ",": _NUMBER.format(mark=",", group=".")}


@dataclass
class Typist:
    config: DataConfig
    text: Collection[str] = ()
    known: Mapping[str | None, Sequence[str]] = field(default_factory=dict)  # spellings by column; under None, of any
    notes: list[str] = field(default_factory=list)

    def from_text(self, frame: pd.DataFrame, semicolons: bool = False) -> pd.DataFrame:
        """Type the columns that a text file gave as text. The work is done once for each distinct cell."""
        columns = {name: _Cells(column, self.config) for name, column in frame.items() if column.dtype == "str"}
        kept = {*self.text, *self.config.text, *self.known}
        marks = {name: cells.marks(self.config.decimal) for name, cells in columns.items() if name not in kept}
        evidence = {each[0] for each in marks.values() if len(each) == 1}
        typed = {}
        for name, cells in columns.items():
            if marks.get(name):
                typed[name] = cells.numbers(cells.mark(marks[name], evidence, semicolons))
            else:
                typed[name] = cells.words(parse=name not in kept)
        return frame.assign(**typed)

    def tidy(self, frame: pd.DataFrame, untouched: Collection[str] = ()) -> pd.DataFrame:
        """Apply data.missing, and give each value one spelling."""
        tidied = {}
        for name, column in frame.items():
            if column.dtype == object:
                column = _from_objects(column)
            missing = self.config.missing_in(name)
            if is_numeric(column):
                column = (
                    column.mask(column.isin(pd.to_numeric(pd.Series(missing), errors="coerce"))) if missing else column
                )
            elif isinstance(column.dtype, pd.StringDtype) and name not in untouched:
                column = self._respelled(column, {"", *map(fold, missing)})
            elif isinstance(column.dtype, pd.CategoricalDtype) and column.cat.categories.dtype == "str":
                respelled = self._respelled(column.astype("str"), {"", *map(fold, missing)})
                column = column if respelled.equals(column.astype("str")) else respelled.astype("category")
            tidied[name] = column
        return pd.DataFrame(tidied, copy=False)

    def _respelled(self, column: pd.Series, missing: set[str]) -> pd.Series:
        codes, found = pd.factorize(column)
        distinct = found.tolist()
        own = self.known.get(str(column.name), ())
        exact = {*own, *self.known.get(None, ())}
        usual = usual_spellings(zip(distinct, np.bincount(codes + 1)[1:].tolist(), strict=True))
        usual |= {fold(value): value for value in own} | dict.fromkeys(missing)  # type: ignore[arg-type]
        spelled = [value if value in exact else usual[fold(value)] for value in distinct]
        if spelled == distinct:
            return column
        if changed := [(old, new) for old, new in zip(distinct, spelled, strict=True) if new and old.strip() != new]:
            self.notes.append(
                f"In {column.name!r}, {len(changed)} spelling(s) that differed only in case or padding were merged."
            )
        return pd.Series(pd.array(spelled, dtype="str").take(codes, allow_fill=True), column.index)


def _from_objects(column: pd.Series) -> pd.Series:
    kind = pd.api.types.infer_dtype(column)
    if kind in {"integer", "floating", "decimal", "mixed-integer-float", "empty"}:
        return pd.to_numeric(column.astype(float) if kind in {"decimal", "empty"} else column)
    if kind == "boolean":
        return column.astype("boolean")
    return column.map(show, na_action="ignore").astype("str")


class _Cells:
    def __init__(self, column: pd.Series, config: DataConfig) -> None:
        self.name, self.index = str(column.name), column.index
        self.codes, distinct = pd.factorize(column)
        self.raw = pd.Series(distinct, dtype="str")
        self.stripped = self.raw.str.strip()
        self.lower = self.stripped.str.lower()
        self.blank = self.lower.isin(["", *map(fold, config.missing_in(self.name))])
        bare = self.stripped.str.replace(r"^([+-]?) ?[$€£¥] ?|[ \x{a0}]?[$€£¥%]$", r"\1", regex=True)
        self.digits = bare.str.replace("\N{MINUS SIGN}", "-").mask(self.blank | self.lower.isin(_NOT_A_NUMBER)).dropna()

    def marks(self, stated: str | None) -> list[str]:
        """The decimal marks with which every cell is a number."""
        if self.digits.str.match(r"[+-]?0\d|\d{16,}$").any() or (self.digits.empty and not self.blank.all()):
            return []  # codes with leading zeros, and ids too long for a float
        return [mark for mark in stated or ".," if self._fit(mark).all()]

    def _fit(self, mark: str) -> pd.Series:
        return self.digits.str.fullmatch(_PATTERN[mark] + "|[+-]?[iI]nf")

    def mark(self, possible: list[str], evidence: set[str], semicolons: bool) -> str:
        open_cells = self.digits[self.digits.str.contains("[.,]")]
        if len(possible) == 1 or open_cells.empty:
            return possible[0]
        if len(evidence) == 1:
            return next(iter(evidence))
        if not evidence and not semicolons and not open_cells.str.contains(",").any():
            return "."
        raise InputError(
            f"The column {self.name!r} holds numbers such as {open_cells.iloc[0]!r}, which could have decimals or "
            'thousands. Set data.decimal to "." or ",".'
        )

    def numbers(self, mark: str) -> pd.Series:
        plain = self.digits.str.replace(rf"[^\d{mark}eEiInf+-]", "", regex=True).str.replace(",", ".")
        numbers = plain.astype("float64[pyarrow]").astype(float).reindex(self.raw.index)
        numbers = numbers.mask(self.stripped.str.endswith("%"), numbers / 100)
        values = np.append(numbers.to_numpy(), np.nan)[self.codes]
        whole = np.isfinite(values).all() and (values % 1 == 0).all() and np.abs(values).max(initial=0) < 2**53
        return pd.Series(values.astype(np.int64) if whole else values, self.index)

    def words(self, parse: bool) -> pd.Series:
        if parse and self.lower[~self.blank].isin(["true", "false"]).all():
            flags = pd.array((self.lower == "true").mask(self.blank), dtype="boolean").take(self.codes, allow_fill=True)
            return pd.Series(flags if flags.isna().any() else flags.to_numpy(bool), self.index)
        if parse and len(self.digits) > 20 and not self.digits.str.match(r"[+-]?0\d").any():
            odd = self.digits[~(self._fit(".") | self._fit(","))]
            if 0 < len(odd) <= 0.1 * len(self.digits):
                raise InputError(
                    f"The column {self.name!r} holds numbers, and also {listing(self.stripped[odd.index], 3)}. "
                    "If that means missing, list it in data.missing; if the column is a code, name it in data.text."
                )
        return pd.Series(self.raw.mask(self.blank).array.take(self.codes, allow_fill=True), self.index)
