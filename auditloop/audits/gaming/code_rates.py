"""Every code's rates at once: the same AIPW as for one outcome, with the linear model, from sparse sums."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from auditloop.audits.gaming.doubly_robust import Rates
from auditloop.audits.gaming.expectation import Expectation
from auditloop.audits.gaming.study import Study
from auditloop.audits.gaming.tallies import Tallies, adder
from auditloop.core.stats import share, wilson


def sizes(tallies: Tallies) -> np.ndarray:
    """How many plain, independent lines each agent's are worth for each code."""
    return share(tallies.total, np.maximum(*tallies.clumping(np.ones(tallies.sums.shape, dtype=bool))))


def rates_by_code(study: Study, reports: sparse.csc_array, expectation: Expectation) -> Iterator[Rates]:
    cases, ranked, weights = study.cases, np.flatnonzero(study.ranked), study.weights
    tallies = Tallies.of(cases, reports, weights)
    own, common = np.zeros((cases.n_agents, len(expectation.centre))), np.zeros(len(expectation.centre))
    for block, features in expectation.features.blocks(cases.rows, np.arange(len(cases))):
        own += adder(cases.agent[block], cases.n_agents, weights[block]) @ features
        common += study.target[block] @ features / study.target.sum()
    own /= tallies.total.clip(min=1e-300)
    correction = expectation.shift(np.broadcast_to(common, own.shape)) - expectation.shift(own)
    adjusted, size = (tallies.rate + correction).clip(0, 1)[ranked], sizes(tallies)[ranked]
    low, high = wilson(adjusted * size, size)
    typical = np.average(adjusted, axis=0, weights=size).clip(1e-9, 1 - 1e-9)
    variance = np.maximum(adjusted * (1 - adjusted), typical * (1 - typical)) / size
    by_agent = study.effective_n[ranked], cases.patients[ranked]
    for rate, noise, least, most in zip(adjusted.T, variance.T, low.T, high.T, strict=True):
        expected = np.full(len(ranked), np.median(rate))
        yield Rates(ranked, rate, noise, noise, least, most, expected, *by_agent, rate, noise)
