"""What the monitor adds up of the gaming audit: each agent's excess."""

from auditloop.audits.gaming.findings import about_agent
from auditloop.audits.gaming.silence import excess_that_matters
from auditloop.core.watch import Reading, Watch
from auditloop.reports.kit.view import Row, Source

MAX_READINGS = 5000  # of codes, the most common first
MIN_EVENTS = 5  # of a code, in an agent of average size; with fewer, its excess is far from normal


def watches(source: Source) -> list[Watch]:
    settings = source.config["gaming"]
    summaries = [row for row in source.rows("gaming_summary") if row["n_ranked"]]
    if "codes" in settings:
        summaries = _most_common(summaries)
    readings: dict[tuple[str, str | None], list[Reading]] = {}
    for row in source.rows("gaming_agents", outcome=[summary["outcome"] for summary in summaries]):
        # As in its finding: on the common population, unless the agent has no place there or stands out only off it.
        is_own = "codes" in settings or row["excess"] is None or row.get("flagged_on") == "own cases"
        is_own &= row.get("own_excess") is not None
        excess, error = ("own_excess", "own_error") if is_own else ("excess", "standard_error")
        if row[excess] is not None:
            reading = Reading(
                about_agent(settings["agent"], row["agent"], row["outcome"]), row[excess], row["n"], error=row[error]
            )
            readings.setdefault((row["outcome"], row.get("peer_group")), []).append(reading)
    found = []
    for summary in summaries:
        own, least = readings[summary["outcome"], summary.get("peer_group")], summary["min_excess"]
        matters = max(excess_that_matters(summary["median_rate"], summary["binary"]), least)
        found.append(
            Watch(
                "excess",
                "excess over its peers",
                "outlier",
                own,
                as_percent=summary["binary"],
                least=least,
                matters=matters,
            )
        )
    return found


def _most_common(summaries: list[Row]) -> list[Row]:
    kept, n_readings = [], 0
    for row in sorted(summaries, key=lambda row: -row["median_rate"] * row["n_rows"]):
        if row["median_rate"] * row["n_rows"] >= MIN_EVENTS * row["n_agents"] and n_readings < MAX_READINGS:
            kept.append(row)
            n_readings += row["n_agents"]
    return kept
