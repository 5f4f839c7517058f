"""Calibration within groups: does the same score mean the same risk? (Chouldechova, 2017)"""

from dataclasses import dataclass, replace

import numpy as np

from auditloop.audits.fairness.methods.best_reference import alpha_of_each_gap, greatest
from auditloop.audits.fairness.methods.contrast import GroupContrast, tally_by_group
from auditloop.audits.fairness.methods.quasi_variances import quasi_error, reference_error
from auditloop.audits.fairness.methods.regression import GroupEffect, regress
from auditloop.imports import ONE_AT_A_TIME
from auditloop.stats.distributions import norm
from auditloop.stats.estimate import Estimate
from auditloop.stats.proportions import wilson_estimate
from auditloop.stats.sampling import Sampling
from auditloop.stats.seeds import at_most, generator

N_BANDS = 10
MIN_ROWS = 20  # labelled, of each side
MAX_ROWS = 500_000  # in the regression
_KNOTS = norm.ppf([0.05, 0.2, 0.4, 0.6, 0.8, 0.95])


@dataclass(frozen=True)
class CalibrationBand:
    """One point of a group's reliability diagram."""

    group: str
    band: int  # from 1, the lowest scores
    n: int
    mean_score: float
    rate: Estimate  # of the favourable label


@dataclass(frozen=True)
class CalibrationGap:
    group: str
    reference: str
    n: int
    reference_n: int
    difference: Estimate | None  # its rate of the favourable label less the reference's, at the same score
    effect: GroupEffect | None  # that it is from


@dataclass(frozen=True)
class ObservedAgainstPredicted:
    """Calibration in the large, of the unfavourable label."""

    observed: Estimate
    predicted: float | None  # None unless the score is a probability
    excess: Estimate | None  # observed less predicted


def observed_against_predicted(
    is_bad: np.ndarray, risk: np.ndarray | None, sampling: Sampling
) -> ObservedAgainstPredicted:
    """`risk` is each row's predicted probability of `is_bad`. The intervals are Wilson's, at the effective size."""
    observed = wilson_estimate(*sampling.counts(is_bad))
    if risk is None:
        return ObservedAgainstPredicted(observed, None, None)
    predicted = float(np.average(risk, weights=sampling.weight))
    excess = Estimate(observed.value - predicted, observed.low - predicted, observed.high - predicted)
    return ObservedAgainstPredicted(observed, predicted, excess)


def only_reference_is_misjudged(
    gap: CalibrationGap, contrast: GroupContrast, label: np.ndarray, risk: np.ndarray | None, sampling: Sampling
) -> bool:
    """Whether `risk` is shown to miss the reference's outcomes in the way that makes the gap, and not the group's."""
    if risk is None or gap.difference is None:
        return False
    is_usable = ~np.isnan(risk) & ~np.isnan(label) & (sampling.weight > 0)
    excesses = []
    for name in (gap.group, gap.reference):
        rows = np.flatnonzero(is_usable & (contrast.groups == name))
        excess = observed_against_predicted(label[rows] == 0, risk[rows], sampling.take(rows)).excess
        assert excess
        excesses.append(excess)
    of_group, of_reference = excesses
    if gap.difference.value > 0:
        return bool(of_reference.low > 0 and of_group.high >= 0)
    return bool(of_reference.high < 0 and of_group.low <= 0)


def calibration_bands(
    contrast: GroupContrast, scores: np.ndarray, label: np.ndarray, sampling: Sampling
) -> list[CalibrationBand]:
    """Each group's share with the favourable label in each tenth of the score, with a Wilson interval."""
    is_usable = ~np.isnan(scores) & ~np.isnan(label)
    if not is_usable.any():
        return []
    levels = np.arange(1, N_BANDS) / N_BANDS
    edges = np.unique(np.quantile(scores[is_usable], levels))
    band_of_row = np.searchsorted(edges, scores)
    bands = []
    for index in np.unique(band_of_row[is_usable]):
        rows = np.flatnonzero(is_usable & (band_of_row == index))
        groups = contrast.groups[rows]
        in_band = sampling.take(rows)
        tally = tally_by_group(groups, label[rows], in_band)
        for code in contrast.compared:
            if not tally.size[code]:
                continue
            weight = in_band.weight * (groups.codes == code)
            band = CalibrationBand(
                group=contrast.names[code],
                band=index + 1,
                n=tally.n[code],
                mean_score=np.average(scores[rows], weights=weight),
                rate=wilson_estimate(tally.hits[code], tally.size[code]),
            )
            bands.append(band)
    return bands


