"""Guessing each column's role from its name and its cells."""

import re
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations

import numpy as np
import pandas as pd

from auditloop.core import hmda
from auditloop.core.errors import InputError
from auditloop.core.text import TEXT
from auditloop.core.unknowns import codes_among, means_undecided, special_codes
from auditloop.core.values import is_numeric, meaning, numbers, show
from auditloop.data.config import DataConfig
from auditloop.data.parsing.dates import DateReader, OpenDateOrderError
from auditloop.data.quality.people import person_column, words_of
from auditloop.stats.auc import auc
from auditloop.stats.proportions import share

# Each is matched against a column's name, as lower-case words.
_PROTECTED = (
    r"\b(sex|gender)\b",
    r"\brace\b",
    r"\bethnic\w*",
    r"\bage$|\bage (group|band|range|cat\w*|years)\b",
    r"\breligion\b",
    r"\bdisab\w+",
    r"\bnationality\b",
)
_NOT_THE_PERSONS = (
    r"\b(co|spouse|observed|tract|percent|pct|median|account|vehicle|car|building|house|property|loan|device|credit"
    r"|file|policy|claim)\b|\b[2-9]$"
)
_DECISION = (
    r"\b(decision|blocked|approved|declined|denied|rejected|accepted|hired|selected|admitted|granted|predict\w+)\b"
    r"|^((was|is) )?(searched|frisked|inspected)$|^search( conducted| performed)?$"
    r"|^(action( taken)?|result|((application|loan|claim) )?status)$"
)
_LABEL = (
    r"\b(label|target|fraud\w*|default\w*|outcome|truth|chargeback|class|income|recid\w*|churn\w*|bad)\b|^y$"
    r"|\b(repaid|paid (back|off|in full)|fully paid|charged? ?off|written off|write ?off|reoffend\w*|rearrest\w*)\b"
    r"|^contraband$|\bfound$|^hit$"
)
# Of a column's values, whatever its name.
_BAD_OUTCOME = r"\b(charged? ?off|written off|write ?off|default(ed)?|delinquent|fraud(ulent)?|chargeback)\b"
_GOOD_OUTCOME = r"\b(paid|repaid|performing|legit(imate)?|genuine|(no|not|non) (default|fraud))\b"
HOLDOUT = r"\b(hold ?out|held out|released?|let through|explor\w+|control group|random(ly)? \w*(approv|accept)\w*)\b"
PROPENSITY = r"\b(propensity|prob|proba|probability|p|rate|chance)\b"
LABEL_TIME = (
    r"\b(label\w*|outcome|chargeback|charged? ?off|default\w*|dispute\w*|fraud)"
    r"( (reported|confirmed|received|known))? (date|dt|time|timestamp|at|on)$"
)
_FIND = r"\bcontraband\b"
_HORIZON = r"\b(year|month|day)s?\b"
_SCORE = r"\b(score|probability|proba)\b"
_TIME = (
    r"\b(date|dt|dos|time|timestamp|month|period|year)\b|\b(at|on|applied|decided|submitted|received|filed|created)$"
)
_NOT_THE_DECISIONS_TIME = r"\b(birth|dob|born|death|expir\w+|built)\b"
AGENT = (
    r"\b(agent|prov(ider|num|no)?|plan|hospital|branch|rep|clinic|doctor|physician|npi|vendor|broker)\b"
    r"|\b(prvdr|physn|facility|pharmacy|supplier)\b"
)
_ID = r"\b(id|number|no|key|uuid)$"
_COUNT = r"\b(n|count|counts|cnt|freq\w*|num|number|total|tot|discharges|cases|claims|services|applications|people)\b"
MIN_FILLED = 0.5  # of the rows, for a column to be given a role
LEAK_AUC = 0.95
_LEAK_ROWS = 50_000


