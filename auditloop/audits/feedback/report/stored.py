"""What the headlines, the section and the monitor read of a stored run."""

from typing import Literal

from auditloop.audits.feedback.config import DEFAULT_TARGET_FPR
from auditloop.audits.feedback.report.trade import TRADES, Trade
from auditloop.core.roles import Roles
from auditloop.core.trades import trade_of
from auditloop.core.values import quoted, show
from auditloop.core.wording.templates import params_of
from auditloop.reports.kit.view import Row, Source, having


def is_observed(source: Source) -> bool:
    return source.config["feedback"].get("mode") == "observed"


def has_outcome_test(source: Source) -> bool:
    """Whether its log has labels only for the declined, as with searches."""
    findings = source.rows("findings", audit=["feedback"], check=["hit_rate"])
    return any(finding["attribute"] for finding in findings)


def judges_error_rates(source: Source) -> bool:
    """Beside an outcome test, that takes a limit of the user's."""
    findings = source.rows("findings", audit=["feedback"], check=["fpr_true", "fpr_figure", "fpr_ratio"])
    return bool(findings) or not has_outcome_test(source)


def judges_fpr(source: Source) -> bool:
    """Whether everyone's FPR is held to a limit."""
    return not source.rows("findings", audit=["feedback"], check=["fpr_figure"])


def fpr_limit_is_default(source: Source) -> bool:
    is_set = "feedback.fpr_true" in source.config.get("limits", {})
    return not is_set and source.config["feedback"].get("target_fpr") is None


def target_fpr(source: Source) -> float | None:
    """As stated, or the default where the run goes by that."""
    stated = source.config["feedback"].get("target_fpr")
    if stated is None and not is_observed(source):
        return DEFAULT_TARGET_FPR
    if fpr_limit_is_default(source) and judges_fpr(source):
        return DEFAULT_TARGET_FPR
    return stated


def trade(source: Source) -> Trade:
    """The one that the run's findings are worded in."""
    findings = source.rows("findings", audit=["feedback"]) if source.has("findings") else []
    for finding in findings:
        name = params_of(finding).get("trade") if finding["params"] else None
        if name in TRADES:
            return TRADES[name]
    return TRADES[trade_of(source.config)]


def scored_rounds(source: Source) -> list[Row]:
    """The rows of production's policy that have a true FPR."""
    settings = source.config["feedback"]
    rounds = source.rows(
        "feedback_rounds",
        policy=settings["policies"][:1],
        thresholding=settings["thresholds"][:1],
    )
    return [row for row in rounds if row["fpr_true"] is not None]


def last_scored_round(source: Source) -> list[Row]:
    """Its rows, for everyone and each group."""
    rounds = scored_rounds(source)
    if not rounds:
        return []
    return having(rounds, round=rounds[-1]["round"])


def pooled_span(source: Source) -> list[str] | None:
    """The first and the last period that observed mode's findings are of. None if all their rows are withheld."""
    bounds = source.rows("feedback_pooled_bounds")
    if not bounds:
        return None
    row = bounds[0]
    return [row["first_period"], row["last_period"]]


def favourable_cell(source: Source, outcome: Literal["label", "decision"]) -> str | None:
    """A good case, or an accepted one, in the user's own column and values. None if the run has no such column."""
    data = source.config["data"]
    column = data.get(outcome)
    roles = Roles(favourable=data.get("favourable"))
    if not column or not roles.states_favourable(outcome):
        return None
    values = []
    for value in roles.wanted_values(outcome):
        name = source.names.value(column, show(value))
        values.append(quoted(name))
    column_name = quoted(source.names.column(column))
    alternatives = " or ".join(values)
    return f"the column {column_name} has {alternatives}"
