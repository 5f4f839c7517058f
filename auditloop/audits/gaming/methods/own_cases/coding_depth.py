"""Coding depth: an agent that lists more codes a claim than its peers has more of nearly every code.

That says nothing of any one code, so its expected rates are raised by its depth d. A code that its peers have on a
share p of claims is then expected on 1 - (1 - p) ** d of its own. The depth is the ratio of observed to expected
cumulative hazards, -log(1 - p), over the codes that do not stand out from the agent's others. So a few codes that it
games do not raise it.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.stats import median_abs_deviation

from auditloop.audits.gaming.methods.own_cases.observed_expected import ObservedExpected
from auditloop.stats.proportions import share

MIN_CODES = 8  # with fewer, a habit cannot be told from an excess of some
MAX_SHARE_OF_ONE_CODE = 0.1  # of the weight in the median
OUTLYING_Z = 3.0  # of a code among the agent's others, and of an agent's depth among its peers'
MIN_DEPTH = 1.1
UNEVENNESS = 0.5  # the coefficient of variation of the further listings between codes, since some codes take most
MAX_RATE = 0.99


@dataclass(frozen=True)
class CodingDepth:
    """Of the agents that list clearly more codes a claim than their peers."""

    agents: np.ndarray  # as the scope numbers them
    depth: np.ndarray


def allow_for_depth(test: ObservedExpected) -> tuple[ObservedExpected, CodingDepth | None]:
    """One that lists fewer codes keeps its expected rates, since the codes that pay are the last to be left off."""
    null = test.null
    if null.expected.shape[1] < MIN_CODES:
        return test, None
    depth, standard_error = _depths(test)
    between_agents = median_abs_deviation(depth, scale="normal")
    median = np.median(depth)
    threshold = median + OUTLYING_Z * np.maximum(between_agents, standard_error)
    is_deep = depth > np.maximum(threshold, MIN_DEPTH * max(1, median))
    if not is_deep.any():
        return test, None

    applied = np.where(is_deep, depth, 1)[:, None]
    expected = 1 - (1 - null.expected) ** applied
    factor = share(expected, null.expected)
    further_share = 1 - 1 / factor
    depth_cv2 = (standard_error * is_deep)[:, None] ** 2 / applied**2
    model_cv2 = null.model_cv2 + depth_cv2 + (UNEVENNESS * further_share) ** 2
    null = replace(null, expected=expected, model_cv2=model_cv2)
    deep = CodingDepth(test.agents[is_deep], depth[is_deep])
    return replace(test, null=null, depth_factor=factor), deep


def _depths(test: ObservedExpected) -> tuple[np.ndarray, np.ndarray]:
    """By tested agent, with the standard errors."""
    null = test.null
    expected = _hazard(null.expected)
    observed = _hazard(test.rate)
    ratio = observed / expected
    # Of a ratio of 1, by the delta method.
    slope = 1 / (1 - null.expected.clip(max=MAX_RATE))
    variance = (slope * null.standard_error(null.expected) / expected) ** 2
    weight = 1 / variance

    start = _weighted_median(ratio, null.expected).clip(min=1)[:, None]
    between_codes = (UNEVENNESS * (start - 1)) ** 2
    z = (ratio - start) / np.sqrt(variance * start + between_codes)
    weight = weight * (z < OUTLYING_Z)
    total_weight = weight.sum(axis=1)
    depth = (weight * ratio).sum(axis=1) / total_weight
    return depth, np.sqrt(depth.clip(min=1) / total_weight)


def _hazard(rate: np.ndarray) -> np.ndarray:
    return -np.log1p(-rate.clip(max=MAX_RATE))


def _weighted_median(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Of each row. No code has more than MAX_SHARE_OF_ONE_CODE of the weights as they are given."""
    most = MAX_SHARE_OF_ONE_CODE * weights.sum(axis=1, keepdims=True)
    weights = np.minimum(weights, most)
    order = np.argsort(values, axis=1)
    cumulative = np.take_along_axis(weights, order, axis=1).cumsum(axis=1)
    middle = np.argmax(cumulative >= cumulative[:, -1:] / 2, axis=1)
    rows = np.arange(len(values))
    return values[rows, order[rows, middle]]
