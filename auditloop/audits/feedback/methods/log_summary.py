"""A log's sufficient statistics by period and group, and the periods whose labels are mature."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import pandas as pd

from auditloop.audits.feedback.inputs.history import EVERYONE, LogSegment, group_masks, periods_in, require_a_period
from auditloop.audits.feedback.inputs.log import DecisionLog, LogReader
from auditloop.audits.feedback.methods.inverse_probability import defining_propensities
from auditloop.audits.feedback.methods.sufficient_statistics import LogSums
from auditloop.core.periods import chronological
from auditloop.data.engine.grouping import Grouper
from auditloop.data.engine.partitions import Rows
from auditloop.stats.proportions import wilson

MATURITY_MARGIN = 0.02  # of the accepted: how many more may lack a label than in the best labelled period
MATURITY_ALPHA = 0.01
SegmentSums = dict[LogSegment, LogSums]  # everyone, then each attribute's groups
PeriodSegment = tuple[str, LogSegment]


@dataclass(frozen=True)
class PooledPeriods:
    """The periods that the findings are of, taken together."""

    periods: list[str]
    sums: SegmentSums
    later_are_immature: bool  # whether the run has later periods, whose labels are not in yet

    @property
    def span(self) -> tuple[str, str]:
        """The first period and the last."""
        return self.periods[0], self.periods[-1]

    @property
    def everyone(self) -> LogSums:
        return self.sums[EVERYONE]


@dataclass(frozen=True)
class LogSummary:
    by_period: dict[str, SegmentSums]
    rows: Rows
    segmenter: "Segmenter"

    @classmethod
    def of(cls, rows: Rows, reader: LogReader) -> "LogSummary":
        reader.require_valid_propensities(rows)
        if reader.roles.person and len(rows.parts) > 1:
            rows = _partitioned_by_person(rows, reader)
        segmenter = Segmenter.of(rows, reader)
        by_period = segmenter.add_up(rows)
        require_a_period(by_period)
        return cls(by_period, rows, segmenter)

    @property
    def periods(self) -> list[str]:
        return list(self.by_period)

    @property
    def n_without_time(self) -> int:
        n_rows = len(self.rows)
        for period in self.periods:
            n_rows -= self.everyone(period).n.all
        return n_rows

    def everyone(self, period: str) -> LogSums:
        return self.by_period[period][EVERYONE]

    @cached_property
    def mature_periods(self) -> list[str]:
        """Up to the last period whose accepted rows are labelled about as fully as any period's.

        The Wilson interval of its unlabelled share must come within MATURITY_MARGIN of the lowest such interval.
        """
        n_unlabelled = []
        n_accepted = []
        for period in self.periods:
            counts = self.everyone(period).n
            n_unlabelled.append(counts.unlabelled_accepted)
            n_accepted.append(counts.accepted)
        low, high = wilson(np.array(n_unlabelled), np.array(n_accepted), MATURITY_ALPHA)
        low = np.nan_to_num(low, nan=1)
        high = np.nan_to_num(high, nan=1)
        is_mature = low <= high.min() + MATURITY_MARGIN
        newest = np.flatnonzero(is_mature)[-1]
        return self.periods[: newest + 1]

    @property
    def newest_mature(self) -> str:
        return self.mature_periods[-1]

    def pooled(self, audited: Sequence[str] | None) -> PooledPeriods:
        """Of the `audited` periods, or of all, the mature ones. If there is none, the newest period that is mature.

        The rows are summed afresh, since one person's rows in several periods are not independent.
        """
        periods = self.mature_periods
        if audited is not None:
            periods = [period for period in periods if period in audited]
        if not periods:
            periods = [self.newest_mature]
        by_period = self.by_period
        if len(periods) > 1:
            segmenter = replace(self.segmenter, pooled=periods)
            by_period = segmenter.add_up(self.rows)
        return PooledPeriods(
            periods=periods,
            sums=by_period[periods[-1]],
            later_are_immature=self.newest_mature != self.periods[-1],
        )


def _partitioned_by_person(rows: Rows, reader: LogReader) -> Rows:
    roles = reader.roles
    with_roles = [
        roles.time,
        roles.label,
        roles.label_time,
        roles.decision,
        roles.weight,
        roles.person,
    ]
    columns = [name for name in with_roles if name]
    columns += roles.protected
    columns += reader.config.role_columns
    columns += reader.config.amount_columns
    return rows.regrouped(list(dict.fromkeys(columns)), roles.person or None, seed=0)


@dataclass(frozen=True)
class Segmenter:
    """Splits each partition by period and group. It is sent to the workers, so it holds no rows."""

    reader: LogReader
    grouper: Grouper
    groups: dict[str, pd.Categorical]  # by attribute, the group of each of the grouper's cells
    pooled: Sequence[str] = ()  # if any, only these periods count, all as the last of them

    @classmethod
    def of(cls, rows: Rows, reader: LogReader) -> "Segmenter":
        protected = reader.roles.protected
        grouper = Grouper.of(rows, reader.roles, protected)
        groups = {attribute: grouper.known(attribute) for attribute in protected}
        return cls(reader, grouper, groups)

    def add_up(self, rows: Rows) -> dict[str, SegmentSums]:
        """In order of period, and then of group."""
        propensities = {}
        if self.reader.config.propensity:
            propensities = rows.add_up(self._propensities)
        sums = rows.add_up(partial(self._sums, propensities))
        periods = {period for period, _ in sums}
        by_period: dict[str, SegmentSums] = {}
        for period in sorted(periods, key=chronological):
            by_period[period] = {}
            for segment in self._every_segment():
                if (period, segment) in sums:
                    by_period[period][segment] = sums[period, segment]
        return by_period

    def group_codes(self, frame: pd.DataFrame) -> dict[str, np.ndarray]:
        """By attribute, each row's position among its groups, or -1."""
        cells = self.grouper.cells(frame) if self.groups else np.empty(0)
        return {attribute: groups.codes[cells] for attribute, groups in self.groups.items()}

    def _every_segment(self) -> Iterator[LogSegment]:
        yield EVERYONE
        for attribute, groups in self.groups.items():
            yield LogSegment(attribute, None)
            for group in groups.categories:
                yield LogSegment(attribute, group)

    def _propensities(self, frame: pd.DataFrame) -> dict[PeriodSegment, set[float]]:
        propensities = {}
        for key, log in self._split(frame):
            could_be_released = log.sampling_frame()
            propensities[key] = defining_propensities(could_be_released.propensity)
        return propensities

    def _sums(self, propensities: dict[PeriodSegment, set[float]], frame: pd.DataFrame) -> dict[PeriodSegment, LogSums]:
        sums = {}
        for key, log in self._split(frame):
            sums[key] = LogSums.of(log, propensities.get(key), bool(self.reader.review_band))
        return sums

    def _split(self, frame: pd.DataFrame) -> Iterator[tuple[PeriodSegment, DecisionLog]]:
        log = self.reader.read(frame)
        periods = self.periods(frame)
        codes = self.group_codes(frame)
        for code, period in enumerate(periods.categories):
            rows = np.flatnonzero(periods.codes == code)
            yield (period, EVERYONE), log.take(rows)
            for attribute, groups in self.groups.items():
                group_codes = codes[attribute][rows]
                for segment, mask in group_masks(attribute, groups.categories, group_codes):
                    yield (period, segment), log.take(rows[mask])

    def periods(self, frame: pd.DataFrame) -> pd.Categorical:
        periods = periods_in(frame, self.reader.config, self.reader.roles)
        if not self.pooled:
            return periods
        is_pooled = periods.isin(self.pooled)
        codes = np.where(is_pooled, 0, -1)
        return pd.Categorical.from_codes(codes, [self.pooled[-1]])
