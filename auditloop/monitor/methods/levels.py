"""What one series may spend on errors."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Levels:
    """Significance levels, each over all periods at once. Arrays are by period.

    Args:
        interval: Of its confidence sequence, for both ends together.
        change: Of its test for a change point.
        side: Whether its limit is a `min` or a `max`.
    """

    interval: np.ndarray
    change: np.ndarray
    side: str
