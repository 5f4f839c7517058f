"""Which agents bill higher levels than their peers, and since when.

Each agent is tested on all its cases and, where there are several periods, on those since its likeliest change point.
The second test has a fifth of the level, divided among the splits that were tried. Holm's procedure then holds the
probability of any false flag to `gaming.false_discovery_rate`, which holds the false discovery rate too.
"""

from dataclasses import dataclass
from enum import StrEnum, auto

import numpy as np
from scipy.special import ndtr

from auditloop.audits.gaming.inputs.level_cases import peer_groups
from auditloop.audits.gaming.methods.flags import ONSET_P
from auditloop.audits.gaming.methods.levels.expectation import LevelExpectation
from auditloop.audits.gaming.methods.levels.funnel import Funnel, Shifts
from auditloop.audits.gaming.methods.levels.sums import LevelSums, ScoreTotals
from auditloop.audits.gaming.methods.own_cases.observed_expected import MIN_AGENTS
from auditloop.stats.estimate import Z
from auditloop.stats.multiplicity import holm
from auditloop.stats.proportions import share

ONSET_SHARE = 0.2  # of the level
NORMAL_BEFORE = 1 / 3  # of the later shift; an earlier one that is less, or not significant, was normal


class Untested(StrEnum):
    NO_CASES = auto()
    NO_PEER_GROUP = auto()
    NO_COMPARABLE_FAMILY = auto()
    TOO_FEW_CASES = auto()
    TOO_FEW_AGENTS = auto()


@dataclass(frozen=True)
class SamplingError:
    """What turns totals into shifts. Arrays are by agent."""

    design_effect: np.ndarray  # of repeated patients
    model_variance: np.ndarray

    def shifts(self, totals: ScoreTotals) -> Shifts:
        slope = totals.slope
        return Shifts(
            value=share(totals.observed - totals.expected, slope),
            variance=share(totals.variance * self.design_effect, slope**2) + self.model_variance,
            third_moment=share(totals.third_moment * self.design_effect**2, slope**3),
            overstated=share(totals.overstated, slope),
            understated=share(totals.understated, slope),
        )


@dataclass(frozen=True)
class ShiftTest:
    """By agent, and NaN for one that was not tested."""

    untested: list[Untested | None]
    error: SamplingError
    tau2: np.ndarray  # of its peer group
    p_value: np.ndarray  # Holm's
    is_flagged: np.ndarray
    onset_step: np.ndarray
    deciding: Shifts  # those of all its cases, or since its change point if only they flag it
    limit: np.ndarray  # the least of `deciding` that is flagged

    @property
    def is_tested(self) -> np.ndarray:
        return ~np.isnan(self.p_value)


@dataclass(frozen=True)
class _ChangePoints:
    """By agent. The step is NaN where its cases cannot be split."""

    step: np.ndarray
    n_splits: np.ndarray
    p_value: np.ndarray  # of no rise, with Bonferroni's correction


