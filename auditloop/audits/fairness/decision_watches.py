"""What the monitor adds up of tiers and shortlists."""

from dataclasses import replace

from auditloop.audits.fairness.config import fixes_reference
from auditloop.audits.fairness.report.decisions import detail_for
from auditloop.audits.fairness.report.vocabulary import vocabulary_of
from auditloop.audits.fairness.tables import UNKNOWN_GROUP
from auditloop.core.findings import About
from auditloop.core.roles import JOIN
from auditloop.core.watch import Reading, Watch
from auditloop.reports.kit.view import Row, Source, distinct, having


def decision_watches(source: Source) -> list[Watch]:
    watched = []
    shortlist = source.rows("fairness_shortlist")
    for attribute in distinct(shortlist, "attribute"):
        rows = having(shortlist, attribute=attribute)
        watched.append(_impact_ratios(source, rows, "adjusted_rate"))
    tiers = source.rows("fairness_tiers")
    for attribute in distinct(tiers, "attribute"):
        for step in distinct(tiers, "step"):
            rows = having(tiers, attribute=attribute, step=step)
            reaching = _impact_ratios(source, rows, "rate")
            if not rows[0]["is_plain"]:
                watched.append(reaching)
            if JOIN not in attribute:
                watched.append(_shortfalls(source, reaching, rows[0]))
    return watched


def _impact_ratios(source: Source, rows: list[Row], rate: str) -> Watch:
    """`rows` are of one attribute and step, and `rate` is their column that is pooled."""
    attribute = rows[0]["attribute"]
    detail = detail_for(rows[0], source.config, "impact_ratio")
    references = distinct(rows, "reference_group")
    known = []
    unknown = []
    for row in rows:
        if row[rate] is None:
            continue
        reading = Reading(
            about=About.one_group(attribute, row["group"], detail),
            value=row[rate],
            n=row["n"],
            size=row["effective_n"],
            is_reference=row["group"] in references,
        )
        if row["reason"] == UNKNOWN_GROUP:
            unknown.append(reading)
        else:
            known.append(reading)
    fixed = source.config["fairness"].get("reference", {})
    is_fixed = fixes_reference(fixed, attribute, attribute.split(JOIN))
    return Watch("impact_ratio", f"impact ratio ({detail})", "ratio", known, is_fixed, unknown=unknown)


def _shortfalls(source: Source, reaching: Watch, row: Row) -> Watch:
    """The ratio of the rates of falling short of a step. At the last step, that is the denial rate ratio."""
    detail = detail_for(row, source.config, "refusal_ratio")
    measure = f"{vocabulary_of(source.config).denial_rate} ratio"
    if detail:
        measure = f"ratio of decisions {detail}"
    judged = source.rows("findings", audit=["fairness"], check=["refusal_ratio"])
    return replace(
        reaching,
        check="refusal_ratio",
        measure=measure,
        readings=[_complement(reading, detail) for reading in reaching.readings],
        unknown=[_complement(reading, detail) for reading in reaching.unknown],
        is_judged=bool(having(judged, detail=detail)),
    )


def _complement(reading: Reading, detail: str | None) -> Reading:
    about = About.one_group(str(reading.about.attribute), str(reading.about.group), detail)
    return replace(reading, about=about, value=1 - reading.value)
