"""The gate: every rule is evaluated, and a broken one stops the run or becomes a finding."""

from collections.abc import Sequence
from typing import Any

from pandas.api.types import is_number

from auditloop.core.errors import GateError
from auditloop.core.findings import About, Findings
from auditloop.core.result import Table
from auditloop.data.config import DataConfig
from auditloop.data.engine.partitions import Rows
from auditloop.data.quality import messages
from auditloop.data.quality.rule_counts import RuleResult
from auditloop.data.quality.rule_evaluation import evaluate_rules
from auditloop.data.quality.rules import GateRule, configured_rules, role_rules

VALIDATION = Table(
    "validation",
    "rule",
    column="text: the column; null for a rule about the whole table",
    rule="text: the rule, in words",
    expectation="text: its Great Expectations type",
    source="text: `role` or `config`",
    success="bool: whether it held",
    n_checked="int: the rows that it looked at",
    n_broken="int: those that broke it; null for a rule about a column as a whole",
    observed="text: what such a rule found, unless that is one row's cell",
    severity="text: `critical` stops the run; `warning` and `info` are only reported",
)
Row = dict[str, Any]


def validate(
    rows: Rows, config: DataConfig, chances: Sequence[str] = (), filled: Sequence[str] = (), payments: str | None = None
) -> list[Row]:
    """The rows of the validation table. Raises GateError, which has them too, if a critical rule is broken.

    Args:
        rows: The typed rows.
        config: The roles, and the user's own rules.
        chances: Columns that an audit reads as probabilities.
        filled: Columns that an audit needs some values in.
        payments: The column in which a reversal is negative. Such a line may have the id of the one that it reverses.
    """
    rules = role_rules(rows, config, chances, filled, payments)
    rules += configured_rules(config)
    results = evaluate_rules(rules, rows, config)
    table = list(map(_as_row, rules, results))
    failures = []
    for row in _broken(table, "critical"):
        clause = messages.broken_rule_clause(
            row["column"], row["rule"], row["n_broken"], row["n_checked"], row["observed"]
        )
        failures.append(clause)
    if failures:
        raise GateError(f"The data did not pass its checks: {'; '.join(failures)}.", table)
    return table


def warnings_of(rows: Sequence[Row]) -> Findings:
    """The broken rules that the user set to `warning`, from the rows of the validation table."""
    findings = Findings("data", {})
    for row in _broken(rows, "warning"):
        column = row["column"]
        n_broken = row["n_broken"]
        about = About(column or "the table", column, detail=row["rule"])
        if n_broken is None:
            message = messages.broken_rule(n_broken=None, n_checked=None, observed=row["observed"])
        else:
            message = messages.broken_rule(n_broken=n_broken, n_checked=row["n_checked"], observed=None)
        findings.add("expectation", about, message, crossed=True, affected=n_broken)
    return findings


def sees_every_column(config: DataConfig) -> bool:
    rules = configured_rules(config)
    return any(rule.is_about_the_header for rule in rules)


def expectation_columns(config: DataConfig) -> list[str]:
    columns = []
    for rule in configured_rules(config):
        columns += rule.columns
    return columns


def conditions(config: DataConfig) -> str:
    """The rules' row conditions, in whose text the further columns that they need are named."""
    rules = configured_rules(config)
    return " ".join(rule.row_condition for rule in rules if rule.row_condition)


def _broken(rows: Sequence[Row], severity: str) -> list[Row]:
    return [row for row in rows if not row["success"] and row["severity"] == severity]


def _as_row(rule: GateRule, result: RuleResult) -> Row:
    is_about_rows = result.n_rows is not None
    return {
        "column": rule.column,
        "rule": rule.description,
        "expectation": rule.expectation,
        "source": rule.source,
        "severity": rule.severity,
        "n_checked": result.n_rows,
        "n_broken": result.n_unexpected if is_about_rows else None,
        "success": result.success,
        "observed": _observed(rule, result),
    }


def _observed(rule: GateRule, result: RuleResult) -> str | None:
    if not result.was_evaluated and not result.success:
        return "it could not be evaluated; check the column's type"
    if result.n_rows is None:  # the counts are of distinct values
        if result.n_missing:
            return f"{result.n_missing:,} of the values in no row"
        if result.n_unexpected:
            return f"{result.n_unexpected:,} other value(s)"
    if rule.observes_an_aggregate and is_number(result.observed):
        return f"{result.observed:,.10g}"
    return None
