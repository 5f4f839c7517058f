"""What the monitor adds up of the feedback audit: each run's newest period."""

from dataclasses import replace
from typing import NamedTuple

from auditloop.audits.feedback.config import built_in_limits
from auditloop.audits.feedback.findings.observed import ABOUT_EVERYONE
from auditloop.audits.feedback.findings.replay import about_arm
from auditloop.audits.feedback.hit_rate_watch import hit_rate_watches
from auditloop.audits.feedback.methods.fpr_ratio import MIN_GOOD
from auditloop.audits.feedback.report import stored
from auditloop.audits.feedback.report.messages import LIMIT_IS_DEFAULT
from auditloop.core.findings import About
from auditloop.core.watch import Reading, Watch
from auditloop.reports.kit.view import Row, Source, distinct, having
from auditloop.stats.estimate import Estimate, Z


class _FprReading(NamedTuple):
    row: Row
    reading: Reading


def watches(source: Source) -> list[Watch]:
    of_error_rates = _fpr_watches(source)
    if stored.has_outcome_test(source):
        asked = distinct(source.rows("findings", audit=["feedback"]), "check")
        of_error_rates = [watch for watch in of_error_rates if watch.check in asked]
    return of_error_rates + hit_rate_watches(source) + _review_watches(source)


def _fpr_watches(source: Source) -> list[Watch]:
    readings = _observed(source) if stored.is_observed(source) else _replayed(source)
    if not readings:
        return []
    period = readings[0].row["period"]
    everyone = []
    by_attribute: dict[str, list[Reading]] = {}
    for row, reading in readings:
        if row["attribute"] is None:
            everyone.append(reading)
            continue
        groups = by_attribute.setdefault(row["attribute"], [])
        if row["group"] and (reading.n or 0) >= MIN_GOOD:
            about = About.column(row["attribute"])
            groups.append(replace(reading, about=about, group=row["group"]))
    limits = built_in_limits(source.config["feedback"].get("target_fpr"))
    level = Watch(
        check="fpr_true",
        measure="false positive rate",
        form="level",
        readings=everyone,
        as_percent=True,
        limit=limits["fpr_true"],
        at_stake=_at_stake(source, period),
        period=period,
        if_crossed=LIMIT_IS_DEFAULT if stored.fpr_limit_is_default(source) else None,
    )
    watched = [level] if stored.judges_fpr(source) else []
    watched += [_ratio_watch("fpr_ratio", "false positive rates", groups, period) for groups in by_attribute.values()]
    confounding = source.config["feedback"].get("confounding")
    if not confounding or not stored.is_observed(source):
        return watched
    assumption = f"(assuming confounding of at most {confounding:g})"
    return [replace(watch, measure=f"{watch.measure} {assumption}") for watch in watched]


def _at_stake(source: Source, period: str) -> Estimate | None:
    """The good business that was declined beyond the limit, where a real log gives an estimate of it."""
    for row in source.rows("feedback_money", scope=["period"], last_period=[period]):
        if row["beyond_limit"] is not None:
            return Estimate(row["beyond_limit"], row["beyond_limit_low"], row["beyond_limit_high"])
    return None


def _review_watches(source: Source) -> list[Watch]:
    rows = [row for row in source.rows("feedback_review_readings") if row["effective_n"] >= MIN_GOOD]
    watches = []
    for attribute in distinct(rows, "attribute"):
        groups = []
        for row in having(rows, attribute=attribute):
            slack = (row["high"] - row["low"]) / 2
            about = About.column(attribute)
            groups.append(
                Reading(about, row["low"] + slack, row["n"], row["effective_n"], slack=slack, group=row["group"])
            )
        watches.append(_ratio_watch("review_ratio", "good cases' manual review rates", groups, rows[0]["period"]))
    return watches


def _ratio_watch(check: str, rates: str, groups: list[Reading], period: str) -> Watch:
    highest = max(groups, key=lambda reading: reading.value, default=None)
    readings = []
    for reading in groups:
        readings.append(replace(reading, is_reference=reading is highest))
    return Watch(
        check=check,
        measure=f"lowest ratio of {rates}",
        form="ratio",
        readings=readings,
        period=period,
    )


def _replayed(source: Source) -> list[_FprReading]:
    readings = []
    for row in stored.last_scored_round(source):
        reading = Reading(
            about=about_arm(row["policy"], row["thresholding"]),
            value=row["fpr_true"],
            n=row["n"] - row["n_fraud"] - row["n_unlabelled"],
            size=row["fpr_true_effective_n"],
        )
        readings.append(_FprReading(row, reading))
    return readings


def _observed(source: Source) -> list[_FprReading]:
    refutations = source.rows("findings", audit=["feedback"], check=["precision"])
    assumed = {(row["attribute"], row["group"]): row for row in source.rows("feedback_sensitivity_readings")}
    readings = []
    for row in source.rows("feedback_bounds", metric=["fpr"], judged=[True]):
        if row["low"] is None or not row["class_n"]:
            continue
        if row["estimate"] is not None and row["reason"] is None:
            reading = _estimated(row)
        else:
            reading = _bounded(row, may_use_precision=not refutations)
            reading = _narrowed(reading, assumed.get((row["attribute"], row["group"])))
        readings.append(_FprReading(row, reading))
    return readings


def _narrowed(reading: Reading, assumed: Row | None) -> Reading:
    """The bounds under `confounding`, if they are the narrower. The outcome model's error goes into the size."""
    if assumed is None:
        return reading
    slack = (assumed["high"] - assumed["low"]) / 2
    if slack >= reading.slack:
        return reading
    return replace(reading, value=assumed["low"] + slack, size=assumed["effective_n"], slack=slack)


def _estimated(row: Row) -> Reading:
    """A holdout's error shrinks as periods are added, so it goes into the size: 1 / (1/n + se² / p (1 - p))."""
    p = row["estimate"]
    low = row["ci_low"]
    high = row["ci_high"]
    margin = max(p - low, high - p)
    standard_error = margin / Z
    least_variance = high * (1 - high) / 4  # for an estimate near 0
    unit_variance = max(p * (1 - p), least_variance, 1e-12)
    inverse_size = 1 / row["class_n"]
    inverse_size += standard_error**2 / unit_variance
    return Reading(ABOUT_EVERYONE, p, row["n"], size=1 / inverse_size)


def _bounded(row: Row, may_use_precision: bool) -> Reading:
    """The width of an identified set does not shrink as periods are added. So it is the reading's slack."""
    if row["ci_low"] is not None:
        low = row["ci_low"]
        high = row["ci_high"]
    elif may_use_precision and row["precision_low"] is not None:
        low = row["precision_low"]
        high = row["precision_high"]
    else:
        low = row["low"]
        high = row["high"]
    return Reading(
        about=ABOUT_EVERYONE,
        value=(low + high) / 2,
        n=row["n"],
        size=row["class_n"],
        slack=(high - low) / 2,
    )
