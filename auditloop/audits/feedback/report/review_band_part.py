"""The review band in the section, and on the first screen."""

from auditloop.audits.feedback.report import review_band_messages, stored
from auditloop.audits.feedback.report.messages import TEMPLATES
from auditloop.audits.feedback.report.money_part import figure_or_bounds
from auditloop.audits.feedback.report.sequels import sentences
from auditloop.audits.feedback.report.terms import name_periods
from auditloop.core.wording.figures import beside, count, percent
from auditloop.core.wording.names import capital
from auditloop.reports.kit.headlines import Headline, confidence_text, harm_of
from auditloop.reports.kit.view import Row, Source, plain, ranged

REVIEW_REFERRALS = "Look at the rules and features that send the group with the highest rate to review."


def review_band_part(source: Source) -> Row | None:
    rows = source.rows("feedback_review_band")
    if not rows:
        return None
    words = stored.trade(source)
    columns = {
        "Group": source.who,
        "Reviewed": plain("n_reviewed", count),
        f"Share of {words.cases}": ranged("reviewed"),
        f"Of those, {words.bad}": figure_or_bounds("found_bad", percent),
        capital(f"{words.good_cases} delayed"): plain("n_delayed", count),
        "Outcome not known": plain("n_unlabelled", count),
    }
    span = [rows[0]["first_period"], rows[0]["last_period"]]
    return {"scope": name_periods(span), "grid": source.grid(rows, columns)}


def review_headline(source: Source, finding: Row) -> Headline:
    groups = sentences(source, finding, review_band_messages.groups_reviewed)
    says = f"{groups} {source.statement(finding, TEMPLATES)} It should be at least {finding['limit']:g}."
    mildest = finding["high"] if finding["value"] is None else finding["value"]
    return Headline(
        findings=[finding],
        says=says.lstrip(),
        sure=confidence_text(finding, beside(finding["limit"])),
        next_step=REVIEW_REFERRALS,
        harm=harm_of(finding | {"value": mildest}),
    )
