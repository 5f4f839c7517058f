"""`fairness_readings`, for a run that lacks it, from the intervals that the run did store.

Those say nothing of covariances, so all the error of a comparison is put on the group, and rates by proxy are taken to
be as correlated as they could be. The pooled intervals are then, if anything, too wide.
"""

import json
import math
from collections.abc import Callable
from typing import Any

import pyarrow as pa

from auditloop.stats.distributions import norm
from auditloop.stats.estimate import ALPHA, Z

Row = dict[str, Any]
NAME = "fairness_readings"
MIN_OVERLAP = 0.5  # for a verdict


def derived_rows(config: Row, read: Callable[[str], pa.Table]) -> list[Row]:
    """`read` gives the run's tables as they are today."""
    amounts = config["fairness"].get("amounts", {})
    adjusted = _adjusted(read("fairness_adjusted").to_pylist(), amounts)
    calibration = _calibration(read("findings").to_pylist())
    proxied = _proxied(read("fairness_proxied").to_pylist())
    return [*adjusted, *calibration, *proxied]


def _adjusted(stored: list[Row], amounts: Row) -> list[Row]:
    by_question: dict[tuple, list[Row]] = {}
    for row in stored:
        if row["measure"] == "odds_ratio" or row["outcome"] in amounts:
            by_question.setdefault((row["attribute"], row["outcome"]), []).append(row)
    rows = []
    for (attribute, outcome), gaps in by_question.items():
        judged = list(filter(_was_judged, gaps))
        if not judged:
            continue
        shared = {"check": "adjusted_odds_ratio", "attribute": attribute, "n_groups": len(gaps) + 1}
        if outcome in amounts:
            shared.update(check="amount_gap", amount=outcome, standard_deviation=_standard_deviation(judged))
        rows.append(shared | _reference(gaps[0]["reference_group"], gaps[0]["reference_n"]))
        rows += [shared | _effect(gap) for gap in judged]
    return rows


def _was_judged(gap: Row) -> bool:
    has_overlap = gap["overlap"] is None or gap["overlap"] >= MIN_OVERLAP
    return has_overlap and gap["estimate"] is not None and gap["ci_low"] is not None


def _standard_deviation(gaps: list[Row]) -> float | None:
    for gap in gaps:
        if gap["standardised"]:
            return gap["estimate"] / gap["standardised"]
    return None


def _reference(group: str, n: int) -> Row:
    return {"group": group, "n": n, "is_reference": True, "value": 0.0, "standard_error": 0.0}


def _effect(gap: Row) -> Row:
    scale = math.log if gap["measure"] == "odds_ratio" else float
    standard_error = (scale(gap["ci_high"]) - scale(gap["ci_low"])) / (2 * Z)
    judged = gap["flexible"] if gap["agrees"] is False else gap["estimate"]
    row = {
        "group": gap["group"],
        "n": gap["n"],
        "is_reference": False,
        "value": scale(judged),
        "standard_error": standard_error,
    }
    if gap["flexible"] is not None:
        row.update(flexible=scale(gap["flexible"]), flexible_error=standard_error)
    return row


def _calibration(findings: list[Row]) -> list[Row]:
    """Only its findings have it, with the size of the smaller group. Before format 3 they lack its direction."""
    by_attribute: dict[str, list[Row]] = {}
    for finding in findings:
        if finding["audit"] == "fairness" and finding["check"] == "calibration" and finding["group"]:
            by_attribute.setdefault(finding["attribute"], []).append(finding)
    rows = []
    for attribute, compared in by_attribute.items():
        gaps = [finding for finding in compared if finding["kind"] == "fairness.calibration_gap"]
        if not gaps:
            continue
        shared = {"check": "calibration", "attribute": attribute, "n_groups": len(compared) + 1}
        z = norm.isf(ALPHA / len(compared) / 2)
        reference = json.loads(gaps[0]["params"])["reference"]
        rows.append(shared | _reference(reference, max(gap["n"] for gap in gaps)))
        for gap in gaps:
            sign = 1 if json.loads(gap["params"])["is_underrated"] else -1
            row = {
                "group": gap["group"],
                "n": gap["affected"],
                "is_reference": False,
                "value": sign * gap["value"],
                "standard_error": (gap["value"] - gap["low"]) / z,
            }
            rows.append(shared | row)
    return rows


def _proxied(stored: list[Row]) -> list[Row]:
    """A rate that was held to 0 or 1 has lost its value, and is left out."""
    linear = [row for row in stored if row["estimator"] == "linear"]
    rows = []
    for row in linear:
        rate = row["rate"]
        if rate is None or not 0 < rate < 1:
            continue
        if row["ci_low"] == 0 and row["ci_high"] == 1:
            continue
        margin = max(rate - row["ci_low"], row["ci_high"] - rate)
        reading = {
            "check": "impact_ratio",
            "attribute": row["attribute"],
            "n_groups": sum(other["attribute"] == row["attribute"] for other in linear),
            "group": row["group"],
            "n": row["n"],
            "is_reference": row["group"] == row["reference_group"],
            "value": rate,
            "standard_error": math.sqrt(2) * margin / Z,
        }
        rows.append(reading)
    return rows