def shift_test(expectation: LevelExpectation, sums: LevelSums, correlation: float) -> ShiftTest:
    """`correlation` is that of one patient's cases."""
    config = expectation.encoder.config
    group = peer_groups(expectation.encoder)
    overall = sums.overall
    design_effect = 1 + correlation * np.nan_to_num(share(sums.covariance, overall.variance))
    error = SamplingError(design_effect, expectation.model.shift_variance)
    untested = _untested(expectation, sums)
    is_tested = np.array([reason is None for reason in untested])
    members = [np.flatnonzero(is_tested & (group == number)) for number in np.unique(group[is_tested])]

    changes = _change_points(sums.by_step, design_effect)
    of_all = error.shifts(overall)
    later_totals = sums.since(changes.step)
    later = error.shifts(later_totals)
    has_split = changes.n_splits > 0
    factor_of_all = np.where(has_split, 1 / (1 - ONSET_SHARE), 1)
    factor_of_later = np.where(has_split, changes.n_splits / ONSET_SHARE, np.nan)
    funnels = [Funnel.fit(of_all.take(agents)) for agents in members]
    tau2, p_of_all, p_of_later, limit = np.full((4, len(group)), np.nan)
    for agents, funnel in zip(members, funnels, strict=True):
        tau2[agents] = funnel.typical_tau2
        p_of_all[agents] = funnel.p_value(of_all.take(agents)) * factor_of_all[agents]
        p_of_later[agents] = funnel.p_value(later.take(agents)) * factor_of_later[agents]

    p_value = holm(np.fmin(p_of_all, p_of_later))
    is_significant = p_value <= config.false_discovery_rate
    alpha = config.false_discovery_rate / max(1, is_tested.sum() - is_significant.sum())
    is_by_later = is_significant & (p_of_all > alpha)
    deciding_totals = sums.since(np.where(is_by_later, changes.step, np.nan))
    deciding = error.shifts(deciding_totals)
    alphas = alpha / np.where(is_by_later, factor_of_later, factor_of_all)
    for agents, funnel in zip(members, funnels, strict=True):
        limit[agents] = funnel.critical_shift(deciding.take(agents), alphas[agents])
    least_shift = (config.min_excess or 0.0) * share(deciding_totals.expected, deciding_totals.slope)
    is_flagged = is_significant & (deciding.least >= least_shift)

    is_rise = (changes.p_value <= ONSET_P) & _was_normal(of_all, later, overall, later_totals, tau2)
    return ShiftTest(
        untested=untested,
        error=error,
        tau2=tau2,
        p_value=p_value,
        is_flagged=is_flagged,
        onset_step=np.where(is_flagged & (is_rise | is_by_later), changes.step, np.nan),
        deciding=deciding,
        limit=np.maximum(limit, least_shift),
    )


def _untested(expectation: LevelExpectation, sums: LevelSums) -> list[Untested | None]:
    encoder = expectation.encoder
    group = peer_groups(encoder)
    n = sums.overall.n
    size = sums.patients if encoder.counts_people else n
    has_enough = size >= encoder.config.min_rows
    n_agents = np.bincount(group, has_enough)[group]
    in_order_of_precedence = {
        Untested.NO_CASES: sums.n_cases == 0,
        Untested.NO_PEER_GROUP: (group == 0) & bool(encoder.peers),
        Untested.NO_COMPARABLE_FAMILY: n == 0,
        Untested.TOO_FEW_CASES: ~has_enough,
        Untested.TOO_FEW_AGENTS: n_agents < MIN_AGENTS,
    }
    reasons = np.full(len(group), None)
    for reason, applies in reversed(in_order_of_precedence.items()):
        reasons[applies] = reason
    return reasons.tolist()


def _change_points(by_step: ScoreTotals, design_effect: np.ndarray) -> _ChangePoints:
    """The split of an agent's dated steps at which the two-sample z of its shifts is largest."""
    dated = by_step.map(lambda totals: totals[:, :-1])
    n_agents, n_steps = dated.n.shape
    if n_steps < 2:
        unknown = np.full(n_agents, np.nan)
        return _ChangePoints(unknown, np.zeros(n_agents), unknown)
    after = dated.map(lambda totals: np.flip(np.flip(totals, axis=1).cumsum(axis=1), axis=1))
    before = dated.map(lambda totals: totals.cumsum(axis=1) - totals)
    rise = share(after.observed - after.expected, after.slope) - share(before.observed - before.expected, before.slope)
    variance = share(after.variance, after.slope**2) + share(before.variance, before.slope**2)
    is_split = (dated.n > 0) & (before.n > 0.5)
    z = np.where(is_split, rise / np.sqrt(variance * design_effect[:, None]), -np.inf)
    n_splits = is_split.sum(axis=1)
    return _ChangePoints(
        step=np.where(n_splits > 0, z.argmax(axis=1), np.nan),
        n_splits=n_splits,
        p_value=np.where(n_splits > 0, ndtr(-z.max(axis=1)) * n_splits, np.nan),
    )


def _was_normal(
    of_all: Shifts, later: Shifts, overall: ScoreTotals, later_totals: ScoreTotals, tau2: np.ndarray
) -> np.ndarray:
    """An agent that was already high before its rise has no onset."""
    slope = overall.slope - later_totals.slope
    earlier = share(of_all.value * overall.slope - later.value * later_totals.slope, slope)
    variance = of_all.variance * share(overall.slope, slope)
    is_significant = earlier > Z * np.sqrt(variance + tau2)
    return ~is_significant | (earlier < NORMAL_BEFORE * later.value)
