"""Reconciliation with the logged amounts: row by row, and in each group's mean.

A rank correlation will not do. A cut of a few per cent to one group's amounts leaves the order almost as it was.
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.special import stdtrit

from auditloop.core.groups import JOIN
from auditloop.core.wording.templates import Message
from auditloop.models.validation import messages
from auditloop.models.validation.scored_rows import (
    MIN_GROUP,
    NEAR_EXACT,
    CheckResult,
    CheckStatus,
    ProtectedGroup,
    ScoredRows,
    as_shown,
)
from auditloop.stats.estimate import ALPHA
from auditloop.stats.sampling import Sampling

PRECISION = 1e-4  # relative: what single precision may change
NEGLIGIBLE = 0.01  # standard deviations of the amount: a tenth of the built-in limit on a gap
MATERIAL = 0.1  # that limit
MIN_ROUNDED = 0.95  # of the logged amounts, for a step to be the one that they were rounded to
_STEPS = np.outer(10.0 ** np.arange(-6, 7), [1, 1.25, 2, 2.5, 5]).ravel()


@dataclass(frozen=True)
class _Departure:
    """A group's mean of the logged amount less the model's, less that of all other rows. In standard deviations."""

    group: ProtectedGroup
    value: float
    margin: float  # of its 95% confidence interval, with the Bonferroni correction

    @property
    def least(self) -> float:
        return abs(self.value) - self.margin

    @property
    def most(self) -> float:
        return abs(self.value) + self.margin


def check_logged_amounts(scored: ScoredRows, column: str, logged: np.ndarray) -> tuple[CheckResult, bool]:
    """Also whether the log shows this to be the model in use. `logged` is NaN where a row has no amount."""
    is_logged = np.isfinite(logged)
    amounts = scored.model.amounts(scored.frame) if scored.model.has_decisions else scored.decided
    share = float(_matches(logged[is_logged], amounts[is_logged]).mean())
    departures = _departures(scored, logged - amounts, amounts.std() or 1)
    status, sequels = _verdict(share, scored.min_agreement, departures)
    if status != "ok":
        sequels.append(messages.audit_logged_amounts(column=column))
    statement = messages.amounts_agree(column=column, share=as_shown(share))
    result = CheckResult("amounts", status, statement.then(*sequels), share, "share", column)
    is_complete = is_logged.mean() >= NEAR_EXACT
    return result, bool(status != "warn" and is_complete and share >= NEAR_EXACT)


def _verdict(share: float, limit: float, departures: list[_Departure]) -> tuple[CheckStatus, list[Message]]:
    objections = []
    if share < limit:
        objections.append(messages.below_agreement_limit(limit=limit))
    shown = [departure for departure in departures if departure.least > NEGLIGIBLE]
    if shown:
        worst = min(shown, key=_simplest_then_widest)
        group = worst.group
        is_lower = bool(worst.value < 0)
        objections.append(messages.amounts_depart(attribute=group.attribute, group=group.name, is_lower=is_lower))
    if objections:
        return "warn", objections
    if any(departure.most > MATERIAL for departure in departures):
        return "undetermined", [messages.amounts_may_depart()]
    return "ok", [messages.amounts_agree_by_group()] if departures else []


def _simplest_then_widest(departure: _Departure) -> tuple[bool, float]:
    return JOIN in departure.group.attribute, -departure.least


def _matches(logged: np.ndarray, amounts: np.ndarray) -> np.ndarray:
    """The log may have rounded an amount either way."""
    difference = np.abs(logged - amounts)
    is_same = difference <= PRECISION * (np.abs(amounts) + amounts.std())
    is_rounded = difference < (1 - PRECISION) * _rounding_step(logged)
    return is_same | is_rounded


def _rounding_step(logged: np.ndarray) -> float:
    """The largest round number of which nearly all are multiples, or 0."""
    stated = logged[logged != 0]
    if not len(stated):
        return 0
    for step in _STEPS[np.ptp(logged) >= _STEPS][::-1]:
        multiples = stated / step
        whole = np.round(multiples)
        is_multiple = (whole != 0) & (np.abs(multiples - whole) < PRECISION)
        if is_multiple.mean() >= MIN_ROUNDED:
            return float(step)
    return 0


def _departures(scored: ScoredRows, difference: np.ndarray, scale: float) -> list[_Departure]:
    """Welch's test, with weights and clustering by person, at the degrees of freedom of the smaller side."""
    sampling = scored.roles.sampling(scored.frame)
    is_compared = np.isfinite(difference) & (sampling.weight > 0)
    standardised = difference / scale
    groups = _with_intersections(list(scored.groups()))
    departures = []
    for group in groups:
        inside = is_compared & group.rows
        outside = is_compared & ~group.rows
        n_smaller = min(inside.sum(), outside.sum())
        if n_smaller < 2:
            continue
        mean, standard_error = _mean(sampling, standardised, inside)
        other_mean, other_standard_error = _mean(sampling, standardised, outside)
        quantile = stdtrit(n_smaller - 1, 1 - ALPHA / (2 * len(groups)))
        margin = quantile * np.hypot(standard_error, other_standard_error)
        departures.append(_Departure(group, mean - other_mean, np.nan_to_num(margin, nan=np.inf)))
    return departures


def _mean(sampling: Sampling, of: np.ndarray, rows: np.ndarray) -> tuple[float, float]:
    """With its standard error."""
    return sampling.take(rows).mean(of[rows])


def _with_intersections(groups: list[ProtectedGroup]) -> list[ProtectedGroup]:
    """Those of two attributes that are not small."""
    found = list(groups)
    for first, second in combinations(groups, 2):
        rows = first.rows & second.rows
        if rows.sum() >= MIN_GROUP:
            attribute = JOIN.join([first.attribute, second.attribute])
            found.append(ProtectedGroup(attribute, JOIN.join([first.name, second.name]), rows))
    return found
