"""What `auditloop holdout` prints, and its summary for --json."""

from dataclasses import dataclass
from itertools import pairwise

from auditloop.audits.base import Advice, Row
from auditloop.audits.feedback.methods.holdout_design import HoldoutPlan, HoldoutPlanner
from auditloop.audits.feedback.report.trade import Trade
from auditloop.core.periods import ALL
from auditloop.core.values import show, show_money
from auditloop.core.wording.figures import count
from auditloop.core.wording.names import capital

_HOW_TO_RUN = [
    "Let each through at random, with its band's probability. Log that probability for all of them, and whether each",
    "was let through; name the two columns in feedback.propensity and feedback.released.",
]


@dataclass(frozen=True)
class HoldoutPrice:
    """What a plan is expected to lose, and the turnover of the good cases that it lets through."""

    cost: float
    good_business: float
    margin: float | None
    currency: str | None

    @property
    def net(self) -> float | None:
        if self.margin is None:
            return None
        return self.cost - self.margin * self.good_business


def holdout_advice(
    planner: HoldoutPlanner,
    plan: HoldoutPlan,
    score_name: str | None,
    is_priced: bool,
    price: HoldoutPrice | None,
    trade: Trade,
) -> Advice:
    bands = _bands(planner, plan, is_priced)
    summary = {
        "period": planner.period,
        "score": score_name,
        "width": plan.width,
        "blocked": plan.n_declined,
        "let_through": round(plan.n_released),
        "fraud": round(plan.expected_bad.sum(), 1),
        "cost": round(plan.expected_cost.sum()) if is_priced else None,
        "good_business": round(price.good_business) if price else None,
        "net_price": round(price.net) if price and price.net is not None else None,
        "bands": bands,
    }
    lines = [
        *_overview(planner, plan, is_priced, trade),
        *_net_price(price),
        "",
        *_table(bands, score_name, is_priced, trade),
        "",
        *_HOW_TO_RUN,
    ]
    if score_name is None:
        lines.append("With data.score, the plan goes by score band.")
    if not is_priced:
        lines.append("With --cost or feedback.amount, the plan has a price.")
    return Advice(summary, lines)


def _bands(planner: HoldoutPlanner, plan: HoldoutPlan, is_priced: bool) -> list[Row]:
    edges = [None, *planner.edges.tolist(), None]
    bands = []
    for index, (low, high) in enumerate(pairwise(edges)):
        n_declined = int(plan.declined[index])
        propensity = float(plan.propensity[index])
        band = {
            "from": low,
            "under": high,
            "blocked": n_declined,
            "chance": propensity,
            "let_through": round(n_declined * propensity),
            "fraud": round(plan.expected_bad[index], 1),
            "cost": round(plan.expected_cost[index]) if is_priced else None,
        }
        bands.append(band)
    return bands


def _overview(planner: HoldoutPlanner, plan: HoldoutPlan, is_priced: bool, trade: Trade) -> list[str]:
    scope = f"a period like {planner.period}"
    if planner.period == ALL:
        scope = "as many cases as the log has"
    n_released = count(plan.n_released)
    n_declined = count(plan.n_declined)
    n_bad = count(plan.expected_bad.sum())
    points = 100 * plan.width
    expectation = f"Expect about {n_bad} {trade.bad_outcomes} among them"
    if is_priced:
        cost = count(plan.expected_cost.sum())
        expectation += f", at a cost of about {cost}"
    return [
        f"In {scope}, let about {n_released} of the {n_declined} {trade.declined_cases} through.",
        "Nine times in ten or more, the false positive rate's 95% confidence interval is then at most "
        f"{points:.2f} points wide, once the outcomes are known.",
        f"{expectation}. {_grounds(planner)}",
    ]


def _net_price(price: HoldoutPrice | None) -> list[str]:
    if price is None or not price.good_business:
        return []
    gained = show_money(price.good_business, price.currency)
    turnover = (
        f"About {gained} of good business comes through with them, if a band's good and bad cases are of like amounts."
    )
    if price.margin is not None and price.net is not None:
        outcome = "net price" if price.net >= 0 else "net gain"
        net = show_money(abs(price.net), price.currency)
        return [turnover, f"At a margin of {100 * price.margin:g}%, that is a {outcome} of about {net}."]
    break_even = price.cost / price.good_business
    pays = f"It pays for itself at a margin of {break_even:.0%}." if break_even <= 1 else "No margin covers the cost."
    return [turnover, f"{pays} With feedback.margin, the plan has a net price."]


def _grounds(planner: HoldoutPlanner) -> str:
    """Of the expected number of bad outcomes."""
    if planner.prior_source == "pilot":
        n_pilot = count(planner.n_pilot.sum())
        return f"That rests on the {n_pilot} cases let through so far."
    if planner.prior_source == "precision":
        return "That rests on the middle of feedback.precision."
    return "That is a guess: nothing is known of their outcomes, so half are taken to be unfavourable."


def _table(bands: list[Row], score_name: str | None, is_priced: bool, trade: Trade) -> list[str]:
    header = [score_name or "Band", capital(trade.declined), "Probability", "Let through", capital(trade.bad)]
    if is_priced:
        header.append("Cost")
    rows = [header]
    for band in bands:
        cells = [
            _band_name(band["from"], band["under"]),
            count(band["blocked"]),
            f"{band['chance']:g}",
            count(band["let_through"]),
            f"{band['fraud']:,.1f}",
        ]
        if is_priced:
            cells.append(count(band["cost"]))
        rows.append(cells)
    return _aligned(rows)


def _aligned(rows: list[list[str]]) -> list[str]:
    widths = []
    for column in zip(*rows, strict=True):
        widths.append(max(map(len, column)))
    lines = []
    for row in rows:
        cells = map(str.rjust, row, widths)
        lines.append("  " + "  ".join(cells))
    return lines


def _band_name(low: float | None, high: float | None) -> str:
    if low is None and high is None:
        return "all"
    if low is None:
        return f"under {show(high)}"
    if high is None:
        return f"{show(low)} and over"
    return f"{show(low)} to under {show(high)}"
