"""Selective labels: whether a row's outcome is observed depends on its decision.

A lender never sees whether a refused applicant would have repaid, and an inspector never sees what an unsearched car
held. A log either leaves those cells empty or fills them with one value, which is no label.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from auditloop.stats.fisher import fisher_exact

MAX_UNLABELLED = 0.05  # of either decision's rows; past it, error rates would mostly describe the other's
MAX_OVERTURNED = 0.02  # of refusals whose label copies the decision: those set right on appeal
MAX_OVERRIDDEN = 0.05  # of refusals filled in as favourable: those that went ahead all the same, and went bad
MAX_MISSED = 0.01  # of the unfavourable labels: no real decision leaves fewer among the accepted
MIN_ACCEPTED = 30  # fewer may all have one true label
MIN_CONTRARY = 5  # refused rows with the label that the accepted lack


@dataclass(frozen=True)
class SideCounts:
    """The labels of the rows that had one decision."""

    favourable: int
    unfavourable: int
    unlabelled: int

    @classmethod
    def of(cls, label: np.ndarray) -> "SideCounts":
        return cls(
            favourable=int((label == 1).sum()),
            unfavourable=int((label == 0).sum()),
            unlabelled=int(np.isnan(label).sum()),
        )

    @classmethod
    def total(cls, sides: list["SideCounts"]) -> "SideCounts":
        return cls(
            favourable=sum(side.favourable for side in sides),
            unfavourable=sum(side.unfavourable for side in sides),
            unlabelled=sum(side.unlabelled for side in sides),
        )

    @property
    def labelled(self) -> int:
        return self.favourable + self.unfavourable

    @property
    def n(self) -> int:
        return self.labelled + self.unlabelled

    @property
    def unfavourable_rate(self) -> float:
        return self.unfavourable / max(1, self.labelled)

    @property
    def lacks_labels(self) -> bool:
        return self.unlabelled > MAX_UNLABELLED * self.n


@dataclass(frozen=True)
class LabelCounts:
    """Labels by decision. Those of partitions add up."""

    refused: SideCounts
    accepted: SideCounts

    @classmethod
    def of(cls, label: np.ndarray, decision: np.ndarray) -> "LabelCounts":
        """Each is 1.0 where favourable, 0.0 where not, and NaN where not known."""
        return cls(
            refused=SideCounts.of(label[decision == 0]),
            accepted=SideCounts.of(label[decision == 1]),
        )

    @classmethod
    def by_period(cls, label: np.ndarray, decision: np.ndarray, periods: pd.Categorical) -> dict[str, "LabelCounts"]:
        counts = {}
        for code, period in enumerate(periods.categories):
            in_period = periods.codes == code
            counts[period] = cls.of(label[in_period], decision[in_period])
        return counts

    @classmethod
    def total(cls, parts: Iterable["LabelCounts"]) -> "LabelCounts":
        parts = list(parts)
        return cls(
            refused=SideCounts.total([part.refused for part in parts]),
            accepted=SideCounts.total([part.accepted for part in parts]),
        )

    @property
    def refused_are_filled(self) -> bool:
        """Whether the labels of the refused are all one value, or too nearly so to be outcomes.

        A few true labels may be all alike by sampling error. They look like filled ones, so they count as filled.
        """
        refused = self.refused
        if not refused.labelled:
            return False
        if not refused.favourable or not refused.unfavourable:
            return True
        return self._refused_copy_the_decision or self._refused_fare_far_better

    @property
    def accepted_are_filled(self) -> bool:
        """Whether the accepted have next to none of a label that the refused show to be there, as with searches."""
        if self.refused_are_filled:
            return False
        return self.accepted_lack_a_label

    @property
    def accepted_lack_a_label(self) -> bool:
        """The same, where the labels of the refused are known to be true."""
        refused = self.refused
        accepted = self.accepted
        if accepted.labelled < MIN_ACCEPTED:
            return False
        if not accepted.favourable:
            return refused.favourable >= MIN_CONTRARY
        unfavourable = refused.unfavourable + accepted.unfavourable
        return refused.unfavourable >= MIN_CONTRARY and accepted.unfavourable <= MAX_MISSED * unfavourable

    @property
    def side_without_labels(self) -> str | None:
        """`refused` or `accepted`, if that side's labels are missing or filled in."""
        if self.refused.lacks_labels or self.refused_are_filled:
            return "refused"
        if self.accepted.lacks_labels or self.accepted_are_filled:
            return "accepted"
        return None

    @property
    def _refused_copy_the_decision(self) -> bool:
        """Where the favourable label is rare among the accepted too, nearly all of the refused rightly lack it."""
        is_nearly_all = self.refused.favourable <= MAX_OVERTURNED * self.refused.labelled
        return is_nearly_all and self.accepted.unfavourable_rate <= 0.5

    @property
    def _refused_fare_far_better(self) -> bool:
        """By Fisher's exact test. No decision picks out the best cases to refuse: they had no loan to default on."""
        refused = self.refused
        accepted = self.accepted
        if refused.unfavourable_rate > min(MAX_OVERRIDDEN, accepted.unfavourable_rate / 2):
            return False
        table = [[refused.unfavourable, refused.favourable], [accepted.unfavourable, accepted.favourable]]
        return fisher_exact(table, alternative="less") < 0.01


def true_labels(label: np.ndarray, decision: np.ndarray, of_refused: bool = True) -> np.ndarray:
    """The labels, with NaN for those that were filled in, and for all of the refused unless `of_refused`."""
    counts = LabelCounts.of(label, decision)
    is_untrue = np.zeros(len(label), dtype=bool)
    if counts.refused_are_filled or not of_refused:
        is_untrue |= decision == 0
    if counts.accepted_are_filled:
        is_untrue |= decision == 1
    return np.where(is_untrue, np.nan, label)