@dataclass(frozen=True, eq=False)
class ProfiledColumn:
    name: str
    cells: pd.Series
    distinct: int

    @property
    def words(self) -> str:
        return words_of(self.name)

    def says(self, pattern: str) -> bool:
        return re.search(pattern, self.words) is not None

    @property
    def filled(self) -> float:
        """The share of the rows."""
        return self.cells.notna().mean()

    @property
    def is_key(self) -> bool:
        is_unique = self.distinct == len(self.cells)
        return is_unique and self.distinct > 20 and self.cells.dtype.kind not in "fM"

    @property
    def is_numeric_age(self) -> bool:
        return self.says(r"\bage\b") and is_numeric(self.cells)

    @property
    def is_hmda_action(self) -> bool:
        return self.words == "action taken" and set(map(show, self.cells.dropna().unique())) <= set(hmda.ACTIONS)

    @cached_property
    def is_decided(self) -> pd.Series:
        """Of an outcome, which rows have one. A withdrawn or pending file has none."""
        undecided = []
        is_hmda = self.is_hmda_action
        for value in self.cells.dropna().unique():
            if means_undecided(meaning(value), "decision") or (is_hmda and show(value) in hmda.NO_DECISION):
                undecided.append(value)
        return self.cells.notna() & ~self.cells.isin(undecided)

    @property
    def codes(self) -> list[int]:
        """Its numbers that stand apart as codes for "not known" do."""
        if is_numeric(self.cells):
            return [int(code) for code in special_codes(numbers(self.cells))]
        if self.distinct > 50:
            return []
        cells = [show(cell) for cell in self.cells.dropna().unique()]
        return sorted(map(int, codes_among(cells)))


@dataclass
class TimeGuess:
    column: str
    n_periods: int
    is_index: bool = False
    order_is_open: bool = False
    made_from: list[str] = field(default_factory=list)
    first_year: int | None = None


@dataclass
class Guesses:
    columns: list[ProfiledColumn]
    protected: list[ProfiledColumn]
    also_protected: list[ProfiledColumn]  # other columns about the same attributes
    decision: ProfiledColumn | None
    label: ProfiledColumn | None
    score: ProfiledColumn | None
    agent: ProfiledColumn | None
    person: ProfiledColumn | None  # a person's id, which repeats
    identifier: ProfiledColumn | None
    other_keys: list[ProfiledColumn]
    count: ProfiledColumn | None  # of the cases that a row may stand for
    leaks: list[ProfiledColumn]
    empty_for_one: list[ProfiledColumn]  # of several codes of the decision, which may stand for a withdrawal
    possible_label: ProfiledColumn | None  # a leak that has two values, where no name suggests a label
    label_is_open: bool  # only its being empty for one decision suggests the label
    time: TimeGuess | None

    @property
    def judges_groups(self) -> bool:
        """Whether there is enough for a fairness audit."""
        return bool(self.protected and (self.decision or self.label or self.score))


def profiled(frame: pd.DataFrame) -> list[ProfiledColumn]:
    return [ProfiledColumn(str(name), cells, cells.nunique()) for name, cells in frame.items()]


def guess(frame: pd.DataFrame, data: DataConfig) -> Guesses:
    columns = profiled(frame)
    agents = _matching(columns, AGENT, 5, len(frame) / 10)
    outcomes = [column for column in columns if _holds_outcomes(column)]
    decision = _first([column for column in _matching(columns, _DECISION, 2, 10) if column not in outcomes])
    label = _label(columns, decision) or _first(outcomes)
    scores = [column for column in _matching(columns, _SCORE, 6, np.inf) if not column.says(HOLDOUT)]
    score = _first([column for column in scores if is_numeric(column.cells)])
    keys = _keys(columns, score)
    identifier = _first(_matching(keys, _ID))
    protected, also_protected = _protected(columns)
    with_role = [decision, label, score, *keys, *protected]
    others = [column for column in columns if column not in with_role]
    leaks = _leaks(others, decision, label)
    empty_for_one = []
    if decision:
        empty_for_one = [column for column in leaks if _may_be_withdrawn(column, decision, label)]
        leaks = [column for column in leaks if column not in empty_for_one]
    two_valued_leaks = [column for column in leaks if column.distinct == 2]
    label_is_open = False
    if decision and not label:
        label = _first([column for column in two_valued_leaks if _is_hidden_by(decision, column)])
        label_is_open = label is not None
        leaks = [column for column in leaks if column is not label]
    return Guesses(
        columns=columns,
        protected=protected,
        also_protected=also_protected,
        decision=decision,
        label=label,
        score=score,
        agent=_first([column for column in agents if column.filled >= MIN_FILLED]),
        person=_person(frame, columns, protected),
        identifier=identifier,
        other_keys=[column for column in keys if column is not identifier],
        count=_count(frame, columns),
        leaks=leaks,
        empty_for_one=empty_for_one,
        possible_label=None if label else _first(two_valued_leaks),
        label_is_open=label_is_open,
        time=guess_time(columns, DateReader(data)),
    )


