"""What it would cost to put a model in the champion's place, as shares of the applications.

Both decide the same rows, so each figure is a difference of paired proportions.
"""

from dataclasses import dataclass

import numpy as np

from auditloop.audits.alternatives.methods.influence import linearised_mean
from auditloop.audits.alternatives.methods.paired_comparison import EvaluationSample, ScoredDecisions
from auditloop.stats.estimate import Estimate
from auditloop.stats.proportions import wilson_estimate
from auditloop.stats.sampling import Sampling


@dataclass(frozen=True)
class Price:
    """Of everyone, or of one group."""

    gained: Estimate  # whom it approves, and the champion refuses
    lost: Estimate  # the reverse
    net: Estimate
    extra_bad: Estimate  # approvals with the unfavourable label, less the champion's; among labelled rows


def price_of(sample: EvaluationSample, model: ScoredDecisions, among: np.ndarray) -> Price:
    change = model.approved.astype(float) - sample.champion.approved
    is_labelled = among & ~np.isnan(sample.label)
    is_bad = sample.label == 0
    return Price(
        gained=wilson_estimate(*sample.sampling.counts(change > 0, among)),
        lost=wilson_estimate(*sample.sampling.counts(change < 0, among)),
        net=_paired_difference(change, among, sample.sampling),
        extra_bad=_paired_difference(change * is_bad, is_labelled, sample.sampling),
    )


def added_variance(among: np.ndarray, sampling: Sampling) -> float:
    """That of one more row on which two models disagree each way, so that few such rows give no narrow interval."""
    n = sampling.take(among).n_people
    return 2 / (n + 2) ** 2


def _paired_difference(change: np.ndarray, among: np.ndarray, sampling: Sampling) -> Estimate:
    if not among.any():
        return Estimate(np.nan, np.nan, np.nan)
    mean = linearised_mean(change, among, sampling.weight)
    return mean.wald(sampling, added_variance=added_variance(among, sampling))
