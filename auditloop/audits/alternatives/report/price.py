"""An alternative's price, and the gaps that it widens, in words. The finding, the first screen and the card share them.

Each takes rows of the alternatives tables, or the same columns from a finding's parameters.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from auditloop.core.wording.figures import NOTHING, Formatter, Rounded, span
from auditloop.core.wording.names import Names

Row = Mapping[str, Any]
PER = 1000
MAX_EACH_WAY = 2  # groups that gain, and groups that lose
MAX_GAPS = 3
MEASURES = {
    "wrongly_refused": "wrong refusals",
    "wrongly_approved": "wrong approvals",
    "calibration": "calibration",
}


@dataclass(frozen=True)
class TradeWords:
    cases: str
    approvals: str
    bad_outcomes: str  # among the approved


_NEUTRAL = TradeWords("applications", "approvals", "approvals that turn out badly")
_BY_TRADE = {
    "lending": TradeWords("applications", "approvals", "defaults"),
    "fraud": TradeWords("cases", "approvals", "frauds let through"),
    "inspection": TradeWords("cases", "favourable decisions", "missed finds"),
}


def words_of(trade: str) -> TradeWords:
    return _BY_TRADE.get(trade, _NEUTRAL)


def per_thousand(share: float | None) -> str:
    if share is None:
        return NOTHING
    n = PER * share
    if abs(n) >= 9.95 or isinstance(share, Rounded):
        return f"{n:z,.0f}"
    return f"{n:z.1f}"


def signed_per_thousand(share: float | None) -> str:
    shown = per_thousand(share)
    return f"+{shown}" if share and share > 0 else shown


def points(share: float | None) -> str:
    if share is None:
        return NOTHING
    decimals = 0 if isinstance(share, Rounded) else 1
    return f"{100 * share:z.{decimals}f}"


def with_interval(row: Row, name: str, show: Formatter) -> str:
    interval = span(row[f"{name}_low"], row[f"{name}_high"], show)
    return f"{show(row[name])} ({interval})"


def overall_price(model: Row, trade: str) -> str:
    words = words_of(trade)
    gained = with_interval(model, "gained", per_thousand)
    lost = with_interval(model, "lost", per_thousand)
    text = f"Per {PER:,} {words.cases}, {gained} {words.approvals} are gained and {lost} are lost"
    if model["extra_bad"] is None:
        return f"{text}."
    return f"{text}, and {words.bad_outcomes} change by {with_interval(model, 'extra_bad', signed_per_thousand)}."


def most_changed(groups: Sequence[Row]) -> list[Row]:
    """The groups that gain most, and then those that lose most."""
    by_net = sorted(groups, key=lambda group: group["net"])
    gaining = [group for group in reversed(by_net) if group["net"] > 0]
    losing = [group for group in by_net if group["net"] < 0]
    return gaining[:MAX_EACH_WAY] + losing[:MAX_EACH_WAY]


def price_by_group(groups: Sequence[Row], names: Names, trade: str) -> str:
    """Of the `most_changed`."""
    if not groups:
        return ""
    words = words_of(trade)
    changes = []
    for group in groups:
        who = names.who(group["attribute"], group["group"])
        changes.append(f"{who} {with_interval(group, 'net', signed_per_thousand)}")
    return f"Net {words.approvals} per {PER:,} of a group's {words.cases}: {'; '.join(changes)}."


def most_widened(gaps: Sequence[Row]) -> list[Row]:
    """Those that are significantly wider or, if none is, the one that could have widened most."""
    wider = [gap for gap in gaps if gap["is_wider"]]
    if wider:
        return sorted(wider, key=lambda gap: -gap["widening_low"])[:MAX_GAPS]
    return sorted(gaps, key=lambda gap: -gap["widening_high"])[:1]


def widened_gaps(gaps: Sequence[Row], names: Names, n_compared: int, n_wider: int) -> str:
    """`gaps` are the `most_widened`. The counts take in any that may not be shown."""
    if not n_compared:
        return "Gaps in error rates and calibration could not be compared, for want of known outcomes."
    if not n_wider:
        text = f"None of {n_compared} gaps in error rates or calibration is shown to widen."
        if gaps and gaps[0]["widening_high"] > 0:
            text += f" That in {_gap_name(gaps[0], names)} could, by up to {points(gaps[0]['widening_high'])} points."
        return text
    listed = []
    for gap in gaps:
        if gap["is_wider"]:
            listed.append(f"{_gap_name(gap, names)}, by {with_interval(gap, 'widening', points)} points")
    n_more = n_wider - len(listed)
    if not listed:
        return f"It widens {n_wider} of {n_compared} gaps in error rates or calibration, whose figures are withheld."
    if n_more:
        listed.append(f"and {n_more} more")
    return f"It widens the gap in {'; '.join(listed)}."


def _gap_name(gap: Row, names: Names) -> str:
    group = names.who(gap["attribute"], gap["group"])
    reference = names.who(gap["attribute"], gap["reference_group"])
    return f"{MEASURES[gap['measure']]} between {group} and {reference}"
