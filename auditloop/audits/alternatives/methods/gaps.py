"""Whether a model widens a gap in error rates or in calibration, which a gain in the impact ratio can do.

A gap is a group's figure less its reference group's. With a the model's gap and c the champion's, the widening is

    |a| - |c| = max over s of min over t of (s a - t c),   s and t in {-1, 1}

Each s a - t c is a smooth paired difference. So its limits are the same max and min of their limits, which makes the
lower one an intersection-union test (Berger, 1982) that holds where a gap is near 0, or changes sign.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from auditloop.audits.alternatives.methods.influence import LinearisedEstimate, linearised_mean
from auditloop.audits.alternatives.methods.paired_comparison import EvaluationSample, GroupPair, ScoredDecisions
from auditloop.audits.alternatives.methods.price import added_variance
from auditloop.stats.auc import placements
from auditloop.stats.distributions import norm
from auditloop.stats.estimate import ALPHA, Estimate
from auditloop.stats.sampling import Sampling

MIN_ROWS = 20  # of each side
_KNOTS = norm.ppf([0.05, 0.2, 0.4, 0.6, 0.8, 0.95])
_MIN_OVERLAP = 0.05  # the share of the variance of group membership that the score must leave unexplained
GapMeasure = Literal["wrongly_refused", "wrongly_approved", "calibration"]


@dataclass(frozen=True)
class GapChange:
    measure: GapMeasure
    pair: GroupPair
    n: int
    reference_n: int
    champion_gap: float
    gap: float
    widening: Estimate
    is_wider: bool  # by a one-sided test at 5%, with a Bonferroni correction over all gaps


@dataclass(frozen=True)
class _PairedGaps:
    measure: GapMeasure
    pair: GroupPair
    in_group: np.ndarray
    in_reference: np.ndarray
    of_champion: LinearisedEstimate
    of_model: LinearisedEstimate

    def widening(self, sampling: Sampling, alpha: float) -> Estimate:
        padding = added_variance(self.in_group, sampling) + added_variance(self.in_reference, sampling)
        by_sign = []
        for gap in (self.of_model, -self.of_model):
            differences = [gap - self.of_champion, gap - -self.of_champion]
            estimates = [difference.wald(sampling, alpha, padding) for difference in differences]
            by_sign.append(np.min(estimates, axis=0))
        return Estimate(*np.max(by_sign, axis=0).tolist())


def group_pairs(sample: EvaluationSample) -> list[GroupPair]:
    """Each group with the one of its attribute that the champion approves most. Choose them on other rows."""
    pairs = []
    for attribute in sample.groups:
        rates = sample.approvals(sample.champion, attribute).rate
        reference = int(np.nanargmax(rates))
        for group in range(len(rates)):
            if group != reference:
                pairs.append(GroupPair(attribute, group, reference))
    return pairs


def gap_changes(
    sample: EvaluationSample, model: ScoredDecisions, pairs: list[GroupPair], has_score: bool
) -> list[GapChange]:
    """Of the gaps that have enough labelled rows. Calibration needs a champion with a score."""
    all_gaps: list[_PairedGaps] = []
    for pair in pairs:
        all_gaps.extend(_error_gaps(sample, model, pair))
        if has_score:
            all_gaps.extend(_calibration_gaps(sample, model, pair))
    changes = []
    for gaps in all_gaps:
        corrected = gaps.widening(sample.sampling, 2 * ALPHA / len(all_gaps))
        widening = gaps.widening(sample.sampling, ALPHA)
        change = GapChange(
            measure=gaps.measure,
            pair=gaps.pair,
            n=int(gaps.in_group.sum()),
            reference_n=int(gaps.in_reference.sum()),
            champion_gap=gaps.of_champion.value,
            gap=gaps.of_model.value,
            widening=widening,
            is_wider=min(corrected.low, widening.low) > 0,
        )
        changes.append(change)
    return changes


def _sides(sample: EvaluationSample, pair: GroupPair, among: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    codes = sample.groups[pair.attribute]
    in_group = among & (codes == pair.group)
    in_reference = among & (codes == pair.reference)
    if min(in_group.sum(), in_reference.sum()) < MIN_ROWS:
        return None
    return in_group, in_reference


def _error_gaps(sample: EvaluationSample, model: ScoredDecisions, pair: GroupPair) -> Iterator[_PairedGaps]:
    weight = sample.sampling.weight
    labels: dict[GapMeasure, int] = {"wrongly_refused": 1, "wrongly_approved": 0}
    for measure, label in labels.items():
        sides = _sides(sample, pair, sample.label == label)
        if sides is None:
            continue
        in_group, in_reference = sides
        gaps = []
        for decisions in (sample.champion, model):
            is_wrong = decisions.approved != label
            gaps.append(linearised_mean(is_wrong, in_group, weight) - linearised_mean(is_wrong, in_reference, weight))
        yield _PairedGaps(measure, pair, in_group, in_reference, *gaps)


def _calibration_gaps(sample: EvaluationSample, model: ScoredDecisions, pair: GroupPair) -> Iterator[_PairedGaps]:
    sides = _sides(sample, pair, ~np.isnan(sample.label))
    if sides is None:
        return
    of_champion = _gap_at_equal_score(sample, sample.champion.score, *sides)
    of_model = _gap_at_equal_score(sample, model.score, *sides)
    if of_champion and of_model:
        yield _PairedGaps("calibration", pair, *sides, of_champion, of_model)


def _gap_at_equal_score(
    sample: EvaluationSample, score: np.ndarray, in_group: np.ndarray, in_reference: np.ndarray
) -> LinearisedEstimate | None:
    """The group's coefficient in a least-squares regression of the label on it and a spline of the score's rank.

    With g and y the residuals of the group and the label on the spline, it is b = Σ w g y / Σ w g², and a row's
    influence is w g (y - b g) / Σ w g². None if the score all but separates the two groups.
    """
    rows = in_group | in_reference
    weight = sample.sampling.weight[rows]
    rank = placements(score, rows, sample.sampling.weight)[rows]
    z = norm.ppf(rank.clip(0.001, 0.999))
    hinges = np.maximum(z[:, None] - _KNOTS, 0)
    spline = np.column_stack([np.ones_like(z), z, hinges])
    outcomes = np.column_stack([in_group[rows], sample.label[rows]])
    root_weight = np.sqrt(weight)[:, None]
    coefficients, *_ = np.linalg.lstsq(root_weight * spline, root_weight * outcomes, rcond=None)
    g, y = (outcomes - spline @ coefficients).T

    share = np.average(in_group[rows], weights=weight)
    sum_of_squares = weight @ g**2
    if sum_of_squares < _MIN_OVERLAP * share * (1 - share) * weight.sum():
        return None
    gap = float(weight @ (g * y) / sum_of_squares)
    influence = np.zeros(len(rows))
    influence[rows] = weight * g * (y - gap * g) / sum_of_squares
    return LinearisedEstimate(gap, influence)
