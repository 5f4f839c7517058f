"""Each agent's observed and expected scores, and their moments. Those of several partitions add up."""

from collections.abc import Callable
from dataclasses import dataclass, fields

import numpy as np
import pandas as pd

from auditloop.audits.gaming.inputs import columns
from auditloop.audits.gaming.inputs.level_cases import LevelCases
from auditloop.audits.gaming.methods.levels.censoring import largest_errors
from auditloop.audits.gaming.methods.levels.expectation import ExpectedMix, LevelExpectation, cross_products
from auditloop.stats.proportions import share


@dataclass(frozen=True)
class ScoreTotals:
    """Weighted sums over cases. The first axis is the agent's."""

    n: np.ndarray  # unweighted, and without the hidden cases
    weight: np.ndarray
    observed: np.ndarray
    expected: np.ndarray
    variance: np.ndarray  # of observed less expected, were cases independent
    third_moment: np.ndarray
    slope: np.ndarray  # of the expected score in the shift: the covariance of score and level
    level_variance: np.ndarray
    excess_levels: np.ndarray  # the observed less the expected level
    steps_up: np.ndarray  # the expected gain from raising each case by one level
    steps_down: np.ndarray  # the loss from lowering each by one
    overstated: np.ndarray  # the most by which the suppressed counts could make the excess too high
    understated: np.ndarray

    def map(self, change: Callable[[np.ndarray], np.ndarray]) -> "ScoreTotals":
        return ScoreTotals(*(change(getattr(self, field.name)) for field in fields(self)))

    def relative(self, total: np.ndarray) -> np.ndarray:
        """As a share of the expected score."""
        return share(total, self.expected)

    @property
    def excess(self) -> np.ndarray:
        return self.relative(self.observed - self.expected)

    @property
    def levels_per_case(self) -> np.ndarray:
        """The share of the cases that the excess amounts to, each raised by one level."""
        return share(self.excess_levels, self.weight)

    @property
    def raised_share(self) -> np.ndarray:
        """The same among the cases above their family's lowest level, by money."""
        return share(self.observed - self.expected, self.steps_down).clip(max=1)


@dataclass(frozen=True)
class LevelSums:
    by_step: ScoreTotals
    latest: ScoreTotals  # of the last period
    # The rest are by agent.
    n_cases: np.ndarray  # with those that cannot be compared
    patients: np.ndarray
    covariance: np.ndarray  # the sum over pairs of one patient's cases, were their correlation 1
    paid: np.ndarray
    refunded: np.ndarray  # negative

    @property
    def overall(self) -> ScoreTotals:
        return self.by_step.map(lambda totals: totals.sum(axis=1))

    def since(self, onset_step: np.ndarray) -> ScoreTotals:
        """`onset_step` is by agent. With no onset, all of its rows count, the undated ones too."""
        steps = np.arange(self.by_step.n.shape[1])
        is_since = (steps >= onset_step[:, None]) & (steps < steps[-1])
        is_since |= np.isnan(onset_step)[:, None]
        return self.by_step.map(lambda totals: (totals * is_since).sum(axis=1))


def sum_levels(expectation: LevelExpectation, encoded: pd.DataFrame) -> LevelSums:
    encoder = expectation.encoder
    n_agents = encoder.n_agents
    all_cases = expectation.cases_in(encoded)
    cases = expectation.compared(all_cases)
    is_refund = encoded[columns.IS_REFUND] & (encoded[columns.AGENT] >= 0)
    refunds = LevelCases.of(encoder, expectation.basis, encoded, is_refund.to_numpy())
    mix = expectation.mix(cases)
    counts = mix.counts
    terms = score_terms(expectation, mix)

    shape = n_agents, encoder.timeline.n_steps
    index = np.ravel_multi_index((counts.agent, counts.step), shape)
    last_period = len(encoder.timeline.periods) - 1
    is_latest = (counts.period == last_period) | (last_period <= 0)
    cluster = counts.patient
    _, first_of_cluster = np.unique(cluster, return_index=True)
    return LevelSums(
        by_step=terms.map(lambda term: np.bincount(index, term, np.prod(shape)).reshape(shape)),
        latest=terms.map(lambda term: np.bincount(counts.agent, term * is_latest, n_agents)),
        n_cases=np.bincount(all_cases.agent, np.nan_to_num(all_cases.count), n_agents),
        patients=np.bincount(counts.agent[first_of_cluster], minlength=n_agents),
        covariance=np.bincount(counts.agent, cross_products(cluster, np.sqrt(terms.variance)), n_agents),
        paid=_paid(all_cases),
        refunded=_paid(refunds),
    )


def _paid(cases: LevelCases) -> np.ndarray:
    amounts = np.nan_to_num(cases.paid * cases.weight * cases.count)
    return np.bincount(cases.agent, amounts, cases.encoder.n_agents)


def score_terms(expectation: LevelExpectation, mix: ExpectedMix) -> ScoreTotals:
    """By stratum. The variance allows for the error of a mix that is fitted on the family's other cases."""
    counts = mix.counts
    prices = expectation.prices
    w = counts.weight
    n = mix.n
    levels = np.arange(mix.p.shape[1])
    mean = mix.mean(mix.scores)
    deviation = mix.scores - mean[:, None]
    overstated, understated = largest_errors(counts, mix.cases, deviation)
    others_share = 1 - expectation.volumes.own_share(counts)
    return ScoreTotals(
        n=counts.known.sum(axis=1),
        weight=w * n,
        observed=w * mix.total(mix.scores),
        expected=w * n * mean,
        variance=w**2 * n * mix.mean(deviation**2) / others_share,
        third_moment=w**3 * n * mix.mean(deviation**3),
        slope=w * n * mix.mean(deviation * levels),
        level_variance=w * n * (mix.mean(levels**2) - mix.mean(levels) ** 2),
        excess_levels=w * (mix.total(levels) - n * mix.mean(levels)),
        steps_up=w * n * mix.mean(prices.steps_up[counts.family]),
        steps_down=w * mix.total(prices.steps_down[counts.family]),
        overstated=overstated,
        understated=understated,
    )
