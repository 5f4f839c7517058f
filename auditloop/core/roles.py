"""Which column plays which part."""

from collections.abc import Iterable, Mapping, Sequence
from functools import reduce
from typing import Annotated, Literal, Self

import numpy as np
import pandas as pd
from pydantic import Field, PrivateAttr, field_validator, model_validator

from auditloop.core import selective_labels, values
from auditloop.core.column_patterns import is_pattern, matches
from auditloop.core.errors import InputError, listing, require_columns, suggest
from auditloop.core.groups import JOIN, MAX_GROUPS, Groups
from auditloop.core.outcomes import Favourable, Outcome, OutcomeCoding, Score, Values, stated_values
from auditloop.core.periods import Unit, periods_of
from auditloop.core.section import Section
from auditloop.core.values import Value
from auditloop.stats.sampling import Sampling

_COLUMN_ROLES = ("label", "decision", "id", "person", "weight", "time", "label_time")


class Roles(Section):
    """The parts that a table's columns play. The arguments are the keys of the same name under `[data]`.

    Example:
        >>> roles = Roles(protected=["sex", "age"], bins={"age": [40]}, decision="approved", favourable=1)
    """

    protected: list[str] = []
    """The protected attributes."""
    bins: dict[str, list[float]] = {}
    """Edges that cut a numeric protected column into groups, such as `{ age = [40] }`."""
    proxies: dict[str, Annotated[dict[str, str], Field(min_length=1)]] = {}
    """A protected attribute known only by a proxy, such as BISG: for each group, the column of its probability."""
    label: str | None = None
    """The true outcome. It may be missing for some rows."""
    favourable: Values | Favourable | None = None
    """The value or values that a person wants, in label, decision and prediction alike, or a table by role."""
    unfavourable: Values | Favourable | None = None
    """The same for what a person does not want. Any other value is undecided. Needed for over two values."""
    decision: str | None = None
    """What production decided."""
    tiers: list[Value] = []
    """An ordered decision's values, best first. Unless `favourable` says otherwise, only the last is a refusal."""
    score: Score | None = None
    """The logged score."""
    id: str | None = None
    """What identifies a row. It stays text, and is unique within a period."""
    weight: str | None = None
    """A sampling weight: how many rows of the population this one stands for."""
    person: str | Literal[False] | None = None
    """The person that standard errors are clustered on. By default a column that repeats people; `false` for none."""
    time: str | None = None
    """A date, or a whole-number period index."""
    period: Unit = "month"
    """The length of a period, where `time` is a date."""
    label_time: str | None = None
    """When each label arrived. A label that came after a run's as-of date is unknown to that run."""
    exclude: list[str] = []
    """Further columns that are never default features."""
    _spellings: Mapping[str, Sequence[str]] = PrivateAttr({})
    _is_interpreted: bool = PrivateAttr(False)
    _reads_reviews: bool = PrivateAttr(False)
    _detected_person: str | None = PrivateAttr(None)
    _immature_from: pd.Timestamp | None = PrivateAttr(None)

    @field_validator("bins")
    @classmethod
    def _edges_rise(cls, bins: dict[str, list[float]]) -> dict[str, list[float]]:
        for name, edges in bins.items():
            if not edges or sorted(set(edges)) != edges:
                raise ValueError(f"the edges for {name!r} must be a rising list of numbers")
        return bins

    @model_validator(mode="after")
    def _no_value_is_both(self) -> Self:
        for outcome in ("label", "decision"):
            favourable = values.meanings(stated_values(self.favourable, outcome))
            for value in stated_values(self.unfavourable, outcome):
                if values.meaning(value) in favourable:
                    raise ValueError(f"{value!r} is both favourable and unfavourable")
        return self

    @model_validator(mode="after")
    def _tiers_run_from_favourable_to_unfavourable(self) -> Self:
        if not self.tiers:
            return self
        if not self.decision:
            raise ValueError("tiers orders the values of a decision, so it needs decision")
        if len(self.tiers) < 2 or len(values.meanings(self.tiers)) < len(self.tiers):
            raise ValueError("tiers must list two or more different values, best first")
        if self.states_favourable("decision"):
            best, worst = self.judge_values([self.tiers[0], self.tiers[-1]], "decision")
            if best != 1 or worst != 0:
                raise ValueError("tiers goes best first: its first value must be favourable, and its last unfavourable")
        return self

    @property
    def reads_reviews(self) -> bool:
        """Whether every audit takes a plain word for a manual review as a third outcome, so that none need guess."""
        return self._reads_reviews

    def reading_reviews(self) -> Self:
        roles = self.model_copy()
        roles._reads_reviews = True
        return roles

    def role_columns(self) -> dict[str, str]:
        """Each role, other than protected, that has a column."""
        columns = {}
        for role in _COLUMN_ROLES:
            column = getattr(self, role)
            if column:
                columns[role] = column
        if self.score and self.score.column:
            columns["score"] = self.score.column
        return columns

    @property
    def proxy_columns(self) -> list[str]:
        columns: list[str] = []
        for by_group in self.proxies.values():
            columns += by_group.values()
        return columns

    def true_labels(self, frame: pd.DataFrame, of_refused: bool = True) -> np.ndarray:
        """As `is_favourable`, without those of the refused if they only repeat the decision, or are not wanted."""
        label = self.is_favourable(frame, "label")
        if not self.decision or not self.states_favourable("decision"):
            return label
        decision = self.is_favourable(frame, "decision")
        return selective_labels.true_labels(label, decision, of_refused)

    def default_features(self, columns: Iterable[str], *, protected: bool) -> list[str]:
        by_role = self.role_columns()
        if self._detected_person:
            # A column that was only taken for the person may be one that a model needs.
            by_role.pop("person", None)
        taken = set(by_role.values())
        taken.update(self.proxy_columns, self.exclude)
        if not protected:
            taken.update(self.protected)
        patterns = list(filter(is_pattern, self.exclude))
        return [name for name in columns if name not in taken and not matches(name, patterns)]

    def wanted_values(self, outcome: Outcome) -> list[Value]:
        """The favourable values of a label, a decision or a prediction."""
        wanted = self._favourable_values(outcome)
        if not wanted and outcome == "prediction":
            wanted = stated_values(self.favourable, "label")
        if not wanted:
            raise InputError(f'Set data.favourable to the {outcome} that a person wants, such as 0 or "approved".')
        return wanted

    def wanted(self, outcome: Outcome) -> Value:
        """The first of them."""
        return self.wanted_values(outcome)[0]

    def states_favourable(self, outcome: Outcome) -> bool:
        return bool(self._favourable_values(outcome))

    def _favourable_values(self, outcome: Outcome) -> list[Value]:
        """Of tiers, all but the worst by default, so that a referral is never counted as a refusal."""
        stated = stated_values(self.favourable, outcome)
        if stated or outcome != "decision":
            return stated
        unfavourable = values.meanings(stated_values(self.unfavourable, outcome))
        return [tier for tier in self.tiers[:-1] if values.meaning(tier) not in unfavourable]

    def states_unfavourable(self, outcome: Outcome) -> bool:
        return bool(stated_values(self.unfavourable, outcome))

    def lists_values(self, outcome: Outcome) -> bool:
        """Whether the config itself says that the column has more than two values."""
        favourable = self._favourable_values(outcome)
        return len(favourable) > 1 or self.states_unfavourable(outcome)

    def judge_values(self, seen: Iterable[object], outcome: Outcome) -> np.ndarray:
        """For each value, 1.0 if it is favourable, 0.0 if it is unfavourable, and NaN if it is undecided."""
        return self._coding(outcome).judge(seen)

    def is_favourable(self, frame: pd.DataFrame, outcome: Literal["label", "decision"]) -> np.ndarray:
        """1.0, 0.0 or, where the row is undecided, NaN."""
        column = getattr(self, outcome)
        if column is None:
            raise InputError(f"This audit needs data.{outcome}.")
        require_columns(frame, [column], f"data.{outcome}")
        codes, seen = pd.factorize(frame[column])
        coding = self._coding(outcome)
        verdicts = coding.judge(seen)
        if not coding.fits(seen, verdicts):
            held = listing(map(values.show, seen))
            raise InputError(
                f"data.favourable is {self.wanted(outcome)!r}, which the {outcome} column {column!r} never has.",
                cells=f"It holds {held}.",
            )
        by_code = np.append(verdicts, np.nan)
        return by_code[codes]

    def verdicts(self, frame: pd.DataFrame, outcome: Literal["label", "decision"]) -> np.ndarray:
        """The same for some of the rows, which need not have any favourable one."""
        column = getattr(self, outcome)
        codes, seen = pd.factorize(frame[column])
        verdicts = self.judge_values(seen, outcome)
        by_code = np.append(verdicts, np.nan)
        return by_code[codes]

    def _coding(self, outcome: Outcome) -> OutcomeCoding:
        return OutcomeCoding(
            outcome=outcome,
            favourable=self.wanted_values(outcome),
            unfavourable=stated_values(self.unfavourable, outcome),
        )

    def weights(self, frame: pd.DataFrame) -> np.ndarray:
        if not self.weight:
            return np.ones(len(frame))
        require_columns(frame, [self.weight], "data.weight")
        column = frame[self.weight]
        if values.is_numeric(column):
            weights = values.numbers(column)
            if (weights >= 0).all():
                return weights
        raise InputError(f"data.weight: {self.weight!r} must be a number of at least 0 in every row.")

    def sampling(self, frame: pd.DataFrame) -> Sampling:
        """Each row's weight and person. A row with no person is a person of its own."""
        weight = self.weights(frame)
        if not self.person:
            return Sampling(weight)
        require_columns(frame, [self.person], "data.person")
        return Sampling(weight, _clusters(frame[self.person]))

    @property
    def is_interpreted(self) -> bool:
        """Whether people who repeat and labels that are too young have been looked for."""
        return self._is_interpreted

    def interpreted(self, found_person: str | None, immature_from: pd.Timestamp | None = None) -> Self:
        """The same roles, once that is done."""
        person = self.person or found_person or False
        roles = self.model_copy(update={"person": person})
        roles._is_interpreted = True
        roles._detected_person = found_person
        roles._immature_from = immature_from
        return roles

    def is_mature(self, frame: pd.DataFrame) -> np.ndarray:
        """Whether each row is old enough to have a final label. The others have none, whatever their decision."""
        if self._immature_from is None or frame[self.time].dtype.kind != "M":
            return np.ones(len(frame), dtype=bool)
        times = frame[self.time].dt.tz_localize(None)
        is_immature = times >= self._immature_from
        return ~is_immature.to_numpy()

    def groups(self, frame: pd.DataFrame, attribute: str) -> pd.Categorical:
        """Each row's group, missing where it is not known. An intersection joins its parts with ` & `."""
        named = self.named_groups(frame, attribute)
        known = named.rows.categories[~named.unknown]
        return named.rows.set_categories(known)

    def named_groups(self, frame: pd.DataFrame, attribute: str, n: np.ndarray | None = None) -> Groups:
        """The same, with the words and codes that mean "not known" kept as names. A row may stand for `n` rows."""
        by_column = []
        for column in self.parts(attribute):
            by_column.append(self._groups_of_column(frame, column, n))
        groups = reduce(Groups.intersection, by_column)
        n_groups = len(groups.parts)
        if n_groups > MAX_GROUPS:
            raise InputError(
                f"{attribute!r} has {n_groups:,} groups; the limit is {MAX_GROUPS:,}. "
                "Cut a numeric column with data.bins, or merge values in data.prepare."
            )
        return groups

    def spelling(self, spellings: Mapping[str, Sequence[str]]) -> Self:
        """The same roles, with the groups and agents of these columns shown in these spellings."""
        roles = self.model_copy()
        roles._spellings = spellings
        return roles

    def names(self, frame: pd.DataFrame, column: str, n: np.ndarray | None = None) -> pd.Categorical:
        """A column of groups or agents, each under one name."""
        spellings = self._spellings.get(column, ())
        return values.labels(frame[column], spellings, n)

    def parts(self, attribute: str) -> list[str]:
        if attribute in self.protected:
            return [attribute]
        return attribute.split(JOIN)

    def _groups_of_column(self, frame: pd.DataFrame, column: str, n: np.ndarray | None) -> Groups:
        require_columns(frame, [column], "data.protected")
        if column in self.bins:
            return Groups.of_bands(frame[column], self.bins[column])
        labels = self.names(frame, column, n)
        return Groups.of_labels(labels)

    def require_protected(self, audit: str) -> None:
        if not self.protected:
            raise InputError(f"[{audit}] compares groups: name at least one column in data.protected.")

    def attributes(self, audit: str, named: list[str]) -> list[str]:
        """`named`, once each of them is known to be a protected column or an intersection of some."""
        self.require_protected(audit)
        for attribute in named:
            for part in self.parts(attribute):
                if part not in self.protected:
                    hint = suggest(part, self.protected)
                    raise InputError(f"{audit}.attributes names {part!r}, which is not protected. {hint}")
        return named

    def periods(self, frame: pd.DataFrame) -> pd.Categorical:
        if self.time is None:
            raise InputError("This audit works period by period: name the time column in data.time.")
        require_columns(frame, [self.time], "data.time")
        return periods_of(frame[self.time], self.period)


def _clusters(people: pd.Series) -> np.ndarray | None:
    """A number from 0 for each row's person; None if nobody has two rows."""
    codes, distinct = pd.factorize(people)
    is_named = codes >= 0
    if len(distinct) == is_named.sum():
        return None
    new_codes = len(distinct) + np.cumsum(~is_named) - 1
    return np.where(is_named, codes, new_codes)
