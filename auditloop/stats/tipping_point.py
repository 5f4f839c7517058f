"""A tipping-point analysis for rows of unknown group: would a verdict stand if they were all of one group?

Rows whose rate is like that of the known rows are taken to be missing at random, and change nothing. Where it differs
significantly, they are assigned to one side of a comparison, up to as many as it has already: no group is taken to have
lost more than half of its rows. Unlike Manski's bounds, that never splits them by their outcome, so it can move a
group's rate at most halfway to their own.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from auditloop.stats.estimate import ALPHA, Estimate, Numbers
from auditloop.stats.proportions import newcombe_interval, share


@dataclass(frozen=True)
class Proportion:
    """Of some rows. `weight` is their number or their total weight, and `size` their effective sample size."""

    value: Numbers
    weight: Numbers
    size: Numbers

    @property
    def count(self) -> Numbers:
        return self.value * self.size


def combined(parts: Sequence[Proportion]) -> Proportion:
    """The proportion of all their rows, as strata. A part with no rows adds nothing."""
    weight = sum(part.weight for part in parts)
    outcome = sum(part.weight * part.value for part in parts)
    weight_squares = sum(np.nan_to_num(share(part.weight**2, part.size)) for part in parts)
    return Proportion(
        value=np.nan_to_num(share(outcome, weight)),
        weight=weight,
        size=np.nan_to_num(share(weight**2, weight_squares)),
    )


def with_unknown(group: Proportion, unknown: Proportion) -> Proportion:
    """The group, with as many of the unknown rows as it could have lost."""
    weight = np.minimum(unknown.weight, group.weight)
    fraction = np.nan_to_num(share(weight, unknown.weight))
    taken = Proportion(unknown.value, weight, fraction * unknown.size)
    return combined([group, taken])


def sets_to_assign(unknown: Sequence[Proportion]) -> list[Proportion]:
    """Each kind of unknown row, such as empty or "not provided", and all together. One kind may dilute another."""
    if len(unknown) < 2:
        return list(unknown)
    return [*unknown, combined(unknown)]


def direction_of_difference(unknown: Proportion, known: Proportion, n_sets: int) -> np.ndarray:
    """1 if the unknown rows' rate is significantly higher, -1 if it is lower, and 0 if neither."""
    low, high = newcombe_interval(unknown.count, unknown.size, known.count, known.size, ALPHA / n_sets)
    return np.select([low > 0, high < 0], [1, -1], 0)


def tips(observed: Estimate, assigned: Estimate, bound: Numbers, side: str) -> np.ndarray:
    """Whether the assignment takes the estimate past a `min` or `max` bound, or an interval that was within it."""
    if side == "min":
        return tips(_negated(observed), _negated(assigned), -bound, "max")
    estimate_tips = (observed.value <= bound) & (assigned.value > bound)
    interval_tips = (observed.high <= bound) & (assigned.high > bound)
    is_worse = assigned.value > observed.value
    return np.asarray(estimate_tips | (interval_tips & is_worse))


def _negated(estimate: Estimate) -> Estimate:
    return Estimate(-estimate.value, -estimate.high, -estimate.low)