def _matching(
    columns: list[ProfiledColumn], pattern: str, fewest: int = 0, most: float = np.inf
) -> list[ProfiledColumn]:
    """Those with such a name, and so many distinct values."""
    matching = []
    for column in columns:
        if column.says(pattern) and fewest <= column.distinct <= most:
            matching.append(column)
    return matching


def _count(frame: pd.DataFrame, columns: list[ProfiledColumn]) -> ProfiledColumn | None:
    """An aggregated table has whole numbers under such a name, and each combination of its categories once."""
    candidates = []
    for column in _matching(columns, _COUNT, 3):
        is_whole = column.cells.dtype.kind in "iu" and column.cells.min() >= 0
        if is_whole and not column.says(_ID):
            candidates.append(column)
    categories = []
    for column in columns:
        repeats = column.distinct <= len(frame) / 2
        if repeats and column not in candidates and column.cells.dtype.kind != "f":
            categories.append(column.name)
    has_row_ids = any(column.is_key and column.says(_ID) for column in columns)
    if not candidates or not categories or has_row_ids or frame.duplicated(categories).any():
        return None
    return min(candidates, key=lambda column: column.cells.sum())  # and not a total of money


def _first(columns: list[ProfiledColumn]) -> ProfiledColumn | None:
    return next(iter(columns), None)


def _label(columns: list[ProfiledColumn], decision: ProfiledColumn | None) -> ProfiledColumn | None:
    """One that names its horizon, such as `default_12_months`, comes first."""
    labels = _matching(columns, _LABEL, 2, 2)
    if decision in labels:
        labels.remove(decision)
    return _first(_matching(labels, _HORIZON) or _matching(labels, _FIND) or labels)


def _holds_outcomes(column: ProfiledColumn) -> bool:
    """Whether its values name a good and a bad outcome, as `Fully Paid` and `Charged Off` do, and no decision."""
    if not 2 <= column.distinct <= 10 or is_numeric(column.cells):
        return False
    values = [words_of(show(cell)) for cell in column.cells.dropna().unique()]
    if any(re.search(_DECISION, value) for value in values):
        return False
    good = {value for value in values if re.search(_GOOD_OUTCOME, value)}
    bad = {value for value in values if re.search(_BAD_OUTCOME, value)}
    return bool(good and bad - good)


def _is_hidden_by(decision: ProfiledColumn, column: ProfiledColumn) -> bool:
    """Whether it is mostly empty for one decision, and mostly filled for another."""
    filled = column.cells.notna().groupby(decision.cells, observed=True).mean()
    return filled.min() < MIN_FILLED < filled.max()


def _keys(columns: list[ProfiledColumn], score: ProfiledColumn | None) -> list[ProfiledColumn]:
    keys = []
    for column in columns:
        if column.is_key and column is not score and not column.says(_TIME):
            keys.append(column)
    return keys


def _person(
    frame: pd.DataFrame, columns: list[ProfiledColumn], protected: list[ProfiledColumn]
) -> ProfiledColumn | None:
    attributes = [column.name for column in protected]
    candidates = {column.name: column for column in columns if column not in protected}
    name = person_column(frame, list(candidates), attributes)
    if name is None:
        return None
    return candidates[name]


def _protected(columns: list[ProfiledColumn]) -> tuple[list[ProfiledColumn], list[ProfiledColumn]]:
    """One column for each attribute, and the others that are about the same."""
    chosen: list[ProfiledColumn] = []
    others: list[ProfiledColumn] = []
    for attribute in _PROTECTED:
        candidates = []
        for column in _matching(columns, attribute, fewest=2):
            if column in chosen or column.says(_NOT_THE_PERSONS):
                continue
            if column.distinct <= 50 or column.is_numeric_age:
                candidates.append(column)
        candidates.sort(key=_preference)
        chosen += candidates[:1]
        others += candidates[1:]
    return chosen, others


