"""The five kinds of data, and what one simulated audit comes to."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.stats import norm

from auditloop import Roles

KINDS = ("plain", "clustered", "weighted", "skewed", "small")
ALIKE = 0.8  # the correlation between two rows of one person


@dataclass(frozen=True)
class Trial:
    """`covered` is the share of its intervals that held the truth."""

    alarm: bool | None
    covered: float | None = None

    @classmethod
    def of(cls, result, check, truth=None):
        """Of the findings of one check. There is no interval to judge where the wrong group came out on top."""
        rows = result["findings"].query("check == @check")
        alarm = bool(rows["status"].isin(["warn", "fail"]).any())
        if truth is None or rows["low"].isna().all():
            return cls(alarm)
        truths = rows["group"].map(truth) if isinstance(truth, dict) else truth
        return cls(alarm, covers(rows["low"], rows["high"], truths))


def covers(low, high, truth):
    return float(np.mean((low - 1e-9 <= truth) & (truth <= high + 1e-9)))


class Draw:
    """Rows of two groups, of which b is the one harmed.

    clustered: a person has four rows on average, which are much alike.
    weighted:  some rows, chosen by their outcome, are sampled one in four and weighted.
    skewed:    b is a tenth of the rows, and each study makes its outcome rare or its amounts log-normal.
    small:     a tenth as many rows.
    """

    def __init__(self, kind, n, seed):
        self.kind, self.rng = kind, np.random.default_rng(seed)
        self.n = n // 10 if kind == "small" else n
        self.person = np.arange(self.n)
        if kind == "clustered":
            self.person = np.cumsum(self.rng.random(self.n) < 0.25)
        self.is_skewed = kind == "skewed"
        self.b = self.by_person(self.rng.random(self.n + 1)) < (0.1 if self.is_skewed else 0.5)

    def by_person(self, values):
        return values[self.person]

    def normal(self):
        own, noise = self.by_person(self.rng.normal(size=self.n + 1)), self.rng.normal(size=self.n)
        return np.sqrt(ALIKE) * own + np.sqrt(1 - ALIKE) * noise

    def happens(self, chance):
        return norm.cdf(self.normal()) < chance

    def table(self, thinned, **columns):
        frame = pd.DataFrame({"group": np.where(self.b, "b", "a"), "who": self.person, "weight": 1.0, **columns})
        if self.kind != "weighted":
            return frame
        frame.loc[thinned, "weight"] = 4.0
        return frame[self.rng.random(self.n) * frame["weight"] < 1].reset_index(drop=True)

    def roles(self, **roles):
        person, weight = ("who" if self.kind == "clustered" else None), ("weight" if self.kind == "weighted" else None)
        return Roles(protected=["group"], person=person, weight=weight, exclude=["who", "weight"], **roles)
