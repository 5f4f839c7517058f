"""Which column plays which part."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, Self

import numpy as np
import pandas as pd
from pydantic import PrivateAttr, field_validator

from auditloop.core import values
from auditloop.core.errors import InputError, listing, require_columns, suggest
from auditloop.core.periods import Unit, periods_of
from auditloop.core.section import Section
from auditloop.core.values import Value

JOIN = " & "
MAX_GROUPS = 1000
Outcome = Literal["label", "decision", "prediction"]


class Favourable(Section):
    label: Value | None = None
    """The favourable true outcome."""
    decision: Value | None = None
    """The favourable logged decision."""
    prediction: Value | None = None
    """The model's favourable answer; by default the label's."""


class Score(Section):
    column: str
    """The logged score."""
    favourable: Literal["low", "high"]
    """Its good end."""


class Roles(Section):
    """The parts that a table's columns play. The arguments are the keys of the same name under `[data]`.

    Example:
        >>> roles = Roles(protected=["sex", "age"], bins={"age": [40]}, decision="approved", favourable=1)
    """

    protected: list[str] = []
    """The protected attributes."""
    bins: dict[str, list[float]] = {}
    """Edges that cut a numeric protected column into groups, such as `{ age = [40] }`."""
    label: str | None = None
    """The true outcome. It may be missing for some rows."""
    favourable: Value | Favourable | None = None
    """The value a person wants, in label, decision and prediction alike, or a table with one for each."""
    decision: str | None = None
    """What production decided."""
    score: Score | None = None
    """The logged score."""
    id: str | None = None
    """What identifies a row. It stays text, and is unique within a period."""
    weight: str | None = None
    """A sampling weight. Fairness and `model.train` use it; the other audits say that they do not."""
    time: str | None = None
    """A date, or a whole-number period index."""
    period: Unit = "month"
    """The length of a period, where `time` is a date."""
    label_time: str | None = None
    """When each label arrived. A label that came after a run's as-of date is unknown to that run."""
    exclude: list[str] = []
    """Further columns that are never default features."""
    _spellings: Mapping[str, Sequence[str]] = PrivateAttr({})

    @field_validator("bins")
    @classmethod
    def _edges_rise(cls, bins: dict[str, list[float]]) -> dict[str, list[float]]:
        for name, edges in bins.items():
            if not edges or sorted(set(edges)) != edges:
                raise ValueError(f"the edges for {name!r} must be a rising list of numbers")
        return bins

    def role_columns(self) -> dict[str, str]:
        """Each role, other than protected, that has a column."""
        named = {role: getattr(self, role) for role in ("label", "decision", "id", "weight", "time", "label_time")}
        named["score"] = self.score.column if self.score else None
        return {role: column for role, column in named.items() if column}

    def default_features(self, columns: Iterable[str], *, protected: bool) -> list[str]:
        taken = {*self.role_columns().values(), *self.exclude, *(() if protected else self.protected)}
        return [name for name in columns if name not in taken]

    def wanted(self, outcome: Outcome) -> Value:
        value = self.favourable
        if isinstance(value, Favourable):
            own = getattr(value, outcome)
            value = value.label if own is None and outcome == "prediction" else own
        if value is None:
            raise InputError(f'Set data.favourable to the {outcome} that a person wants, such as 0 or "approved".')
        return value

    def is_favourable(self, frame: pd.DataFrame, outcome: Literal["label", "decision"]) -> np.ndarray:
        """1.0, 0.0 or, where the cell is missing, NaN."""
        column = getattr(self, outcome)
        if column is None:
            raise InputError(f"This audit needs data.{outcome}.")
        require_columns(frame, [column], f"data.{outcome}")
        wanted = self.wanted(outcome)
        flags = values.equals(frame[column], wanted)
        if not (flags == 1).any() and (flags == 0).any():
            seen = frame[column].dropna().unique()
            # A column of one value may be a period in which nobody fared well, unless it is of another kind.
            if len(seen) > 1 or values.meaning(seen[0]).isdigit() != values.meaning(wanted).isdigit():
                raise InputError(
                    f"data.favourable is {wanted!r}, which the {outcome} column {column!r} never has. "
                    f"It holds {listing(map(values.show, seen))}."
                )
        return flags

    def groups(self, frame: pd.DataFrame, attribute: str) -> pd.Categorical:
        """Each row's group, missing where unknown. An intersection joins its parts with ` & `."""
        parts = [self._groups(frame, column) for column in self.parts(attribute)]
        groups = parts[0]
        for part in parts[1:]:
            known = (groups.codes >= 0) & (part.codes >= 0)
            width = len(part.categories)
            pairs, codes = np.unique(groups.codes[known].astype(int) * width + part.codes[known], return_inverse=True)
            names = [f"{groups.categories[pair // width]}{JOIN}{part.categories[pair % width]}" for pair in pairs]
            joined = np.full(len(frame), -1)
            joined[known] = codes
            groups = pd.Categorical.from_codes(joined, names)
        if len(groups.categories) > MAX_GROUPS:
            raise InputError(
                f"{attribute!r} has {len(groups.categories):,} groups; the limit is {MAX_GROUPS:,}. "
                "Cut a numeric column with data.bins, or merge values in data.prepare."
            )
        return groups

    def spelling(self, spellings: Mapping[str, Sequence[str]]) -> Self:
        """The same roles, with the groups and agents of these columns shown in these spellings."""
        roles = self.model_copy()
        roles._spellings = spellings
        return roles

    def names(self, frame: pd.DataFrame, column: str) -> pd.Categorical:
        """A column of groups or agents, each under one name."""
        return values.labels(frame[column], self._spellings.get(column, ()))

    def parts(self, attribute: str) -> list[str]:
        return [attribute] if attribute in self.protected else attribute.split(JOIN)

    def _groups(self, frame: pd.DataFrame, column: str) -> pd.Categorical:
        require_columns(frame, [column], "data.protected")
        if column not in self.bins:
            return self.names(frame, column)
        if not values.is_numeric(frame[column]):
            raise InputError(f"data.bins cuts {column!r}, which does not hold numbers.")
        return values.bands(values.numbers(frame[column]), self.bins[column]).remove_unused_categories()

    def require_protected(self, audit: str) -> None:
        if not self.protected:
            raise InputError(f"[{audit}] compares groups: name at least one column in data.protected.")

    def attributes(self, audit: str, named: list[str]) -> list[str]:
        """`named`, once each of them is known to be a protected column or an intersection of some."""
        self.require_protected(audit)
        for part in (part for attribute in named for part in self.parts(attribute)):
            if part not in self.protected:
                raise InputError(
                    f"{audit}.attributes names {part!r}, which is not protected. {suggest(part, self.protected)}"
                )
        return named

    def periods(self, frame: pd.DataFrame) -> pd.Categorical:
        if self.time is None:
            raise InputError("This audit works period by period: name the time column in data.time.")
        require_columns(frame, [self.time], "data.time")
        return periods_of(frame[self.time], self.period)


def labels_follow_decisions(label: np.ndarray, decision: np.ndarray) -> bool:
    """Whether no refusal out of many has a favourable label: those labels are missing, or copied from the decision."""
    refused = label[decision == 0]
    return bool(len(refused) >= 50 and not (refused == 1).any() and (label[decision == 1] == 1).any())