def _preference(column: ProfiledColumn) -> tuple[bool, int]:
    """First one that sums up the others, as HMDA's `derived_race` does, then the plainest name."""
    n_words = len(column.words.split())
    return not column.says("derived"), n_words


def _leaks(columns: list[ProfiledColumn], *outcomes: ProfiledColumn | None) -> list[ProfiledColumn]:
    leaks = []
    for column in columns:
        if any(outcome and _predicts(column, outcome) for outcome in outcomes):
            leaks.append(column)
    return leaks


def _may_be_withdrawn(column: ProfiledColumn, decision: ProfiledColumn, label: ProfiledColumn | None) -> bool:
    """Whether it gives away only one of three or more unexplained codes, and not the commonest, by being empty."""
    if not is_numeric(decision.cells) or decision.is_hmda_action or decision.distinct < 3 or column.distinct <= 2:
        return False
    filled = column.cells.notna().groupby(decision.cells).mean()
    empty_for = filled.index[filled < MIN_FILLED]
    if len(empty_for) != 1 or empty_for[0] == decision.cells.value_counts().idxmax():
        return False
    without_it = replace(decision, cells=decision.cells.mask(decision.cells == empty_for[0]))
    return not _leaks([column], without_it, label)


def _predicts(column: ProfiledColumn, outcome: ProfiledColumn) -> bool:
    """Target leakage: whether the column alone, or its being empty, all but separates two common outcomes.

    Undecided rows are left out, since much is never filled in on a withdrawn file.
    """
    step = max(1, len(column.cells) // _LEAK_ROWS)
    is_decided = outcome.is_decided[::step]
    cells = column.cells[::step][is_decided]
    outcomes = outcome.cells[::step][is_decided].astype(TEXT)
    if column.distinct > 20 and is_numeric(cells):
        cells = np.ceil(cells.rank(pct=True) * 20)
    elif column.distinct > 20:
        cells = cells.isna()
    levels, _ = pd.factorize(cells)
    counts = pd.crosstab(levels, outcomes.to_numpy())
    totals = counts.sum().nlargest(3)
    common = totals.index[totals >= 50]
    return any(_best_auc(counts[one], counts[other]) >= LEAK_AUC for one, other in combinations(common, 2))


def _best_auc(positives: pd.Series, negatives: pd.Series) -> float:
    """Of levels with these counts, when each is scored by its share of positives."""
    counts = np.concatenate([positives, negatives])
    positive_share = np.nan_to_num(share(positives.to_numpy(), (positives + negatives).to_numpy()))
    is_positive = np.repeat([True, False], len(positives))
    return auc(np.tile(positive_share, 2), is_positive, counts)


def guess_time(columns: list[ProfiledColumn], dates: DateReader) -> TimeGuess | None:
    indexes = []
    for column in sorted(columns, key=lambda column: column.says(LABEL_TIME)):
        is_timely = column.says(_TIME) or column.cells.dtype.kind == "M"
        if not is_timely or column.says(_NOT_THE_DECISIONS_TIME):
            continue
        try:
            times = dates.read(column.cells)
        except OpenDateOrderError:
            return TimeGuess(column.name, 0, order_is_open=True)
        except InputError:
            continue
        if times.dtype.kind != "M":
            if _is_period_index(column, times):
                indexes.append(TimeGuess(column.name, column.distinct, is_index=True))
        elif times.notna().mean() > 0.9:
            months = times.dt.to_period("M")
            return TimeGuess(column.name, months.nunique(), first_year=times.min().year)
    return _year_and_month(columns, dates) or next(iter(indexes), None)


def _is_period_index(column: ProfiledColumn, times: pd.Series) -> bool:
    if column.words in ("year", "month", "period", "time"):
        return True
    return column.says(r"\byear$") and bool(times.between(1990, 2100).all())


def _year_and_month(columns: list[ProfiledColumn], dates: DateReader) -> TimeGuess | None:
    by_words = {column.words: column for column in columns}
    year = by_words.get("year")
    month = by_words.get("month")
    if year is None or month is None:
        return None
    parts = pd.DataFrame({year.name: year.cells, month.name: month.cells})
    with suppress(InputError):
        n_periods = dates.from_parts(parts).nunique()
        return TimeGuess("year_and_month", n_periods, made_from=list(parts))
    return None
