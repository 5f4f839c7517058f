"""What the monitor adds up of the recourse audit: each group's mean cost."""

import numpy as np

from auditloop.audits.recourse.burden import MIN_PEOPLE
from auditloop.core.findings import About
from auditloop.core.watch import Reading, Watch
from auditloop.reports.kit.view import Source, distinct, having

FEWEST = 5  # people with a way, for a period to say anything of their spread


def watches(source: Source) -> list[Watch]:
    if not source.has("recourse_burden"):
        return []
    rows = [
        row for row in source.rows("recourse_burden") if row["group"] and row["mean_cost"] and row["standard_error"]
    ]
    found = []
    for attribute in distinct(rows, "attribute"):
        people = {
            row["group"]: row.get("effective_n") or row["n_with_recourse"] for row in having(rows, attribute=attribute)
        }
        own = [row for row in having(rows, attribute=attribute) if people[row["group"]] >= FEWEST]
        enough = min(MIN_PEOPLE, max(people.values()))
        lightest = min(
            (row for row in own if people[row["group"]] >= enough), key=lambda row: row["mean_cost"], default=None
        )
        readings = []
        for row in own:
            n = people[row["group"]]
            error = row["standard_error"] * np.sqrt((n - 1) / (n - 3))  # the variance of Student's t
            about = About.one_group(attribute, row["group"])
            readings.append(
                Reading(about, row["mean_cost"], row["n_with_recourse"], error=error, is_reference=row is lightest)
            )
        found.append(Watch("burden", "ratio of the cost of recourse", "ratio", readings))
    return found
