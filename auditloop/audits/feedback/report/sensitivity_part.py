"""The sensitivity analysis in the section, and on the first screen."""

from dataclasses import replace

from auditloop.audits.feedback.report import sensitivity_messages as messages
from auditloop.audits.feedback.report import stored
from auditloop.audits.feedback.report.messages import TEMPLATES
from auditloop.audits.feedback.report.sequels import sentences, sequel_of
from auditloop.audits.feedback.report.series import largest_segments
from auditloop.core.findings import Finding
from auditloop.core.wording.figures import percent, span
from auditloop.core.wording.names import capital
from auditloop.core.wording.templates import params_of
from auditloop.reports.kit import charts
from auditloop.reports.kit.charts import Axis
from auditloop.reports.kit.headlines import Headline
from auditloop.reports.kit.view import Grid, Row, Source, distinct, having, plain

MODEST_CONFOUNDING = 1.5  # a gap that stands up to this is on the first screen
_TABULATED = (1, 2, 3, 5)
_MAX_DRAWN = 5


def sensitivity_part(source: Source) -> Row | None:
    rates = source.rows("feedback_sensitivity_rates")
    notes = _notes(source)
    if not rates or not notes or notes[0].get("withheld"):
        return None
    trade = stored.trade(source)
    side = params_of(notes[0])["side"]
    unlabelled, labelled = messages.sides(side, trade.name)
    direction = "riskier" if side == "declined" else "safer"
    titles = {
        "fpr": capital(f"{trade.good_cases}: share {trade.declined}"),
        "tpr": capital(f"{trade.bad_cases}: share {trade.declined}"),
    }
    x = Axis(f"Up to how many times {direction}", zero=False)
    return {
        "unlabelled": unlabelled,
        "labelled": labelled,
        "direction": direction,
        "compared": Finding.of_row(notes[0], TEMPLATES).statement(source.names),
        "caveats": sentences(source, notes[0], messages.recorded_after_decision, messages.no_overlap),
        "charts": _charts(source, having(rates, metric="fpr"), x, titles["fpr"]),
        "grid": _grid(source, rates, titles),
    }


def standing_gap(source: Source, finding: Row) -> Headline | None:
    """For a ratio that is undetermined, though it is past its limit under a modest assumption."""
    gap = sequel_of(finding, messages.gap_stands_unless)
    if gap is None or gap.params["confounding"] < MODEST_CONFOUNDING:
        return None
    return Headline(
        findings=[finding],
        says=sentences(source, finding, messages.gap_stands_unless),
        sure="The records alone cannot settle it",
        why=sentences(source, finding, messages.confounding_yardstick),
        next_step="State feedback.confounding if you can bound that factor, or run a holdout.",
    )


def with_assumptions(source: Source, headline: Headline) -> Headline:
    """An item says what its verdict assumes of confounding, and how much more the verdict would withstand."""
    finding = headline.findings[0]
    assumed = sentences(source, finding, messages.confounding_assumed)
    if finding.get("withheld") and finding["check"] in ("fpr_true", "fpr_ratio"):  # so it has lost its own words
        assumed = " ".join(sentences(source, note, messages.confounding_assumed) for note in _notes(source))
    if not assumed:
        return headline
    sure = headline.sure
    stands = sentences(source, finding, messages.gap_stands_unless, messages.confounding_yardstick)
    if headline.is_crossed and stands:
        sure = f"{sure}. {stands}"
    return replace(headline, says=f"{headline.says} {assumed}", sure=sure)


def _notes(source: Source) -> list[Row]:
    return source.rows("findings", audit=["feedback"], check=["overlap"])


def _charts(source: Source, rates: list[Row], x: Axis, title: str) -> list[charts.Chart | None]:
    """A band for each group. Where two bands are apart, so are the groups."""
    drawn = []
    for attribute in distinct(rates, "attribute") or [None]:
        points = []
        for _, rows in largest_segments(source, having(rates, attribute=attribute))[:_MAX_DRAWN]:
            name = source.who(rows[0])
            for row in rows:
                points.append(
                    {"x": row["confounding"], "y": None, "low": row["low"], "high": row["high"], "series": name}
                )
        name = f"By {source.names.column(attribute)}" if attribute else "Everyone"
        drawn.append(charts.curves(name, points, x, Axis(title, ".0%")))
    return drawn


def _grid(source: Source, rates: list[Row], titles: dict[str, str]) -> Grid:
    stated = source.config["feedback"].get("confounding")
    values = sorted({*_TABULATED, stated or 1})
    rows: dict[tuple[str, ...], Row] = {}
    for row in rates:
        wide = rows.setdefault((row["attribute"], row["group"], row["metric"]), dict(row))
        wide[f"at {row['confounding']:g}"] = span(row["low"], row["high"])
    columns = {"Group": source.who, "Rate": plain("metric", titles.__getitem__)}
    for value in values:
        heading = "No difference" if value == 1 else f"Up to {value:g} times"
        columns[heading] = plain(f"at {value:g}")
    columns["With no case like them"] = plain("no_overlap", percent)
    return source.grid(list(rows.values()), columns, labels=2)
