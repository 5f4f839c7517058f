"""A row of the monitor, as a finding."""

from collections.abc import Sequence

from auditloop.core.findings import CROSSED, WORST_FIRST, growth_needed
from auditloop.core.values import quoted
from auditloop.reports.kit.view import Row, percent, ratio

MAX_PERIODS_AHEAD = 120
MAX_TRAIL = 36


def as_finding(row: Row) -> Row:
    named = {
        name: row[name]
        for name in ("key", "check", "subject", "status", "value", "limit", "n", "n_periods", "changed", "since")
    }
    return named | {"audit": "monitor", "title": f"{row['subject']}: {row['measure']}", "message": _message(row)}


def worth_telling(rows: Sequence[Row]) -> list[Row]:
    """Of one period's rows, those past a limit or changed and then the rest, each the furthest from its limit first."""

    def harm(row: Row) -> tuple:
        distance = abs((row["value"] or 0) - (row["limit"] or 0)) / (row["limit"] or 1)
        place = WORST_FIRST.index(row["status"])
        return row["status"] not in CROSSED, not row["changed"], place, -distance if place < 2 else distance

    return sorted(rows, key=harm)


def trail(rows: Sequence[Row]) -> list[Row]:
    """What a chart needs of one key's rows."""
    names = ("period", "value", "low", "high", "period_value", "limit", "as_percent")
    return [{name: None if row[name] == float("inf") else row[name] for name in names} for row in rows[-MAX_TRAIL:]]


def _message(row: Row) -> str:
    show = percent if row["as_percent"] else ratio
    against = f" against {quoted(row['reference_group'])}" if row["reference_group"] and row["group"] else ""
    whose = "by" if row["attribute"] and not row["group"] else "for"
    periods = (
        f"the {row['n_periods']:,} periods from {row['pooled_from']}" if row["n_periods"] > 1 else row["pooled_from"]
    )
    ends = f"{show(row['low'])} to {show(row['high'])}"
    figure = ends if row["value"] is None else f"{show(row['value'])} ({ends})"
    sentences = [f"Over {periods}, the {row['measure']} {whose} {row['subject']}{against} is {figure}.", _verdict(row)]
    if row["changed"]:
        sentences.append(
            f"It changed in {row['since']}" + (f", from {show(row['before'])}." if row["before"] is not None else ".")
        )
    return " ".join(sentences)


def _verdict(row: Row) -> str:
    if row["limit"] is None:
        return "There are too few others to say what is ordinary."
    limit = percent(row["limit"]) if row["as_percent"] else f"{row['limit']:.3g}"
    if row["status"] in CROSSED:
        return f"That is surely past the limit of {limit}."
    if row["status"] == "ok":
        return "That rules out a harm that matters."
    verdict = f"That does not yet settle the limit of {limit}."
    if None in (row["value"], row["low"], row["high"]):
        return verdict
    ahead = row["n_periods"] * (growth_needed(row["value"], row["low"], row["high"], row["limit"]) - 1)
    return (
        f"{verdict} About {max(1, round(ahead))} more period(s) like these would."
        if ahead < MAX_PERIODS_AHEAD
        else verdict
    )
