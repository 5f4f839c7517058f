"""Calibration within groups: does the same score mean the same risk? (Chouldechova, 2017)"""

from dataclasses import dataclass

import numpy as np

from auditloop.audits.fairness.methods.contrast import GroupContrast, tally_by_group
from auditloop.audits.fairness.methods.regression import GroupEffect, regress
from auditloop.imports import ONE_AT_A_TIME
from auditloop.stats.distributions import norm
from auditloop.stats.estimate import ALPHA, Estimate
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

    The confidence intervals are at a Bonferroni level.
    """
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
    alpha = ALPHA / len(contrast.others)
    gaps = []
    for code in contrast.others:
        effect = effects.get(code) if n[code] >= MIN_ROWS else None
        difference = effect.difference.interval(alpha) if effect else None
        gaps.append(CalibrationGap(contrast.names[code], n[code], reference_n, difference, effect))
    return gaps


def _linear_spline(scores: np.ndarray) -> np.ndarray:
    """In the normal scores of the ranks, so that the score's own scale does not matter."""
    with ONE_AT_A_TIME:
        from scipy.stats import rankdata

    quantile = (rankdata(scores) - 0.5) / len(scores)
    z = norm.ppf(quantile)
    hinges = np.maximum(z[:, None] - _KNOTS, 0)
    return np.column_stack([z, hinges])
