"""The money at stake in a breach, where each run's watch says what its own period adds."""

from collections.abc import Sequence

from auditloop.core.watch import Watch
from auditloop.monitor.ledger import Breach
from auditloop.monitor.periods import MonitoredRun
from auditloop.reports.kit.view import Row


def add_watched_amounts(runs: Sequence[MonitoredRun], breaches: Sequence[tuple[Row, Breach]]) -> None:
    """Fill in the `amount` columns, from the onset to the period before the breach closed. Each period counts once.

    The ends of the intervals are added, since a part of their width is bounds, which do not average out. As in a run's
    own report, an amount is given only once it is shown to be above 0.
    """
    labels = [run.label for run in runs]
    priced = [_priced_watches(run) for run in runs]
    for row, breach in breaches:
        start = labels.index(breach.onset)
        end = labels.index(breach.closed) if breach.closed else labels.index(row["period"]) + 1
        by_period = {}
        for label, watches in zip(labels[start:end], priced[start:end], strict=True):
            watch = watches.get(row["key"])
            if watch and watch.at_stake:
                by_period[watch.period or label] = watch.at_stake
        if not by_period:
            continue
        value, low, high = map(sum, zip(*by_period.values(), strict=True))
        periods = list(by_period)
        if low > 0:
            row.update(amount=value, amount_low=low, amount_high=high, amount_from=periods[0], amount_to=periods[-1])


def _priced_watches(run: MonitoredRun) -> dict[str, Watch]:
    """By key."""
    by_key = {}
    for watched in run.watched:
        watch = watched.watch
        if watch.at_stake and watch.readings:
            by_key[watch.readings[0].about.key(watched.audit, watch.check)] = watch
    return by_key
