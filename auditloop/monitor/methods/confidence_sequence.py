"""A confidence sequence: intervals that cover the true figure in all periods at once.

They are the repeated confidence intervals of Jennison and Turnbull (1989). Each side of a comparison gets its usual
interval at the critical value of `alpha_spending`, and MOVER combines the two.

The end that can show a harm has 75% of the level, and the other end 15%. So, as far as the normal approximation holds,
a steady figure is ever outside its interval with probability under alpha, however long it is watched. In any one
period, the critical value is above that of a single interval at the same level.

The last 10% is for pools that start at a false change point. The data chose their start, which favours an extreme
figure. So a pool since a change has a lower level, the more so the likelier a false change is. That allowance is
measured by simulation, and not proved.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from auditloop.monitor.methods.alpha_spending import critical_value
from auditloop.monitor.methods.levels import Levels
from auditloop.monitor.methods.pooling import FigureScale, Panel, PooledMean, RunningTotals
from auditloop.stats.distributions import beta, norm
from auditloop.stats.estimate import Estimate
from auditloop.stats.mover import mover_difference_interval, mover_ratio_interval
from auditloop.stats.proportions import share, wilson_estimate

# Shares of the level.
HARM_SHARE = 0.75  # for the end that can show a harm
HARMLESS_SHARE = 0.15
SHARE_AFTER_CHANGE = 0.15  # the most for either end, if change points have the level of intervals
MAX_POISSON_RATE = 0.2  # under which a count is taken as Poisson, and not binomial
MAX_EXPONENT = 50


@dataclass(frozen=True)
class SequenceEnds:
    """By series and period."""

    low: np.ndarray
    high: np.ndarray


def confidence_sequence(totals: RunningTotals, start: np.ndarray, levels: Levels) -> SequenceEnds:
    """For the stretch from `start` to each period. Each end takes both sides' possible bias in its own direction."""
    z_low, z_high = _critical_values(totals, start, levels)
    panel = totals.panel
    pooled = totals.pool(start, totals.ends)
    interval = partial(_side_interval, panel=panel)
    mover = mover_ratio_interval if panel.is_ratio else mover_difference_interval
    low, _ = mover(
        interval(pooled.focal, z=z_low, bias_sign=-1),
        interval(pooled.reference, z=z_low, bias_sign=1),
    )
    _, high = mover(
        interval(pooled.focal, z=z_high, bias_sign=1),
        interval(pooled.reference, z=z_high, bias_sign=-1),
    )
    return SequenceEnds(low, high)


def _critical_values(totals: RunningTotals, start: np.ndarray, levels: Levels) -> tuple[np.ndarray, np.ndarray]:
    """Of the low end and the high end. A period that adds nothing is no new look."""
    look = totals.n_periods(start, totals.ends).clip(min=1)
    equivalent_look = share(totals.weight(start, totals.ends), totals.latest_weight)
    equivalent_look = np.nan_to_num(equivalent_look, nan=1)
    after_change = SHARE_AFTER_CHANGE * levels.interval / levels.change
    most = np.where(start > 0, after_change, 1)
    z_harm = critical_value(look, equivalent_look, np.minimum(HARM_SHARE, most) * levels.interval)
    z_harmless = critical_value(look, equivalent_look, np.minimum(HARMLESS_SHARE, most) * levels.interval)
    if levels.side == "max":
        return z_harm, z_harmless
    return z_harmless, z_harm


def byar_interval(count: np.ndarray, size: np.ndarray, z: np.ndarray) -> Estimate:
    """For the rate count / size: Byar's approximation to Garwood's (1936) exact interval (Breslow and Day, 1987).

    At counts of a few, the low end of Wilson's interval is far too high.
    """
    positive_count = count.clip(min=1e-9)
    low = _gamma_quantile(positive_count, -z)
    high = _gamma_quantile(count + 1, z)
    return Estimate(
        value=count / size,
        low=low / size,
        high=np.minimum(high / size, 1),
    )


def _gamma_quantile(x: np.ndarray, z: np.ndarray) -> np.ndarray:
    """Of the gamma distribution with shape x, by Wilson and Hilferty (1931): x (1 - 1 / (9 x) + z / (3 sqrt(x)))³."""
    mean = 1 - 1 / (9 * x)
    precision = 3 * np.sqrt(x)
    cube_root = mean + z / precision
    cube_root = cube_root.clip(min=0)
    return x * cube_root**3


def _side_interval(side: PooledMean, panel: Panel, z: np.ndarray, bias_sign: int) -> Estimate:
    bias = bias_sign * side.max_bias
    side = replace(side, value=side.value + bias)
    if panel.scale != "mean":
        return _proportion_interval(side, z, panel.scale)
    if panel.is_ratio:
        return _log_interval(side, z)
    return _wald_interval(side, z)


def _wald_interval(side: PooledMean, z: np.ndarray) -> Estimate:
    mean = side.value
    margin = z * side.standard_error
    return Estimate(
        value=mean,
        low=mean - margin,
        high=mean + margin,
    )


def _log_interval(side: PooledMean, z: np.ndarray) -> Estimate:
    """For a mean in a ratio, which is positive and skewed: the delta method on its logarithm."""
    mean = side.value
    margin = z * side.standard_error
    log_margin = share(margin, mean)
    factor = bounded_exp(log_margin)
    return Estimate(
        value=mean,
        low=mean / factor,
        high=mean * factor,
    )


def bounded_exp(exponent: np.ndarray) -> np.ndarray:
    """It does not overflow."""
    exponent = np.minimum(exponent, MAX_EXPONENT)
    return np.exp(exponent)


def _proportion_interval(side: PooledMean, z: np.ndarray, scale: FigureScale) -> Estimate:
    """Jeffreys's interval; for a count, Wilson's, or Byar's if it is rare. A side with no sampling error is a point."""
    p = side.value
    effective_n = share(1, side.variance)
    count = p.clip(0, 1) * effective_n
    alpha = 2 * norm.sf(z)
    if scale == "count":
        estimate = _either(
            p < MAX_POISSON_RATE,
            byar_interval(count, effective_n, z),
            wilson_estimate(count, effective_n, alpha),
        )
    else:
        estimate = _jeffreys_interval(count, effective_n, alpha)
    is_random = side.variance > 0
    point = Estimate(p, p, p)
    return _either(is_random, estimate, point)


def _jeffreys_interval(count: np.ndarray, size: np.ndarray, alpha: np.ndarray) -> Estimate:
    """Quantiles of Beta(count + 1/2, size - count + 1/2). Unlike Wilson's, each of its ends has the nominal tail.

    See Cai (2005), "One-sided confidence intervals in discrete distributions".
    """
    p = count / size
    a = count + 0.5
    b = size - count + 0.5
    low = beta.ppf(alpha / 2, a, b)
    high = beta.isf(alpha / 2, a, b)
    return Estimate(p, np.minimum(low, p), np.maximum(high, p))


def _either(condition: np.ndarray, if_true: Estimate, if_false: Estimate) -> Estimate:
    value, low, high = np.where(condition, if_true, if_false)
    return Estimate(value, low, high)
