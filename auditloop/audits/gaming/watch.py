"""What the monitor adds up of the gaming audit: each agent's excess."""

from auditloop.audits.gaming.findings import about_agent, excess_that_matters
from auditloop.core.watch import Reading, Watch
from auditloop.reports.kit.view import Source


def watches(source: Source) -> list[Watch]:
    column, found = source.config["gaming"]["agent"], []
    for summary in source.rows("gaming_summary"):
        if not summary["n_ranked"]:
            continue
        readings = []
        for row in source.rows("gaming_agents", outcome=[summary["outcome"]]):
            if row["excess"] is not None:
                about = about_agent(column, row["agent"], row["outcome"])
                readings.append(Reading(about, row["excess"], row["n"], error=row["standard_error"]))
        least = summary["min_excess"]
        matters = max(excess_that_matters(summary["median_rate"], summary["binary"]), least)
        measure = "excess over the median agent"
        found.append(
            Watch("excess", measure, "outlier", readings, as_percent=summary["binary"], least=least, matters=matters)
        )
    return found
