"""How many cases it takes for the overpayment's lower bound to lie within a share of its estimate.

The bound of `lower_bound` is worked out for each size in turn, at the means and variances that are expected.
"""

import numpy as np

from auditloop.audits.gaming.methods.money.lower_bound import StratifiedSample
from auditloop.audits.gaming.methods.money.strata import Allocation, Strata

MAX_CASES = 300
_BLOCK = 300  # sizes that are tried one by one; past them, each is 1% more than the last
_GROWTH = 1.01


def expected_sample(strata: Strata, worth: np.ndarray, false_share: float, n: int) -> StratifiedSample:
    """Of `n` cases, if each is overpaid by its `worth` with the probability `false_share`."""
    size = strata.size
    ceiling = strata.sums(worth)
    mean = false_share * ceiling / size
    mean_square = false_share * strata.sums(worth**2) / size
    variance = (mean_square - mean**2).clip(min=0) * size / np.maximum(size - 1, 1)
    (n_drawn,) = strata.allocation.of_sizes(np.array([n]))
    return StratifiedSample(size, n_drawn, mean, variance, ceiling)


def required_size(sample: StratifiedSample, allocation: Allocation, precision: float, most: int) -> int:
    """The least size, from the sample's own to `most`, that has this precision if further cases are like its own."""
    least = int(sample.n.sum())
    most = min(most, int(sample.size.sum()))
    sizes = _sizes_to_try(least, most)
    larger = sample.with_draws(allocation.of_sizes(sizes))
    is_enough = larger.precision() <= precision
    if not is_enough.any():
        return most
    return int(sizes[is_enough.argmax()])


def _sizes_to_try(least: int, most: int) -> np.ndarray:
    block_end = min(least + _BLOCK, most)
    n_steps = int(np.log(most / block_end) / np.log(_GROWTH)) + 2
    beyond = np.geomspace(block_end, most, n_steps).round().astype(int)
    return np.union1d(np.arange(least, block_end), beyond)
