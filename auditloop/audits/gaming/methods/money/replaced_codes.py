"""What an excess of some codes replaced, by Bayesian model averaging over where the agent's deficit lies.

Codes are shares of an agent's lines, so an excess of some is a deficit of others. There are three models of that
deficit: it is all in one code, or in every code in proportion, or in any mixture of codes.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from auditloop.audits.gaming.inputs.cases import TINY
from auditloop.audits.gaming.methods.money.uplift import ROUNDING
from auditloop.stats.estimate import ALPHA
from auditloop.stats.proportions import share


@dataclass(frozen=True)
class LineCounts:
    """Agents by codes, since each agent's earliest onset. All are 0 for an agent that was not tested."""

    observed: np.ndarray
    expected: np.ndarray
    variance: np.ndarray  # of the observed count, in an agent like its peers

    @property
    def excess(self) -> np.ndarray:
        return self.observed - self.expected

    def take(self, cells: tuple) -> "LineCounts":
        return LineCounts(
            observed=self.observed[cells],
            expected=self.expected[cells],
            variance=self.variance[cells],
        )


@dataclass(frozen=True)
class ReplacedLines:
    """Agents by codes."""

    price: np.ndarray  # the posterior mean of what the replaced lines would have been paid
    variance: np.ndarray
    may_be_added: np.ndarray  # whether the deficit may be in proportion, as lines that replace nothing leave it
    level_step: np.ndarray  # down to the next cheaper code that a flagged one may stand for


class _PricePosterior(NamedTuple):
    mean: np.ndarray
    variance: np.ndarray


class _ModelAverage(NamedTuple):
    """Of one agent."""

    price: float
    variance: float
    p_in_proportion: float
    p_mixture: float


def replaced_lines(
    counts: LineCounts,
    price: np.ndarray,
    is_flagged: np.ndarray,
    is_source: np.ndarray,
) -> ReplacedLines:
    """`is_source` says which codes could have been replaced. An agent with no flag gets the mixture model alone."""
    mean, variance = _under_mixture(counts, price, is_flagged, is_source)
    may_be_added = np.zeros(price.shape, dtype=bool)
    level_step = np.full(price.shape, np.nan)
    has_both = is_flagged.any(axis=1) & is_source.any(axis=1)
    for agent in np.flatnonzero(has_both):
        flagged = np.flatnonzero(is_flagged[agent])
        sources = agent, is_source[agent]
        first_flag = agent, flagged[0]
        average = _model_average(
            counts=counts.take(sources),
            price=price[sources],
            under_mixture=_PricePosterior(mean[first_flag], variance[first_flag]),
        )
        flags = agent, flagged
        mean[flags] = average.price
        variance[flags] = average.variance
        may_be_added[flags] = average.p_in_proportion > ALPHA / 2
        is_level = is_flagged[agent]
        # Raising every level by one can leave much the same deficit as raising any level to the top.
        if average.p_mixture + average.p_in_proportion > 0.5:
            is_level = is_level | is_source[agent]
        levels = price[agent, is_level]
        level_step[flags] = [_step_down(of_code, levels) for of_code in price[flags]]
    return ReplacedLines(mean, variance, may_be_added, level_step)


def _step_down(price: float, levels: np.ndarray) -> float:
    cheaper = levels[levels < price]
    if not len(cheaper):
        return np.nan
    return price - cheaper.max()


def _under_mixture(
    counts: LineCounts,
    price: np.ndarray,
    is_flagged: np.ndarray,
    is_source: np.ndarray,
) -> _PricePosterior:
    """For each code together with the agent's flagged ones: the posterior of a normal model.

    The prior is the price of one of its other lines at random. The evidence is the value of the lines that it lacks.
    """

    def over_others(by_code: np.ndarray) -> np.ndarray:
        counted = np.where(is_source, by_code, 0)
        return counted.sum(axis=1, keepdims=True) - counted

    flagged_excess = (counts.excess * is_flagged).sum(axis=1, keepdims=True)
    excess = flagged_excess + counts.excess * ~is_flagged
    n_lines = over_others(counts.expected)
    total_price = over_others(counts.expected * price)
    total_squared_price = over_others(counts.expected * price**2)
    prior_mean = share(total_price, n_lines)
    prior_variance = share(total_squared_price, n_lines) - prior_mean**2
    prior_variance = prior_variance.clip(min=0)

    # Σ deficit * (price - prior mean), whose mean is excess * (replaced price - prior mean).
    deficit = -counts.excess
    evidence = over_others(deficit * price)
    evidence -= prior_mean * over_others(deficit)
    evidence_variance = over_others(counts.variance * price**2)
    evidence_variance -= 2 * prior_mean * over_others(counts.variance * price)
    evidence_variance += prior_mean**2 * over_others(counts.variance)
    evidence_variance = evidence_variance.clip(min=0)
    marginal_variance = prior_variance * excess**2 + evidence_variance
    marginal_variance += (ROUNDING * prior_mean) ** 2
    gain = prior_variance / marginal_variance.clip(min=TINY)
    mean = prior_mean + gain * excess * evidence
    return _PricePosterior(
        mean=mean.clip(min=0),
        variance=gain * evidence_variance,
    )


def _model_average(counts: LineCounts, price: np.ndarray, under_mixture: _PricePosterior) -> _ModelAverage:
    """Over one agent's source codes. The three models are equally likely beforehand."""
    deficit = -counts.excess
    variance = counts.variance
    mix = counts.expected / counts.expected.sum()
    total = deficit.sum()
    gain_from_one_code = (total * deficit - total**2 / 2) / variance
    one_code = _log_likelihood(deficit, variance) + gain_from_one_code + np.log(mix)
    off_proportion = deficit - total * mix
    in_proportion = _log_likelihood(off_proportion, variance)
    mixture_variance = variance + total**2 * mix / 2
    mixture = _log_likelihood(off_proportion, mixture_variance)
    posterior = softmax([*one_code, in_proportion, mixture])
    *_, p_in_proportion, p_mixture = posterior

    means = np.array([*price, mix @ price, under_mixture.mean])
    mean = posterior @ means
    between_models = posterior @ (means - mean) ** 2
    within_mixture = p_mixture * under_mixture.variance
    return _ModelAverage(
        price=mean,
        variance=between_models + within_mixture,
        p_in_proportion=p_in_proportion,
        p_mixture=p_mixture,
    )


def _log_likelihood(residuals: np.ndarray, variance: np.ndarray) -> float:
    """Of independent normal residuals, given that they sum to 0."""
    chi2 = (residuals**2 / variance).sum()
    log_determinant = np.log(variance).sum() - np.log(variance.sum())
    return -(chi2 + log_determinant) / 2
