"""Observed mode: bounds and estimates from a real log, and what they settle."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from auditloop.audits.feedback.bounds import Interval, Tally, weighted_share
from auditloop.audits.feedback.config import TOLERANCE, FeedbackConfig
from auditloop.audits.feedback.history import History
from auditloop.core import values
from auditloop.core.errors import InputError
from auditloop.core.findings import About, Findings
from auditloop.core.roles import Roles
from auditloop.core.stats import ALPHA

Row = dict[str, Any]


@dataclass(frozen=True)
class Log:
    blocked: np.ndarray
    passed: np.ndarray
    released: np.ndarray
    verified: np.ndarray
    chance: np.ndarray | None
    fraud: np.ndarray  # only the labels that can be trusted

    @classmethod
    def of(cls, history: History, config: FeedbackConfig, roles: Roles) -> "Log":
        frame = history.frame
        released, verified = (
            values.flags(frame[name]) == 1 if name else np.zeros(len(frame), dtype=bool)
            for name in (config.released, config.label_verified)
        )
        decided = roles.is_favourable(frame, "decision")
        blocked, passed = (decided == 0) | released, (decided == 1) & ~released
        chance = None
        if config.propensity:
            column = frame[config.propensity]
            if not values.is_numeric(column) and column.notna().any():
                raise InputError(f"feedback.propensity: {config.propensity!r} must hold numbers from 0 to 1.")
            chance = values.numbers(column)
            if wrong := int((blocked & ((chance < 0) | (chance > 1)) | released & ~(chance > 0)).sum()):
                raise InputError(
                    f"feedback.propensity: {wrong:,} rows of {config.propensity!r} are outside 0 to 1, or were let "
                    "through with no chance of it."
                )
        fraud = np.where(passed | released | verified, history.fraud, np.nan)
        return cls(blocked, passed, released, verified & blocked, chance, fraud)

    def tally(self, rows: np.ndarray, label: int) -> Tally:
        blocked, passed, fraud = self.blocked[rows], self.passed[rows], self.fraud[rows]
        masks = (fraud == label, np.isnan(fraud))
        known_blocked, known_passed, *unknown = (
            int((side & mask).sum()) for mask in masks for side in (blocked, passed)
        )
        return Tally(known_blocked, known_passed, unknown[0], unknown[1], int(blocked.sum()))

    def sampled(self, rows: np.ndarray, label: int, alpha: float) -> tuple[float, Interval, float] | str:
        """What the rows let through say of the class's share of the blocks, or why they say nothing."""
        blocked = rows[self.blocked[rows]]
        sample = blocked[self.released[blocked]]
        if self.chance is None:
            return "no let-through chances were logged"
        if not (self.chance[blocked] > 0).all():
            return "some blocked rows had no chance of being let through"
        if not len(sample):
            return "no blocked row was let through"
        return weighted_share(self.fraud[sample] if label else 1 - self.fraud[sample], self.chance[sample], alpha)


def _stated(tally: Tally, label: int, config: FeedbackConfig) -> Interval | None:
    if config.precision is None:
        return None
    low, high = config.precision
    return tally.given_share(*((low, high) if label else (1 - high, 1 - low)))


def bound_rows(history: History, log: Log, config: FeedbackConfig) -> tuple[list[Row], list[Row]]:
    """The rows of the bounds table and of the coverage table."""
    bounds, coverage = [], []
    for index, period in enumerate(history.periods):
        everyone = history.rows(index)
        for key, mask in history.slices(everyone):
            rows = everyone[mask]
            shared = key | {"period": period, "n": len(rows)}
            bounds += [shared | _bounds(log, rows, label, config) for label in (0, 1)]
            trusted = ~np.isnan(log.fraud[rows])
            counts = {
                "n_blocked": log.blocked[rows],
                "n_released": log.released[rows],
                "n_verified": log.verified[rows],
                "n_ignored": log.blocked[rows] & ~trusted & ~np.isnan(history.fraud[rows]),
                "n_undecided": ~log.blocked[rows] & ~log.passed[rows],
                "n_labelled": trusted,
            }
            coverage.append(shared | {name: mask.sum() for name, mask in counts.items()} | {"coverage": trusted.mean()})
    return bounds, coverage


