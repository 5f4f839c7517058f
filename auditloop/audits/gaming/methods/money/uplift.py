"""The uplift: what one excess report was paid beyond what was due."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from auditloop.audits.gaming.methods.intervals import Z
from auditloop.stats.estimate import Estimate
from auditloop.stats.proportions import share

ROUNDING = 1e-6  # of a price; a smaller difference is none


@dataclass(frozen=True)
class Uplift:
    """Of one scope. Arrays are agents by outcomes, and hold NaN where nothing is known."""

    amount: Estimate
    is_cheaper: np.ndarray  # whether the report pays significantly less than what it would replace
    price: np.ndarray  # of a report, where the uplift is a share of that; NaN where it is a flat addition
    volume: np.ndarray  # the factor on the excess cases; above 1 where added lines have raised the expected count too
    level_step: np.ndarray  # down to the next cheaper level, where a false report may stand for any of several

    @classmethod
    def flat(cls, value: np.ndarray, standard_error: np.ndarray | float = 0.0) -> Self:
        """With a normal interval."""
        margin = Z * standard_error
        shape = value.shape
        return cls(
            amount=Estimate(value, value - margin, value + margin),
            is_cheaper=np.zeros(shape, dtype=bool),
            price=np.full(shape, np.nan),
            volume=np.ones(shape),
            level_step=np.full(shape, np.nan),
        )

    def set_outcomes(self, outcomes: np.ndarray | list[int], other: Self) -> None:
        """In place, from one that has only those."""
        for own, given in zip(self._arrays, other._arrays, strict=True):
            own[:, outcomes] = given

    @property
    def _arrays(self) -> list[np.ndarray]:
        return [*self.amount, self.is_cheaper, self.price, self.volume, self.level_step]

    def widened_for_price_level(self, level: np.ndarray) -> Self:
        """For agents that are paid `level` times what peers are, as their uplift may be too."""
        level = np.nan_to_num(level, nan=1.0).clip(min=0)
        level = level[:, None]
        value, low, high = self.amount
        amount = Estimate(
            value=value,
            low=np.minimum(low, low * level),
            high=np.maximum(high, high * level),
        )
        return replace(self, amount=amount)


def row_sums(by_outcome: np.ndarray) -> np.ndarray:
    """By agent, as a column."""
    return by_outcome.sum(axis=1, keepdims=True)


def bounded_share(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """From 0 to 1; 0 where there is no whole."""
    ratio = np.nan_to_num(share(part, whole))
    return ratio.clip(0, 1)
