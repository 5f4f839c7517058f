"""What the monitor pools of the recourse audit: each group's mean cost, and its recourse rate."""

from dataclasses import replace

import numpy as np

from auditloop.audits.recourse.methods.burden.ratios import MIN_PEOPLE
from auditloop.core.findings import About
from auditloop.core.watch import Reading, Watch
from auditloop.reports.kit.view import Row, Source, distinct, having

MIN_EFFECTIVE_N = 5  # people with recourse, for a period to say anything of their variance
EXACT = 0.01  # bounds on a mean that are closer than this, for their size, are one figure


def watches(source: Source) -> list[Watch]:
    all_groups = [row for row in source.rows("recourse_burden") if row["group"]]
    watched = []
    for attribute in distinct(all_groups, "attribute"):
        groups = having(all_groups, attribute=attribute)
        costed = [row for row in groups if row["standard_error"]]
        if costed:
            watched.append(Watch("burden", "ratio of the cost of recourse", "ratio", _readings(costed)))
        watched.append(Watch("reach", "lowest ratio of recourse rates", "ratio", _recourse_rates(groups)))
    return watched


def _recourse_rates(groups: list[Row]) -> list[Reading]:
    """A search may miss an action, so a rate is taken midway between its bounds. The reference has the highest."""
    readings = []
    for row in groups:
        if not row["reach_n"] or row["reach"] is None:
            continue
        low = row["reach"]
        high = max(low, row["reach_high"] or 0)
        reading = Reading(
            about=About.column(row["attribute"]),
            value=(low + high) / 2,
            n=row["n"],
            size=row["reach_n"],
            slack=(high - low) / 2 if high - low > EXACT else 0.0,
            group=row["group"],
        )
        readings.append(reading)
    if len(readings) < 2 or not any(reading.value for reading in readings):
        return []
    enough = min(MIN_PEOPLE, max(reading.size or 0 for reading in readings))
    candidates = [reading for reading in readings if (reading.size or 0) >= enough]
    highest = max(candidates, key=lambda reading: reading.value)
    return [replace(reading, is_reference=reading is highest) for reading in readings]


def _readings(rows: list[Row]) -> list[Reading]:
    """The reference is the lowest mean of those that have enough people or, if none has, the most people."""
    largest = max(row["effective_n"] for row in rows)
    enough = min(MIN_PEOPLE, largest)
    readings: list[Reading] = []
    candidates = []
    for row in rows:
        if row["effective_n"] < MIN_EFFECTIVE_N:
            continue
        reading = _reading(row)
        if row["effective_n"] >= enough:
            candidates.append((reading.value, len(readings)))
        readings.append(reading)
    if candidates:
        _, reference = min(candidates)
        readings[reference] = replace(readings[reference], is_reference=True)
    return readings


def _reading(row: Row) -> Reading:
    """A mean whose bounds differ is taken midway between them, and could be off by half their width."""
    mean = row["mean_cost"]
    low = row["mean_cost_low"]
    high = row["mean_cost_high"]
    slack = 0.0
    if high - low > EXACT * high:
        mean = (low + high) / 2
        slack = (high - low) / 2
    n = row["effective_n"]
    t_variance = (n - 1) / (n - 3)  # of Student's t, with n - 1 degrees of freedom
    return Reading(
        about=About.one_group(row["attribute"], row["group"]),
        value=mean,
        n=row["n_with_recourse"],
        error=row["standard_error"] * np.sqrt(t_variance),
        slack=slack,
    )
