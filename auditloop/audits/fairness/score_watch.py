"""What the monitor adds up of the score itself."""

from auditloop.audits.fairness.config import fixes_reference
from auditloop.audits.fairness.findings.scores import about_group
from auditloop.audits.fairness.report.score_messages import (
    CASES_OR_SCORE,
    HAS_LOWER_AUC,
    LABELLED_CASES,
    NOT_BIAS_ALONE,
    only_of,
)
from auditloop.core.watch import Reading, Watch
from auditloop.reports.kit.view import Row, Source
from auditloop.stats.estimate import Z


def score_watches(source: Source) -> list[Watch]:
    by_question: dict[tuple, list[Reading]] = {}
    for row in source.rows("fairness_score_readings"):
        by_question.setdefault((row["check"], row["attribute"]), []).append(reading_of(row))
    fixed = source.config["fairness"].get("reference", {})
    watched = []
    for (check, attribute), readings in by_question.items():
        if check == "auc_gap":
            is_fixed = fixes_reference(fixed, attribute, [attribute])
            watched.append(auc_watch(readings, is_fixed, source.rows("fairness_scores")[0]["labelled"]))
        else:
            watched.append(drift_watch(readings, is_logged=bool(source.config["data"].get("score"))))
    return watched


def auc_watch(readings: list[Reading], is_fixed: bool, labelled: str) -> Watch:
    caveat = NOT_BIAS_ALONE
    if labelled in LABELLED_CASES:
        caveat += f" {only_of(labelled)}"
    if is_fixed:
        return Watch("auc_gap", "gap in AUC", "distance", readings, is_fixed, unit="number", if_crossed=caveat)
    # Any group may be the reference of some period, so a distance would find one gap from both sides.
    return Watch("auc_gap", "gap in AUC", "shortfall", readings, unit="number", if_crossed=f"{HAS_LOWER_AUC} {caveat}")


def drift_watch(readings: list[Reading], is_logged: bool) -> Watch:
    return Watch(
        "score_drift",
        "PSI of the score",
        "level",
        readings,
        unit="number",
        if_crossed=CASES_OR_SCORE if is_logged else None,
        slack_is_error=True,
        floor=0,
    )


def reading_of(row: Row) -> Reading:
    """Every period is compared with the same baseline, so more periods do not shrink its sampling error."""
    return Reading(
        about=about_group(row["attribute"], row["group"]),
        value=row["value"],
        n=row["n"],
        error=row["standard_error"],
        slack=Z * (row["baseline_error"] or 0),
        is_reference=bool(row.get("is_reference")),
    )
