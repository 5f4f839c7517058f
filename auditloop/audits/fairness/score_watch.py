"""What the monitor adds up of the score itself."""

from auditloop.audits.fairness.config import fixes_reference
from auditloop.audits.fairness.findings.scores import about_group
from auditloop.core.watch import Reading, Watch
from auditloop.reports.kit.view import Row, Source
from auditloop.stats.estimate import Z


def score_watches(source: Source) -> list[Watch]:
    by_question: dict[tuple, list[Reading]] = {}
    for row in source.rows("fairness_score_readings"):
        by_question.setdefault((row["check"], row["attribute"]), []).append(_reading(row))
    fixed = source.config["fairness"].get("reference", {})
    watched = []
    for (check, attribute), readings in by_question.items():
        if check == "auc_gap":
            is_fixed = fixes_reference(fixed, attribute, [attribute])
            watched.append(Watch(check, "gap in AUC", "distance", readings, is_fixed, unit="number"))
        else:
            drift = Watch(check, "PSI of the score", "level", readings, unit="number", slack_is_error=True, floor=0)
            watched.append(drift)
    return watched


def _reading(row: Row) -> Reading:
    """Every period is compared with the same baseline, so more periods do not shrink its sampling error."""
    return Reading(
        about=about_group(row["attribute"], row["group"]),
        value=row["value"],
        n=row["n"],
        error=row["standard_error"],
        slack=Z * (row["baseline_error"] or 0),
        is_reference=bool(row["is_reference"]),
    )
