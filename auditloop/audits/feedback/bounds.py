"""What a log can say about FPR and TPR when blocked rows have no label. No label is ever imputed."""

from dataclasses import dataclass
from math import ceil, floor

import numpy as np
from scipy.stats import norm

from auditloop.core.stats import ALPHA, effective_size, wilson

Interval = tuple[float, float]
UNKNOWN = (np.nan, np.nan)


@dataclass(frozen=True)
class Tally:
    """The rows of one class (legitimate for FPR, fraud for TPR), and the rows that might belong to it."""

    blocked: int
    passed: int
    unknown_blocked: int
    unknown_passed: int
    all_blocked: int  # of either class

    def rate(self, fewest: float, most: float, alpha: float | None = None) -> Interval:
        """The range of the rate if between `fewest` and `most` blocked rows are of the class.

        With `alpha`, it is widened by the chance in which rows the period happened to hold.
        """
        least_n, most_n = fewest + self.passed + self.unknown_passed, most + self.passed
        if least_n == 0 and most_n == 0:
            return UNKNOWN
        # Where an end's assignment leaves the class empty, every assignment that does not gives the other extreme.
        if least_n == 0 or most_n == 0:
            return (0.0, 1.0) if alpha else (1.0, 1.0) if least_n == 0 else (0.0, 0.0)
        if alpha:
            return float(wilson(fewest, least_n, alpha)[0]), float(wilson(most, most_n, alpha)[1])
        return fewest / least_n, most / most_n

    @property
    def possible(self) -> Interval:
        return self.blocked, self.blocked + self.unknown_blocked

    def given_share(self, low: float, high: float) -> Interval | None:
        """How many blocked rows are of the class if their share is in this range; None if labels contradict it."""
        fewest = max(self.possible[0], ceil(low * self.all_blocked - 1e-9))
        most = min(self.possible[1], floor(high * self.all_blocked + 1e-9))
        return (fewest, most) if fewest <= most else None

    def clip(self, share: float) -> float:
        return float(np.clip(share * self.all_blocked, *self.possible))

    def holdout(self, limit: float, margin: float) -> int:
        """How many blocked rows, let through at random, would pin the rate to within `margin` around `limit`."""
        others = self.passed + self.unknown_passed
        # At the limit, `share` of the blocked rows are of the class; `slope` is the rate's change with that share.
        share = float(np.clip(limit / (1 - limit) * others / self.all_blocked, 0.1, 0.9))
        slope = self.all_blocked * (1 - limit) ** 2 / max(others, 1)
        needed = (norm.isf(ALPHA / 2) * slope / margin) ** 2 * share * (1 - share)
        return min(self.all_blocked, max(30, ceil(needed / (1 + needed / self.all_blocked))))


def weighted_share(of_class: np.ndarray, chance: np.ndarray, alpha: float = ALPHA) -> tuple[float, Interval, float]:
    """From the rows let through: Hajek's estimate of the class's share of the blocks, its interval, and the ESS.

    A row whose label is still missing (NaN) counts both ways in the interval, and leaves no point estimate.
    """
    weight = 1 / chance
    size = effective_size(weight)
    ends = []
    for end, filled in enumerate((np.nan_to_num(of_class, nan=0), np.nan_to_num(of_class, nan=1))):
        mean = np.average(filled, weights=weight)
        variance = ((weight * (filled - mean)) ** 2).sum() / weight.sum() ** 2
        # Kish's size is too kind where the label goes with the weight, so take the variance's own if smaller.
        n = min(size, mean * (1 - mean) / variance) if variance > 1e-20 else size
        ends.append(float(wilson(mean * n, n, alpha)[end]))
    return float(np.average(of_class, weights=weight)), (ends[0], ends[1]), size