def calibration_gaps(
    contrast: GroupContrast, scores: np.ndarray, label: np.ndarray, sampling: Sampling, seed: int
) -> list[CalibrationGap]:
    """The average marginal effect of the group, in a logistic regression of the label on it and a spline in the score.

    The confidence intervals are at a Bonferroni level. Unless the reference is fixed, it is the group that the score
    flatters most: the one with the fewest favourable labels at the same score.
    """
    gaps = _gaps_from_reference(contrast, scores, label, sampling, seed)
    measured = {gap.group: gap.difference.value for gap in gaps if gap.difference}
    if contrast.is_fixed or not measured:
        return gaps
    lowest = min(measured, key=measured.__getitem__)
    if measured[lowest] < 0:
        contrast = replace(contrast, reference=contrast.names.get_loc(lowest))
        gaps = _gaps_from_reference(contrast, scores, label, sampling, seed)
    return _against_all(gaps, alpha_of_each_gap(len(contrast.compared), is_fixed=False))


def _against_all(gaps: list[CalibrationGap], alpha: float) -> list[CalibrationGap]:
    """The reference may be the lowest by luck, so each interval takes in the gaps from the other groups too."""
    effects = {gap.group: gap.effect for gap in gaps if gap.effect}
    if len(effects) < 2:
        return gaps
    of_reference = reference_error((effect.difference, effect.shared) for effect in effects.values())
    errors = {group: quasi_error(effect.difference, of_reference) for group, effect in effects.items()}
    widened = []
    for gap in gaps:
        if not (gap.effect and gap.difference):
            widened.append(gap)
            continue
        differences = [gap.difference]
        for other in effects.keys() - {gap.group}:
            difference = gap.effect.difference.value - effects[other].difference.value
            error = np.hypot(errors[gap.group], errors[other])
            differences.append(Estimate.wald(difference, error, alpha))
        widened.append(replace(gap, difference=greatest(differences)))
    return widened


def _gaps_from_reference(
    contrast: GroupContrast, scores: np.ndarray, label: np.ndarray, sampling: Sampling, seed: int
) -> list[CalibrationGap]:
    is_usable = ~np.isnan(scores) & ~np.isnan(label)
    is_usable &= np.isin(contrast.codes, contrast.compared)
    is_usable &= sampling.weight > 0
    rows = at_most(np.flatnonzero(is_usable), MAX_ROWS, generator(seed, "calibration"))
    codes = contrast.codes[rows]
    n = np.bincount(codes, minlength=len(contrast.names))
    reference_n = n[contrast.reference]
    has_both_labels = len(np.unique(label[rows])) == 2

    effects: dict[int, GroupEffect] = {}
    if reference_n >= MIN_ROWS and has_both_labels:
        effects = regress(
            outcome=label[rows],
            codes=codes,
            reference=contrast.reference,
            terms=_linear_spline(scores[rows]),
            sampling=sampling.take(rows),
            is_binary=True,
        )
    alpha = alpha_of_each_gap(len(contrast.compared), contrast.is_fixed)
    gaps = []
    for code in contrast.others:
        effect = effects.get(code) if n[code] >= MIN_ROWS else None
        difference = effect.difference.interval(alpha) if effect else None
        gap = CalibrationGap(contrast.names[code], contrast.reference_name, n[code], reference_n, difference, effect)
        gaps.append(gap)
    return gaps


def _linear_spline(scores: np.ndarray) -> np.ndarray:
    """In the normal scores of the ranks, so that the score's own scale does not matter."""
    with ONE_AT_A_TIME:
        from scipy.stats import rankdata

    quantile = (rankdata(scores) - 0.5) / len(scores)
    z = norm.ppf(quantile)
    hinges = np.maximum(z[:, None] - _KNOTS, 0)
    return np.column_stack([z, hinges])
