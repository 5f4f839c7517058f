"""Burden: what the refused of each group would have to spend, each from their own values."""

import json
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import t as student

from auditloop.audits.recourse.cheapest import Cheapest
from auditloop.audits.recourse.features import plain
from auditloop.core import values
from auditloop.core.findings import About, Findings
from auditloop.core.roles import Roles
from auditloop.core.sampling import Sampling
from auditloop.core.stats import ALPHA, against_highest, share, weighted_median

MIN_PEOPLE = 20  # with a way, for a group's mean cost to be compared
Row = dict[str, Any]


def burden_rows(attribute: str, groups: pd.Categorical, weight: np.ndarray, costs: np.ndarray) -> list[Row]:
    """The arrays are over the refused."""
    codes, rows = groups.codes, []
    for code in np.unique(codes):
        own, sampling = costs[codes == code], Sampling(weight[codes == code])
        has_way = np.isfinite(own)
        found, of_found = own[has_way], sampling.take(has_way)
        helped, size = sampling.counts(has_way)
        row: Row = {"attribute": attribute, "group": groups.categories[code] if code >= 0 else None}
        row |= {"n": len(own), "n_with_recourse": len(found)}
        row |= {"effective_n": of_found.n_people, "reach": float(share(helped, size)), "reach_n": size}
        if row["effective_n"]:
            row["mean_cost"], error = of_found.mean(found)
            row["median_cost"] = weighted_median(found, of_found.weight)
        if row["effective_n"] >= 2:
            row["standard_error"] = error
            row["ci_low"], row["ci_high"] = _interval(row, ALPHA)
        rows.append(row)
    return rows


def _interval(row: Row, alpha: float) -> tuple[float, float]:
    """Student's, on the logarithm of the mean: costs are positive, and skewed."""
    if not row["mean_cost"]:
        return 0.0, 0.0
    factor = np.exp(student.isf(alpha / 2, row["effective_n"] - 1) * row["standard_error"] / row["mean_cost"])
    return row["mean_cost"] / factor, row["mean_cost"] * factor


def report(findings: Findings, attribute: str, rows: list[Row], least: int) -> None:
    known = [row for row in rows if row["group"] is not None and row["n"] >= least and row["reach_n"]]
    if len(known) < 2 or not any(row["reach"] for row in known):
        return  # the finding on gaps says why nothing could be compared
    _report_reach(findings, attribute, known)
    costed = [row for row in known if row["effective_n"] >= MIN_PEOPLE and row["mean_cost"] > 0]
    if len(costed) < 2:
        message = f"Too few refused people have a way to be accepted to compare its cost by {attribute}."
        message += f" It takes {MIN_PEOPLE} in each of two groups."
        findings.add("burden", About.column(attribute), message, None)
        return
    lightest = min(costed, key=lambda row: row["mean_cost"])
    alpha = ALPHA / (len(costed) * (len(costed) - 1) / 2)  # any pair could have been the comparison
    for row in sorted(costed, key=lambda row: -row["mean_cost"]):
        if row is lightest:
            continue
        ends = np.array([(1, 1) if other is row else _ratio_interval(row, other, alpha) for other in costed])
        ratio = row["mean_cost"] / lightest["mean_cost"]
        message = (
            f"By {attribute}, the refused of the group {values.quoted(row['group'])} would have to make changes that "
            f"cost {row['mean_cost']:.3g} on average, against {lightest['mean_cost']:.3g} for "
            f"{values.quoted(lightest['group'])}: {ratio:.2f} times as much."
        )
        counts = {"n": min(row["n_with_recourse"], lightest["n_with_recourse"]), "affected": row["n"]}
        findings.judge("burden", About.one_group(attribute, row["group"]), message, ratio, *ends.max(axis=0), **counts)


def _ratio_interval(row: Row, other: Row, alpha: float) -> tuple[float, float]:
    error = np.hypot(*(each["standard_error"] / each["mean_cost"] for each in (row, other)))
    factor = np.exp(student.isf(alpha / 2, min(row["effective_n"], other["effective_n"]) - 1) * error)
    ratio = row["mean_cost"] / other["mean_cost"]
    return ratio / factor, ratio * factor


def _report_reach(findings: Findings, attribute: str, rows: list[Row]) -> None:
    """A mean cost leaves out those with no way at all, so the group with most of them is judged too."""
    helped, n = (np.array([row[name] for row in rows]) for name in ("n_with_recourse", "n"))
    shares, size = (np.array([row[name] for row in rows]) for name in ("reach", "reach_n"))
    low, high = against_highest(shares * size, size)
    worst, best = int(shares.argmin()), int(shares.argmax())
    message = f"By {attribute}, a way to be accepted was found for {shares[best]:.1%} of the refused in every group."
    if round(shares[worst], 3) < round(shares[best], 3):
        message = (
            f"By {attribute}, a way to be accepted was found for {shares[worst]:.1%} of the refused in the group "
            f"{values.quoted(rows[worst]['group'])}, against {shares[best]:.1%} in "
            f"{values.quoted(rows[best]['group'])}: a ratio of {shares[worst] / shares[best]:.2f}."
        )
    counts = {"n": min(n[worst], n[best]), "affected": n[worst] - helped[worst]}
    findings.judge(
        "reach", About.column(attribute), message, shares[worst] / shares[best], low.min(), high.min(), **counts
    )


def people_columns(frame: pd.DataFrame, roles: Roles, cheapest: Cheapest) -> dict[str, Any]:
    """Each refused row's cheapest action."""
    found = np.isfinite(cheapest.cost)
    actions: list[dict[str, Any]] = [{} for _ in cheapest.cost]
    for place in sorted(cheapest.movable, key=lambda place: cheapest.domains[place].feature.name):
        domain = cheapest.domains[place]
        changed = np.flatnonzero(cheapest.best[:, place] != cheapest.own[:, place])
        for person, value in zip(changed, domain.values.take(cheapest.best[changed, place]), strict=True):
            actions[person][domain.feature.name] = plain(value)
    text = np.array([json.dumps(action) if action else None for action in actions], dtype=object)
    columns = {"action": text[cheapest.person]}
    columns["cost"] = np.where(found, cheapest.cost, np.nan)[cheapest.person]
    if roles.id:
        columns["id"] = frame[roles.id].take(cheapest.refused).map(values.show, na_action="ignore").to_numpy(object)
    return columns
