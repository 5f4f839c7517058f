"""Outliers among agents: a funnel plot's control limit, with overdispersion (Spiegelhalter, 2005).

Pooling periods shrinks an agent's sampling error, and leaves tau, the between-agent standard deviation. So an agent
stands out if

    excess > sqrt(margin² + (t tau)²)

where `margin` is the excess less the low end of its confidence interval, and t is Student's quantile at the level of
that interval. tau is estimated from a quantile, so that outliers cannot inflate it.

Arrays have one entry for each series and period.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from auditloop.monitor.methods.confidence_sequence import bounded_exp
from auditloop.stats.distributions import norm, student
from auditloop.stats.random_effects import MAD_EFFICIENCY

MIN_AGENTS = 5  # with fewer, tau cannot be estimated
MIN_COUNT_DOF = 7  # that a count's tau is granted, where there are that many peers
COUNT_QUANTILE = 0.75
MIN_COMMON_ENTRIES = 100  # pairs of an agent and a code, for a tau that the codes have in common
LEAST_RATE = 1e-12  # in place of 0
MAX_RELATIVE_VARIANCE = 0.25  # of a count that says anything of tau: about four are expected


@dataclass(frozen=True)
class Funnels:
    """Which entries are compared with each other.

    Args:
        funnel: A number that such entries share.
        peer_group: Likewise, for a peer group's funnels of all codes in one period.
        alpha: Each entry's level.
    """

    funnel: np.ndarray
    peer_group: np.ndarray
    alpha: np.ndarray

    @cached_property
    def n_peers(self) -> np.ndarray:
        """With the agent itself."""
        by_funnel = pd.Series(self.funnel).groupby(self.funnel)
        return by_funnel.transform("size").to_numpy()

    @property
    def dof(self) -> np.ndarray:
        return np.maximum(self.n_peers - 1, 1)


def additive_margin(funnels: Funnels, excess: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """t tau, where agents differ by a normal term."""
    implied_tau2 = _implied_variance(funnels, excess, variance, quantile=0.5)
    by_funnel = implied_tau2.groupby(funnels.funnel)
    tau2 = by_funnel.transform("quantile", 0.5, interpolation="lower").clip(lower=0).to_numpy()
    t = _t_quantile(funnels.alpha, MAD_EFFICIENCY * funnels.dof)
    return t * np.sqrt(tau2)


def multiplicative_margin(
    funnels: Funnels, excess: np.ndarray, expected: np.ndarray, inverse_size: np.ndarray
) -> np.ndarray:
    """The same for a count, where agents' rates differ by a log-normal factor: expected (exp(t sigma) - 1).

    sigma² = log(1 + tau²), with tau² that of excess / expected. A quarter of the agents may be outliers, as in the
    gaming audit. `inverse_size` is the sum of both sides' 1 / effective sample size.

    Sampling error often hides a code's own tau, and among many codes the agents at the top of those would stand out.
    So the margin is at least that of the tau which the peer group's codes have in common.
    """
    relative_excess = excess / expected
    relative_variance = inverse_size * (1 - expected) / expected
    implied_tau2 = _implied_variance(funnels, relative_excess, relative_variance, COUNT_QUANTILE)
    own_tau2 = implied_tau2.groupby(funnels.funnel).transform("quantile", COUNT_QUANTILE, interpolation="lower")
    least_dof = np.minimum(funnels.dof, MIN_COUNT_DOF)
    dof = np.maximum(MAD_EFFICIENCY * funnels.dof, least_dof)
    own_margin = _t_quantile(funnels.alpha, dof) * _log_sd(own_tau2)

    informative_tau2 = implied_tau2.where(relative_variance <= MAX_RELATIVE_VARIANCE)
    common_tau2 = informative_tau2.groupby(funnels.peer_group).transform(_upper_bound_of_quantile)
    common_margin = norm.isf(funnels.alpha) * _log_sd(common_tau2)
    factor = bounded_exp(np.fmax(own_margin, common_margin))
    return np.minimum(expected * (factor - 1), 1)


def _log_sd(tau2: pd.Series) -> np.ndarray:
    log_variance = np.log1p(tau2.clip(lower=0))
    return np.sqrt(log_variance.to_numpy())


def _upper_bound_of_quantile(implied_tau2: pd.Series) -> float:
    """One-sided at 90%, from the order statistics. It is NaN with too few of them."""
    n = implied_tau2.count()
    if n < MIN_COMMON_ENTRIES:
        return np.nan
    standard_error = np.sqrt(COUNT_QUANTILE * (1 - COUNT_QUANTILE) / n)
    return implied_tau2.quantile(COUNT_QUANTILE + norm.isf(0.1) * standard_error)


def control_limit(sampling_margin: np.ndarray, between_agent_margin: np.ndarray) -> np.ndarray:
    """What the low end of an agent's confidence interval must pass."""
    return np.hypot(sampling_margin, between_agent_margin) - sampling_margin


def log_control_limit(
    expected: np.ndarray, excess: np.ndarray, low: np.ndarray, between_agent_margin: np.ndarray
) -> np.ndarray:
    """The same for a count. Its two errors multiply, so they are combined on the logarithm of observed / expected."""
    observed = np.maximum(expected + excess, LEAST_RATE)
    observed_low = np.clip(expected + low, LEAST_RATE, observed)
    log_limit = control_limit(np.log(observed / observed_low), np.log1p(between_agent_margin / expected))
    return expected * np.expm1(log_limit)


def excess_at_double_odds(rate: np.ndarray) -> np.ndarray:
    """The excess at which an agent's odds are twice those of `rate`."""
    doubled = 2 * rate / (1 + rate)
    return doubled - rate


def _implied_variance(funnels: Funnels, figure: np.ndarray, variance: np.ndarray, quantile: float) -> pd.Series:
    """The tau² at which |figure - median| / sqrt(variance + tau²) is at this quantile of the normal's.

    The same quantile of these is the estimate of tau².
    """
    figures = pd.Series(figure)
    median = figures.groupby(funnels.funnel).transform("median")
    z = norm.ppf((1 + quantile) / 2)
    return ((figures - median) / z) ** 2 - variance


def _t_quantile(alpha: np.ndarray, dof: np.ndarray) -> np.ndarray:
    """It is slow, and most entries ask for the same."""
    codes, distinct = pd.MultiIndex.from_arrays([alpha, dof]).factorize()
    quantiles = student.isf(
        distinct.get_level_values(0),
        distinct.get_level_values(1),
    )
    return quantiles[codes]
