"""The outcome test on the first screen, and its charts and grid in the section."""

from auditloop.audits.feedback.report import stored
from auditloop.audits.feedback.report.messages import TEMPLATES
from auditloop.core.findings import CROSSED, Finding
from auditloop.core.wording.figures import NOTHING, beside, count, ratio_limit, span
from auditloop.core.wording.names import capital
from auditloop.core.wording.templates import params_of
from auditloop.reports.kit import charts
from auditloop.reports.kit.charts import Axis
from auditloop.reports.kit.headlines import Headline, confidence_text, harm_of
from auditloop.reports.kit.view import MAX_PARTS, MAX_ROWS, Grid, Row, Source, distinct, having, plain, ranged

REVIEW_GROUNDS = "Review the grounds recorded for this group's cases, and who decided them."


def deserves_a_headline(finding: Row) -> bool:
    """A lower hit rate is no sign of a lower bar in a group that is searched less often."""
    if finding["status"] in CROSSED:
        return True
    params = params_of(finding)
    return params.get("decline_rate", 0) > params.get("reference_decline_rate", 0)


def hit_rate_headline(source: Source, finding: Row) -> Headline:
    trade = stored.trade(source)
    typed = Finding.of_row(finding, TEMPLATES)
    is_settled = finding["status"] in CROSSED
    how_many = ""
    if finding["affected"]:
        how_many = f"{count(finding['affected'])} {trade.declines} of this group"
    says = typed.render(source.names)
    if is_settled:
        says += f" The ratio should be at least {ratio_limit(finding['limit'])}."
    return Headline(
        findings=[finding],
        says=says,
        sure=confidence_text(finding, beside(finding["limit"])),
        how_many=how_many,
        next_step=f"Review the grounds recorded for this group's {trade.declines}, by place and by who decided.",
        harm=harm_of(finding),
    )


def hit_rate_part(source: Source) -> Row | None:
    """None unless the run has an outcome test."""
    if not stored.has_outcome_test(source):
        return None
    rows = _joined_rows(source)
    declined = stored.trade(source).declined
    drawn = []
    for attribute in distinct(rows, "attribute")[:MAX_PARTS]:
        groups = [row for row in source.shown(having(rows, attribute=attribute)) if row["group"]][:MAX_ROWS]
        by = f"by {source.names.column(attribute)}"
        decline_rates = _points(source, groups, "decline_rate", "decline_rate")
        hit_rates = _points(source, groups, "hit_rate", "ci")
        drawn.append(charts.intervals(f"How often {declined}, {by}", decline_rates, Axis(f"Share {declined}", ".0%")))
        drawn.append(charts.intervals(f"Hit rate, {by}", hit_rates, Axis("Hit rate", ".0%")))
    return {"charts": drawn, "groups": _grid(source, rows)}


def _joined_rows(source: Source) -> list[Row]:
    """Each row of hit rates, with its group's share that is declined."""
    coverage = {(row["attribute"], row["group"]): row for row in source.rows("feedback_pooled_coverage")}
    rows = []
    for row in source.rows("feedback_pooled_hit_rates"):
        of_group = coverage.get((row["attribute"], row["group"]), {})
        shares = {name: of_group.get(name) for name in ("decline_rate", "decline_rate_low", "decline_rate_high")}
        rows.append(row | shares)
    return rows


def _points(source: Source, rows: list[Row], column: str, ends: str) -> list[Row]:
    points = []
    for row in rows:
        point = {
            "label": source.group(row),
            "value": row[column],
            "low": row[f"{ends}_low"],
            "high": row[f"{ends}_high"],
        }
        points.append(point)
    return points


def _grid(source: Source, rows: list[Row]) -> Grid:
    trade = stored.trade(source)
    columns = {
        "Group": source.who,
        f"Share {trade.declined}": ranged("decline_rate"),
        capital(trade.declines): plain("n", count),
        "With a known outcome": plain("n_labelled", count),
        "Hit rate": ranged("hit_rate", ends="ci"),
        "Hit rate, whatever the unknown outcomes": _bounds,
    }
    return source.grid(rows, columns)


def _bounds(row: Row) -> str:
    if row["hit_rate"] is not None:
        return NOTHING
    return span(row["low"], row["high"])
