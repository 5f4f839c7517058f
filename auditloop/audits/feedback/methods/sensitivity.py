"""The sensitivity analysis of a log: its error rates over values of `confounding`, and up to which a gap stands.

Each group may have a factor of its own within the bound, so a ratio sets one group's lower end against another's upper.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import permutations
from typing import NamedTuple

import numpy as np
import pandas as pd

from auditloop.audits.feedback.inputs.history import EVERYONE, GOOD, LogSegment, group_masks
from auditloop.audits.feedback.methods.fpr_intervals import FprInterval, comparable_groups, fpr_ratio_interval
from auditloop.audits.feedback.methods.log_summary import LogSummary, PooledPeriods
from auditloop.audits.feedback.methods.manski_bounds import Precision
from auditloop.audits.feedback.methods.sensitivity_bounds import LOWER, UPPER, Bound, BoundSums
from auditloop.audits.feedback.methods.sensitivity_model import NoModel, OutcomeModel, with_folds
from auditloop.data.engine.partitions import Rows
from auditloop.stats.estimate import ALPHA
from auditloop.stats.mover import mover_ratio_interval

CURVE = (1.0, 1.25, 1.5, 1.75, 2.0, 2.5, 3.0, 4.0, 5.0, 7.0, 10.0)
SegmentBounds = dict[LogSegment, BoundSums]


class StandingGap(NamedTuple):
    confounding: float  # the greatest on the curve at which the ratio is past its limit
    lowest: str  # the groups
    highest: str


@dataclass(frozen=True)
class Sensitivity:
    model: OutcomeModel
    confoundings: list[float]  # rising
    pooled: SegmentBounds
    newest: SegmentBounds  # of the newest mature period, if it is among the pooled

    @classmethod
    def of(
        cls, rows: Rows, summary: LogSummary, pooled: PooledPeriods, confounding: float | None, seed: int
    ) -> "Sensitivity | NoModel":
        rows = with_folds(rows, summary.segmenter.reader.roles.person or None, seed)
        model = OutcomeModel.fit(rows, summary, pooled)
        if isinstance(model, str):
            return model
        confoundings = sorted({*CURVE, confounding or 1.0})
        sums = rows.add_up(partial(_sums, model, confoundings))
        of_pooled = {segment: sums[False, segment] for segment in pooled.sums if (False, segment) in sums}
        of_newest = {segment: sums[True, segment] for segment in pooled.sums if (True, segment) in sums}
        if len(pooled.periods) == 1:
            of_newest = of_pooled
        if pooled.periods[-1] != summary.newest_mature:
            of_newest = {}
        return cls(model, confoundings, of_pooled, of_newest)

    def bounds(self, sums: BoundSums, label: int, confounding: float) -> tuple[Bound, Bound]:
        """The sets are nested, though their estimates need not be. So each end is the outermost up to this value."""
        positions = range(self.confoundings.index(confounding) + 1)
        lower = [sums.bound(position, label, LOWER) for position in positions]
        upper = [sums.bound(position, label, UPPER) for position in positions]
        return min(lower), max(upper)

    def narrow(self, confounding: float, segment: LogSegment, interval: FprInterval, alpha: float) -> FprInterval:
        """An FPR's interval under this assumption too. One that labels or a holdout have measured needs none."""
        if interval.basis in ("labels", "holdout") or segment not in self.pooled:
            return interval
        lower, upper = self.bounds(self.pooled[segment], GOOD, confounding)
        lower_bound = max(interval.lower_bound, lower.estimate(alpha), key=lambda bound: bound.low)
        upper_bound = min(interval.upper_bound, upper.estimate(alpha), key=lambda bound: bound.high)
        if lower_bound.low > upper_bound.high:  # the stated precision contradicts it
            return interval
        return FprInterval(lower_bound, upper_bound, interval.basis, is_narrowed=True)

    def standing_gap(
        self,
        pooled: PooledPeriods,
        attribute: str,
        precision: Precision | None,
        is_past: Callable[[float, float], bool | None],
    ) -> StandingGap | None:
        """None if the ratio is not past its limit even with no confounding, or is past it with no assumption."""
        groups = comparable_groups(pooled, attribute)
        unassumed = fpr_ratio_interval(groups, precision)
        if unassumed is None or is_past(unassumed.estimate.low, unassumed.estimate.high):
            return None
        gap = None
        for confounding in self.confoundings:
            ratio = fpr_ratio_interval(groups, precision, partial(self.narrow, confounding))
            if ratio is None or not is_past(ratio.estimate.low, ratio.estimate.high):
                break
            gap = StandingGap(confounding, *_clearest_pair(ratio.intervals))
        return gap

    def interval(self, segment: LogSegment, label: int, confounding: float) -> tuple[float, float]:
        """Of the pooled periods, with sampling error."""
        lower, upper = self.bounds(self.pooled[segment], label, confounding)
        return lower.estimate(ALPHA).low, upper.estimate(ALPHA).high


def _clearest_pair(intervals: dict[LogSegment, FprInterval]) -> tuple[str, str]:
    highs = {}
    for lowest, highest in permutations(intervals, 2):
        _, high = mover_ratio_interval(intervals[lowest].upper_bound, intervals[highest].lower_bound)
        highs[str(lowest.group), str(highest.group)] = np.nan_to_num(high, nan=np.inf)
    return min(highs, key=highs.__getitem__)


def _sums(
    model: OutcomeModel, confoundings: list[float], frame: pd.DataFrame
) -> dict[tuple[bool, LogSegment], BoundSums]:
    """By whether they are of the last period alone, and by segment."""
    risks = model.risks(frame)
    segmenter = model.scope.segmenter
    period = model.scope.period_codes(frame)
    masks = {EVERYONE: np.ones(len(frame), dtype=bool)}
    for attribute, codes in segmenter.group_codes(frame).items():
        masks.update(group_masks(attribute, segmenter.groups[attribute].categories, codes))
    is_counted = (risks.log.declined | risks.log.accepted) & (risks.log.sampling.weight > 0)
    last = len(model.scope.periods) - 1
    scopes = {False: is_counted & (period >= 0)}
    if last:
        scopes[True] = is_counted & (period == last)
    sums = {}
    for is_last, in_scope in scopes.items():
        for segment, mask in masks.items():
            rows = np.flatnonzero(in_scope & mask)
            if len(rows):
                sums[is_last, segment] = BoundSums.of(risks.take(rows), confoundings)
    return sums
