"""Money in the section, the headlines and the monitor, from the stored tables."""

from collections.abc import Callable
from functools import partial

from auditloop.audits.feedback.report import stored
from auditloop.audits.feedback.report.money_messages import Figure, amount_in_words, basis_of_choice, costs_in_words
from auditloop.audits.feedback.report.terms import name_periods, policy_name
from auditloop.core.periods import ALL
from auditloop.core.values import show_money
from auditloop.core.wording.figures import NOTHING, Formatter, span
from auditloop.core.wording.names import capital
from auditloop.reports.kit.view import Grid, IntervalCell, Row, Source, having, plain, ranged

MAX_PERIODS = 12


def figure_or_bounds(name: str, show: Formatter) -> Callable[[Row], IntervalCell | str]:
    def cell(row: Row) -> IntervalCell | str:
        if row[name] is None:
            return span(row[f"{name}_low"], row[f"{name}_high"], show)
        return ranged(name, show)(row)

    return cell


def money_part(source: Source) -> Row | None:
    settings = source.config["feedback"]
    if not settings.get("amount"):
        return None
    grid = _periods_grid(source) if stored.is_observed(source) else _policies_grid(source)
    if not grid.rows:
        return None
    return {"grid": grid, "column": source.names.column(settings["amount"]), "margin": settings.get("margin")}


def observed_costs(source: Source) -> str:
    """For a headline: the money of the periods that the findings are of."""
    rows = source.rows("feedback_money", scope=["findings"])
    if not rows:
        return ""
    row = rows[0]
    costs = costs_in_words(
        _figure(row, "lost"), _figure(row, "good_declined"), source.currency, stored.trade(source).name
    )
    since_onset = source.rows("feedback_money", scope=["since_onset"])
    return f"{capital(costs)}. {_beyond_limit(source, (since_onset or rows)[0])}".rstrip()


def _beyond_limit(source: Source, row: Row) -> str:
    """Nothing unless it is shown to be above 0."""
    if not row["beyond_limit_low"]:
        return ""
    periods = name_periods([row["first_period"], row["last_period"]])
    amount = amount_in_words(_figure(row, "beyond_limit"), source.currency)
    return f"Of the good business {stored.trade(source).declined} in {periods}, {amount} is beyond the limit."


def policy_costs_change(source: Source, current: Row, best: Row) -> str:
    """For the advice: what the recommended policy costs, against production's."""
    show = partial(_shown, source.currency)
    words = stored.trade(source)
    basis = basis_of_choice(source.config["feedback"].get("margin"))
    if best is current:
        lost = amount_in_words(_figure(best, "lost"), source.currency)
        return f"{basis} It loses {lost}, and {words.declines} {show(best['good_declined'])} of good business."
    return (
        f"{basis} The loss goes from {show(current['lost'])} to {show(best['lost'])}, and good business "
        f"{words.declined} from {show(current['good_declined'])} to {show(best['good_declined'])}."
    )


def _figure(row: Row, name: str) -> Figure:
    return row[name], row[f"{name}_low"], row[f"{name}_high"]


def _shown(currency: str | None, amount: float | None) -> str:
    if amount is None:
        return NOTHING
    if amount < 0:
        return f"\N{MINUS SIGN}{show_money(-amount, currency)}"
    return show_money(amount, currency)


def _periods_grid(source: Source) -> Grid:
    show = partial(_shown, source.currency)
    words = stored.trade(source)
    stored_rows = source.rows("feedback_money")
    mature = having(stored_rows, scope="period")
    rows = mature[-MAX_PERIODS:]
    if len(mature) > 1:
        rows += having(stored_rows, scope="to_date")
    rows += having(stored_rows, scope="immature")[:MAX_PERIODS]
    columns = {
        "Period": _scope_name,
        f"Lost to {words.bad_outcomes}": figure_or_bounds("lost", show),
        f"Good business {words.declined}": figure_or_bounds("good_declined", show),
        "Holdout: lost": figure_or_bounds("holdout_lost", show),
        "Holdout: good business": figure_or_bounds("holdout_gained", show),
        "Holdout: net price": figure_or_bounds("holdout_price", show),
        "Review: stopped": figure_or_bounds("review_stopped", show),
        "Review: delayed": figure_or_bounds("review_delayed", show),
    }
    return source.grid(rows, columns)


def _scope_name(row: Row) -> str:
    if row["scope"] == "to_date":
        return "Running total"
    name = "All rows" if row["last_period"] == ALL else row["last_period"]
    return f"{name} (outcomes to come)" if row["scope"] == "immature" else name


def _policies_grid(source: Source) -> Grid:
    show = partial(_shown, source.currency)
    words = stored.trade(source)
    columns = {
        "Policy": lambda row: policy_name(row["policy"], row["thresholding"]),
        "Within the limit": lambda row: "Yes" if row["holds_target"] else "No",
        f"Lost to {words.bad_outcomes}": ranged("lost", show),
        f"Of that, {words.released}": plain("lost_to_holdout", show),
        f"Good business {words.declined}": ranged("good_declined", show),
        "Net price": ranged("net_price", show),
    }
    rows = [row for row in source.rows("feedback_policies") if row["lost"] is not None]
    return source.grid(rows, columns)
