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
        # Too few agents for the test on own cases, or a run of store format 1, leave the common population.
        excess, error = ("excess", "standard_error") if row.get("own_excess") is None else ("own_excess", "own_error")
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
