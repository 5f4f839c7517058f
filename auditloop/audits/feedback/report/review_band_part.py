"""The grid of the review band."""

from auditloop.audits.feedback.report import stored
from auditloop.audits.feedback.report.money_part import figure_or_bounds
from auditloop.audits.feedback.report.terms import name_periods
from auditloop.core.wording.figures import count, percent
from auditloop.core.wording.names import capital
from auditloop.reports.kit.view import Row, Source, plain, ranged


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
