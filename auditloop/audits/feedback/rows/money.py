"""The columns of money."""

from collections.abc import Sequence

from auditloop.audits.feedback.inputs.history import BAD, GOOD
from auditloop.audits.feedback.methods.log_summary import LogSummary, PooledPeriods
from auditloop.audits.feedback.methods.money_observed import LogMoney, over_periods
from auditloop.audits.feedback.methods.money_policies import PolicyMoney
from auditloop.audits.feedback.rows.columns import Row, interval_columns


def observed(
    by_period: dict[str, LogMoney],
    summary: LogSummary,
    pooled: PooledPeriods,
    since_onset: Sequence[str],
    limit: float | None,
    margin: float | None,
) -> list[Row]:
    scopes: list[tuple[str, Sequence[str]]] = [("findings", pooled.periods), ("to_date", summary.mature_periods)]
    if since_onset:
        scopes.append(("since_onset", since_onset))
    for period in summary.periods:
        scopes.append(("period" if period in summary.mature_periods else "immature", [period]))
    rows = []
    for scope, periods in scopes:
        money = over_periods(by_period, periods)
        row = {"scope": scope, "first_period": periods[0], "last_period": periods[-1]}
        rows.append(row | _money_columns(money, limit, margin))
    return rows


def policy_columns(money: PolicyMoney | None) -> Row:
    if money is None:
        return {}
    return {
        **interval_columns("lost", money.lost),
        "lost_to_holdout": money.lost_to_holdout,
        **interval_columns("good_declined", money.good_declined),
        **interval_columns("net_price", money.net_price),
    }


def _money_columns(money: LogMoney, limit: float | None, margin: float | None) -> Row:
    row: Row = {
        "n": money.n,
        "n_without_amount": money.n_without_amount,
        **interval_columns("lost", money.lost),
        **interval_columns("good_declined", money.good_declined),
    }
    if limit is not None:
        row |= interval_columns("beyond_limit", money.beyond_limit(limit))
    if money.released.has_any:
        row |= interval_columns("holdout_lost", money.released.bounded(BAD))
        row |= interval_columns("holdout_gained", money.released.bounded(GOOD))
        if margin is not None:
            row |= interval_columns("holdout_price", money.holdout_price(margin))
    if money.reviewed.has_any:
        row |= interval_columns("review_stopped", money.reviewed.bounded(BAD))
        row |= interval_columns("review_delayed", money.reviewed.bounded(GOOD))
    return row