def _bounds(log: Log, rows: np.ndarray, label: int, config: FeedbackConfig) -> Row:
    tally = log.tally(rows, label)
    row: Row = {"metric": "tpr" if label else "fpr"}
    row["low"], row["high"] = tally.rate(*tally.possible)
    if np.isnan(row["low"]):
        return row | {"reason": "no row is or could be " + ("fraud" if label else "legitimate")}
    reasons = []
    if stated := _stated(tally, label, config):
        row["precision_low"], row["precision_high"] = tally.rate(*stated)
    elif config.precision:
        reasons.append("no assignment of the labels has the stated precision")
    sampled = log.sampled(rows, label, ALPHA)
    if not tally.unknown_blocked and not tally.unknown_passed:
        row["estimate"] = row["ci_low"] = row["ci_high"] = row["low"]
    elif isinstance(sampled, str):
        reasons.append(sampled)
    else:
        share, (low, high), row["effective_n"] = sampled
        row["ci_low"], row["ci_high"] = tally.rate(tally.clip(low), tally.clip(high))
        if tally.unknown_passed or np.isnan(share):
            reasons.append("some rows that were let in have no label yet")
        else:
            row["estimate"] = tally.rate(tally.clip(share), tally.clip(share))[0]
    return row | {"reason": "; ".join(reasons) or None}


def _narrowest(log: Log, rows: np.ndarray, config: FeedbackConfig, alpha: float) -> tuple[Interval, str]:
    """The FPR's range from all the evidence, chance included, and what it rests on."""
    tally = log.tally(rows, 0)
    (fewest, most), basis = tally.possible, "Whatever the unknown labels are"
    sampled = log.sampled(rows, 0, alpha / 2)
    if not isinstance(sampled, str):
        fewest, most = (tally.clip(end) for end in sampled[1])
        basis, alpha = "Going by the blocked cases that were let through", alpha / 2
    stated = _stated(tally, 0, config)
    if stated and stated[0] <= most and fewest <= stated[1] and (stated[0] > fewest or stated[1] < most):
        fewest, most, basis = max(fewest, stated[0]), min(most, stated[1]), "If the stated precision holds"
    return tally.rate(fewest, most, alpha), basis


def report(findings: Findings, history: History, log: Log, config: FeedbackConfig) -> None:
    """Judge the last period."""
    period, rows = history.periods[-1], history.rows(len(history.periods) - 1)
    (low, high), basis = _narrowest(log, rows, config, ALPHA)
    tally, limit = log.tally(rows, 0), findings.limits["fpr_true"]
    if np.isnan(low):
        findings.add("fpr_true", About("everyone"), f"Period {period} has no legitimate case, so it has no FPR.", None)
        return
    message = f"{basis}, between {low:.1%} and {high:.1%} of legitimate cases were blocked in period {period}."
    estimate = _bounds(log, rows, 0, config).get("estimate", np.nan)
    findings.judge("fpr_true", About("everyone"), message, estimate, low, high, affected=tally.all_blocked)
    if limit.crossed(low, high) is None and tally.unknown_blocked and 0 < limit.bound < 1:
        margin = limit.bound * (1 - 1 / TOLERANCE) / 2
        needed = tally.holdout(limit.bound, margin)
        findings.append_to_last(
            f"A random holdout of about {needed:,} of the {tally.all_blocked:,} blocked cases "
            f"({needed / tally.all_blocked:.0%}), let through, would pin it to within {margin * 100:.2g} points"
            + (
                f", once the {tally.unknown_passed:,} accepted cases with no label have one."
                if tally.unknown_passed
                else "."
            )
        )
    if config.precision and tally.all_blocked and _stated(tally, 0, config) is None:
        message = f"The known labels of period {period} rule out the stated precision, so it was not used."
        findings.add("precision", About("everyone"), message, True)
    for attribute in history.groups:
        groups = [rows[mask] for key, mask in history.slices(rows) if key["attribute"] == attribute and key["group"]]
        ranges = np.array([_narrowest(log, group, config, ALPHA / len(groups))[0] for group in groups]).reshape(-1, 2)
        ranges = ranges[~np.isnan(ranges[:, 0])]
        if len(ranges) < 2:
            findings.add(
                "fpr_ratio", About.column(attribute), f"Period {period} has no two {attribute} groups to compare.", None
            )
            continue
        lows, highs = ranges.T
        least = min(lows[group] / np.delete(highs, group).max() for group in range(len(lows)))
        most = min(1.0, highs.min() / lows.max()) if lows.max() else 1.0
        message = (
            f"In period {period}, the lowest FPR of the {attribute} groups is {least:.2f} to {most:.2f} of the highest."
        )
        findings.judge("fpr_ratio", About.column(attribute), message, np.nan, least, most)
