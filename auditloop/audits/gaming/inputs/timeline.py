"""The periods of a run, binned into the steps on which onsets are dated."""

import math
from dataclasses import dataclass

import numpy as np

MAX_STEPS = 60  # further periods are joined to their neighbours


@dataclass(frozen=True)
class Timeline:
    """A step is a period or, where there are many, a few in a row. Rows with no time are a step after the last."""

    periods: list[str]

    @property
    def width(self) -> int:
        """The periods in a step."""
        width = math.ceil(len(self.periods) / MAX_STEPS)
        return max(1, width)

    @property
    def steps(self) -> list[str]:
        """The period that each dated step begins with."""
        return self.periods[:: self.width]

    @property
    def n_steps(self) -> int:
        """With that of the rows that have no time."""
        return len(self.steps) + 1

    def step_of(self, period: np.ndarray) -> np.ndarray:
        undated = len(self.steps)
        step = period // self.width
        return np.where(period < 0, undated, step)

    def is_since(self, period: np.ndarray, onset_step: np.ndarray | float) -> np.ndarray:
        """With no onset, every row is."""
        is_dated = period >= 0
        is_later = period // self.width >= onset_step
        return np.isnan(onset_step) | (is_dated & is_later)
