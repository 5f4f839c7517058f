"""What the monitor adds up for the outcome test: each group's hit rate and search rate, as logarithms."""

import math

from auditloop.audits.feedback.report import stored
from auditloop.core.findings import About
from auditloop.core.watch import Reading, Watch
from auditloop.core.wording.templates import params_of
from auditloop.reports.kit.view import Row, Source, distinct, having


def hit_rate_watches(source: Source) -> list[Watch]:
    judged = distinct(source.rows("feedback_bounds", judged=[True]), "period")
    if not judged or not stored.has_outcome_test(source):
        return []
    findings = source.rows("findings", audit=["feedback"], check=["hit_rate"])
    coverage = {(row["attribute"], row["group"]): row for row in source.rows("feedback_coverage", period=judged)}
    rows = [row for row in source.rows("feedback_hit_rates", period=judged) if row["group"] and row["effective_n"]]
    declined = stored.trade(source).declined
    watches = []
    for attribute in distinct(rows, "attribute"):
        groups = having(rows, attribute=attribute)
        references = {params_of(finding).get("reference_group") for finding in having(findings, attribute=attribute)}
        references.discard(None)
        for row in sorted(groups, key=lambda row: row["n"], reverse=True):
            if len(references) < 2:  # so that the reference has a history too, should it come to fare worse
                references.add(row["group"])
        readings = []
        for row in groups:
            readings.append(_reading(row, coverage[attribute, row["group"]], row["group"] in references))
        watch = Watch(
            check="hit_rate",
            measure="ratio of hit rates",
            form="ratio",
            readings=readings,
            period=judged[0],
            unit="ratio",
            is_log=True,
            needs_both=True,
            if_crossed=f"The group is also {declined} more often, which points to a lower bar for it.",
        )
        watches.append(watch)
    return watches


def _reading(hits: Row, coverage: Row, is_reference: bool) -> Reading:
    """Its second figure is one over the search rate, which is lower too for a group that is searched more often."""
    least, error = _log_share(hits["low"], hits["effective_n"])
    most, _ = _log_share(hits["high"], hits["effective_n"])
    log_search_rate, search_error = _log_share(coverage["decline_rate"], coverage["decline_rate_effective_n"])
    return Reading(
        about=About.one_group(hits["attribute"], hits["group"]),
        value=(least + most) / 2,
        n=hits["n"],
        error=error,
        slack=(most - least) / 2,
        is_reference=is_reference,
        robust=(-log_search_rate, search_error),
    )


def _log_share(share: float, size: float) -> tuple[float, float]:
    """log((x + 1/2) / (n + 1/2)), which is nearly unbiased and finite at 0, and its standard error."""
    events = share * size + 0.5
    variance = 1 / events - 1 / (size + 1)
    return math.log(events / (size + 0.5)), math.sqrt(variance)
