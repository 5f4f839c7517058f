"""What a real log's decisions cost. Each figure is a total of the log's own cases, and not a forecast."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial, reduce

import numpy as np
import pandas as pd

from auditloop.audits.feedback.inputs.history import BAD, GOOD, periods_in
from auditloop.audits.feedback.inputs.log import DecisionLog, LogReader
from auditloop.audits.feedback.inputs.money import AmountColumn
from auditloop.audits.feedback.methods.money_declined import MoneyStratum, StratumKey, good_money_declined, money_strata
from auditloop.audits.feedback.methods.money_totals import MoneySum
from auditloop.data.engine.partitions import Rows
from auditloop.data.engine.sums import added
from auditloop.stats.estimate import Estimate


@dataclass(frozen=True)
class MoneyByLabel:
    good: MoneySum
    bad: MoneySum
    unlabelled: MoneySum

    @classmethod
    def of(cls, log: DecisionLog, amounts: np.ndarray, among: np.ndarray) -> "MoneyByLabel":
        total_of = partial(MoneySum.of, amounts, log.sampling.weight)
        return cls(
            good=total_of(among & (log.bad == GOOD)),
            bad=total_of(among & (log.bad == BAD)),
            unlabelled=total_of(among & np.isnan(log.bad)),
        )

    @property
    def has_any(self) -> bool:
        return bool(self.good.total or self.bad.total or self.unlabelled.total)

    def bounded(self, label: int) -> Estimate:
        """Bad outcomes are reported sooner than good ones, so the labelled say nothing of the unlabelled."""
        known = self.bad if label == BAD else self.good
        value = np.nan if self.unlabelled.total else known.total
        most = known + self.unlabelled
        return Estimate(value, known.estimate.low, most.estimate.high)


@dataclass(frozen=True)
class LogMoney:
    """Sums over some rows. Those of partitions and of periods add up."""

    n: int
    n_without_amount: int
    passed: MoneyByLabel  # accepted with no review, or released
    released: MoneyByLabel
    reviewed: MoneyByLabel
    kept: MoneySum  # of those that stayed declined
    strata: dict[StratumKey, MoneyStratum]

    @classmethod
    def of(cls, log: DecisionLog, amounts: np.ndarray) -> "LogMoney":
        n_without_amount = int(np.isnan(amounts).sum())
        amounts = np.nan_to_num(amounts)
        has_passed = (log.accepted & ~log.reviewed) | log.released
        return cls(
            n=len(amounts),
            n_without_amount=n_without_amount,
            passed=MoneyByLabel.of(log, amounts, has_passed),
            released=MoneyByLabel.of(log, amounts, log.released),
            reviewed=MoneyByLabel.of(log, amounts, log.reviewed),
            kept=MoneySum.of(amounts, log.sampling.weight, log.declined & ~log.released),
            strata=money_strata(log.where(log.declined), amounts[log.declined]),
        )

    @property
    def lost(self) -> Estimate:
        return self.passed.bounded(BAD)

    @property
    def good_declined(self) -> Estimate:
        value, low, high = good_money_declined(self.strata)
        kept = self.kept.estimate
        if not kept.value:
            return Estimate(value, low, high)
        return Estimate(value, low * kept.low / kept.value, high * kept.high / kept.value)

    def beyond_limit(self, limit: float) -> Estimate:
        """Good business declined, less the share of all good business that the limit on the FPR allows."""
        declined = self.good_declined
        least_served = self.passed.good.total + self.reviewed.good.total
        most_served = least_served + self.passed.unlabelled.total + self.reviewed.unlabelled.total
        served = np.array([most_served, most_served, least_served])
        excess = (1 - limit) * np.array(declined) - limit * served
        return Estimate(*excess.clip(min=0))

    def holdout_price(self, margin: float) -> Estimate:
        """What the released lost, less the margin on the good business that they brought."""
        lost = self.released.bounded(BAD)
        gained = self.released.bounded(GOOD)
        return Estimate(
            value=lost.value - margin * gained.value,
            low=lost.low - margin * gained.high,
            high=lost.high - margin * gained.low,
        )


def money_by_period(rows: Rows, reader: LogReader, amount: AmountColumn) -> dict[str, LogMoney]:
    return rows.add_up(partial(_by_period, reader, amount))


def over_periods(by_period: dict[str, LogMoney], periods: Sequence[str]) -> LogMoney:
    return reduce(added, [by_period[period] for period in periods])


def _by_period(reader: LogReader, amount: AmountColumn, frame: pd.DataFrame) -> dict[str, LogMoney]:
    log = reader.read(frame)
    amounts = amount.read(frame)
    periods = periods_in(frame, reader.config, reader.roles)
    by_period = {}
    for code, period in enumerate(periods.categories):
        rows = np.flatnonzero(periods.codes == code)
        by_period[period] = LogMoney.of(log.take(rows), amounts[rows])
    return by_period
