"""Observed mode's tables: bounds and estimates from a real log, by period and group."""

from typing import Any

import numpy as np

from auditloop.audits.feedback import tables
from auditloop.audits.feedback.bounds import ClassCounts, Interval, with_luck
from auditloop.audits.feedback.config import FeedbackConfig
from auditloop.audits.feedback.history import History
from auditloop.audits.feedback.log import Log
from auditloop.core.result import Table
from auditloop.core.stats import ALPHA, Ranged

Row = dict[str, Any]


def stated(counts: ClassCounts, label: int, config: FeedbackConfig) -> Interval | None:
    """How many of the blocked are of the class, if the stated precision holds."""
    if config.precision is None:
        return None
    low, high = config.precision
    return counts.given_share(*((low, high) if label else (1 - high, 1 - low)))


def table_rows(history: History, log: Log, config: FeedbackConfig) -> dict[Table, list[Row]]:
    bounds, coverage, hit_rates, judged = [], [], [], log.newest_ripe(history)
    for index, period in enumerate(history.periods):
        everyone = history.rows(index)
        for key, mask in history.slices(everyone):
            rows = everyone[mask]
            shared = key | {"period": period, "n": len(rows)}
            bounds += [shared | _bounds(log, rows, label, config) | {"judged": index == judged} for label in (0, 1)]
            coverage.append(shared | _coverage(history, log, rows))
            if log.blocked[rows].any():
                hit_rates.append(shared | _hit_rate(log, rows))
    return {tables.BOUNDS: bounds, tables.COVERAGE: coverage, tables.HIT_RATES: hit_rates}


def _coverage(history: History, log: Log, rows: np.ndarray) -> Row:
    trusted = ~np.isnan(log.fraud[rows])
    counts = {
        "n_blocked": log.blocked[rows],
        "n_released": log.released[rows],
        "n_verified": log.verified[rows],
        "n_ignored": log.blocked[rows] & ~log.released[rows] & ~trusted & ~np.isnan(history.fraud[rows]),
        "n_undecided": ~log.blocked[rows] & ~log.passed[rows],
        "n_labelled": trusted,
    }
    return {name: mask.sum() for name, mask in counts.items()} | {"coverage": trusted.mean()}


def _bounds(log: Log, rows: np.ndarray, label: int, config: FeedbackConfig) -> Row:
    counts = log.counts(rows, label)
    row: Row = {"metric": "tpr" if label else "fpr", "class_n": counts.size(counts.blocked)}
    row["low"], row["high"] = counts.rate(*counts.possible)
    if np.isnan(row["low"]):
        return row | {"reason": "no row is or could be " + ("fraud" if label else "legitimate")}
    reasons = []
    if narrower := stated(counts, label, config):
        row["precision_low"], row["precision_high"] = counts.rate(*narrower)
    elif config.precision:
        reasons.append("no assignment of the labels has the stated precision")
    sampled = log.sampled(rows, label, ALPHA)
    if not counts.unknown_blocked and not counts.unknown_passed:
        row["estimate"] = row["ci_low"] = row["ci_high"] = row["low"]
    elif isinstance(sampled, str):
        reasons.append(sampled)
    else:
        row["effective_n"] = sampled.effective_n
        row["ci_low"], row["ci_high"] = counts.rate(counts.clip(sampled.least.low), counts.clip(sampled.most.high))
        if counts.unknown_passed or sampled.least.value != sampled.most.value:
            reasons.append("some rows that were let in have no label yet")
        else:
            n_blocked = counts.clip(sampled.least.value)
            row["estimate"] = counts.rate(n_blocked, n_blocked)[0]
        if sampled.has_empty_band:
            reasons.append("none was let through in some band of chances")
    return row | {"reason": "; ".join(reasons) or None}


def _hit_rate(log: Log, rows: np.ndarray) -> Row:
    """The share of the blocks that were right."""
    blocked, counts = rows[log.blocked[rows]], log.counts(rows, 1)
    row: Row = {"n": len(blocked), "n_labelled": (~np.isnan(log.fraud[blocked])).sum()}
    if not counts.all_blocked:
        return row | {"reason": "the blocked rows have no weight"}
    row["low"], row["high"] = (each / counts.all_blocked for each in counts.possible)
    sampled, sampling = log.sampled(rows, 1, ALPHA), log.sampling.take(blocked)
    if not counts.unknown_blocked:
        rate, size = Ranged(*[row["low"]] * 3), sampling.counts(log.fraud[blocked])[1]
    elif isinstance(sampled, str):
        return row | {"reason": sampled}
    elif sampled.least.value != sampled.most.value:
        return row | {"reason": "some rows that were let in have no label yet"}
    else:
        rate, size = Ranged(*np.clip(sampled.least, row["low"], row["high"])), sampling.n_people
    return row | dict(zip(("hit_rate", "ci_low", "ci_high"), with_luck(rate, size, ALPHA), strict=True))
