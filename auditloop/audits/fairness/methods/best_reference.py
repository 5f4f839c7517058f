"""Gaps from the group that fares best by the figure itself, where the user names no reference.

A gap between two groups is then always about the worse off, whichever has the higher selection rate in a period.
"""

from collections.abc import Sequence

from auditloop.stats.estimate import ALPHA, Estimate


def alpha_of_each_gap(n_groups: int, is_fixed: bool) -> float:
    """Bonferroni. Where the data picks the reference, any pair could have been compared."""
    if is_fixed:
        return ALPHA / (n_groups - 1)
    n_pairs = n_groups * (n_groups - 1) // 2
    return ALPHA / n_pairs


def greatest(gaps: Sequence[Estimate]) -> Estimate:
    """The gap from the best group, whichever that truly is: each end is the greatest of a group's gaps from all."""
    return Estimate(*map(max, zip(*gaps, strict=True)))


def least(gaps: Sequence[Estimate]) -> Estimate:
    """The same, for a figure of which more is better."""
    return Estimate(*map(min, zip(*gaps, strict=True)))
