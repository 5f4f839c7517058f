"""From format 2 to 3: its tables. Its findings are sentences, and its rates carry no effective sample size.

Format 2 gained columns as it went, so a run may or may not have one that is filled in here.
"""

import json
import re
from collections.abc import Callable
from typing import Any

import pyarrow as pa

from auditloop.core.result import FINDINGS, Table
from auditloop.core.roles import JOIN
from auditloop.core.unknowns import means_unknown
from auditloop.core.wording.common import plain_text
from auditloop.stats.distributions import norm
from auditloop.stats.proportions import share

Row = dict[str, Any]
Read = Callable[[str], pa.Table]

_Z = norm.isf(0.025)
_KEY_PART = re.compile(r"((?:\\.|[^|\\])*)(?:\||$)", re.DOTALL)
_ESCAPED = re.compile(r"\\(.)")
# By table, each new column, with its rate and the stem of its interval's columns.
_EFFECTIVE_SIZES = {
    "fairness_groups": {"effective_n": ("rate", "ci")},
    "fairness_errors": {
        "wrongly_refused_effective_n": ("wrongly_refused", "wrongly_refused"),
        "wrongly_accepted_effective_n": ("wrongly_accepted", "wrongly_accepted"),
    },
    "feedback_rounds": {"fpr_true_effective_n": ("fpr_true", "fpr_true")},
    "gaming_agents": {"observed_effective_n": ("observed_rate", "observed")},
}
# By table, each column that early runs lack, and the one whose values it had then.
_SAME_AS = {
    "recourse_burden": {
        "effective_n": "n_with_recourse",
        "mean_cost_low": "mean_cost",
        "mean_cost_high": "mean_cost",
    },
}
# By pooled table, the one that has the same figures by period.
_BY_PERIOD = {
    "feedback_pooled_bounds": "feedback_bounds",
    "feedback_pooled_coverage": "feedback_coverage",
    "feedback_pooled_hit_rates": "feedback_hit_rates",
}
# Of the checks whose figures have had one unit throughout.
_UNITS = {
    "fairness.impact_ratio": "ratio",
    "fairness.refusal_ratio": "ratio",
    "fairness.adjusted_odds_ratio": "ratio",
    "fairness.wrongly_refused": "points",
    "fairness.wrongly_accepted": "points",
    "fairness.calibration": "points",
    "fairness.amount_gap": "standard deviations",
    "feedback.fpr_true": "share",
    "feedback.fpr_ratio": "ratio",
    "feedback.tpr_lost": "share",
    "model.agreement": "share",
    "recourse.burden": "ratio",
    "strategic.reinforcing_errors": "share",
}


def upgrade_table(name: str, table: pa.Table, read: Read) -> pa.Table:
    if name == FINDINGS.name:
        return _findings(table)
    if name == "fairness_groups":
        table = _with_unknown_groups(table)
    if name == "recourse_burden":
        table = _with_reach(table)
    if name == "feedback_bounds":
        table = _with_judged_period(table)
        table = _with_class_sizes(table, read)
    for column, original in _SAME_AS.get(name, {}).items():
        if column not in table.column_names:
            copy = table[original].cast(pa.float64())
            table = table.append_column(column, copy)
    for column, (rate, stem) in _EFFECTIVE_SIZES.get(name, {}).items():
        if column not in table.column_names:
            table = table.append_column(column, _effective_sizes(table, rate, stem))
    return table


def missing_table(declared: Table, read_current: Read) -> pa.Table:
    """A feedback run with no pooled tables judged one period, whose rows those get. Any other table is empty."""
    if declared.name not in _BY_PERIOD:
        return declared.build()
    bounds = read_current("feedback_bounds").to_pylist()
    judged = {row["period"] for row in bounds if row["judged"]}
    by_period = read_current(_BY_PERIOD[declared.name])
    rows = []
    for row in by_period.to_pylist():
        period = row["period"]
        if period in judged:
            row.update(first_period=period, last_period=period)
            rows.append(row)
    return pa.Table.from_pylist(rows, declared.schema)


def as_plain_text(finding: Row) -> None:
    """Give a finding the kind and parameters that keep its sentence, and the `detail` that its key holds."""
    params = {"text": finding["message"]}
    finding.update(
        kind=plain_text.kind,
        params=json.dumps(params, ensure_ascii=False),
        detail=_detail(finding["key"]),
    )


def _findings(table: pa.Table) -> pa.Table:
    findings = table.to_pylist()
    for finding in findings:
        as_plain_text(finding)
        check = f"{finding['audit']}.{finding['check']}"
        finding["unit"] = _UNITS.get(check)
    return FINDINGS.build(findings)


def _detail(key: str) -> str | None:
    """The last part of `audit.check|attribute|group|detail`."""
    parts = _KEY_PART.findall(key)
    if len(parts) < 4:
        return None
    return _ESCAPED.sub(r"\1", parts[3]) or None


def _with_unknown_groups(table: pa.Table) -> pa.Table:
    """Early runs took a word such as Unknown for a group. It stays one only if it was the reference."""
    rows = table.to_pylist()
    for row in rows:
        group = row["group"]
        if group is None:
            is_unknown = True
        else:
            has_unknown_part = any(map(means_unknown, group.split(JOIN)))
            is_unknown = has_unknown_part and group != row["reference_group"]
        if is_unknown:
            row["reason"] = "the group is unknown"
    return pa.Table.from_pylist(rows, table.schema)


def _with_reach(table: pa.Table) -> pa.Table:
    """Early runs stored only the counts of the share that has recourse."""
    if "reach" in table.column_names:
        return table
    reach = share(
        table["n_with_recourse"].to_numpy(),
        table["n"].to_numpy(),
    )
    return table.append_column("reach", pa.array(reach, pa.float64(), from_pandas=True))


def _with_judged_period(table: pa.Table) -> pa.Table:
    """Early runs judged their last period."""
    if "judged" in table.column_names:
        return table
    periods = table["period"].to_pylist()
    is_last = [period == periods[-1] for period in periods]
    return table.append_column("judged", pa.array(is_last, pa.bool_()))


def _with_class_sizes(table: pa.Table, read: Read) -> pa.Table:
    """Early runs lack the size of a rate's denominator. The group's labelled rows stand in for it."""
    if "class_n" in table.column_names:
        return table
    n_labelled = {}
    for row in read("feedback_coverage").to_pylist():
        n_labelled[_group_in_period(row)] = row["n_labelled"]
    sizes = []
    for row in table.to_pylist():
        sizes.append(n_labelled.get(_group_in_period(row)))
    return table.append_column("class_n", pa.array(sizes, pa.float64()))


def _group_in_period(row: Row) -> tuple:
    return row["period"], row["attribute"], row["group"]


def _effective_sizes(table: pa.Table, rate: str, stem: str) -> pa.Array:
    intervals = table.select([rate, f"{stem}_low", f"{stem}_high"])
    sizes = []
    for row in intervals.to_pylist():
        sizes.append(_size_of_wilson_interval(*row.values()))
    return pa.array(sizes, pa.float64())


def _size_of_wilson_interval(rate: float | None, low: float | None, high: float | None) -> float | None:
    """Either end e of a 95% Wilson interval solves (rate - e)² = z² e (1 - e) / n."""
    if rate is None or low is None or high is None:
        return None
    end = low if rate > 0.5 else high
    if end == rate:
        return None
    margin = rate - end
    return _Z**2 * end * (1 - end) / margin**2
