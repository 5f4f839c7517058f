"""The rules that follow from the columns' roles, judged as Great Expectations judges them.

Every run has these rules, and importing the library takes longer than a small audit does.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pandas as pd

from auditloop.data.quality.rules import GateRule

Arguments = dict[str, Any]


@dataclass(frozen=True)
class RuleResult:
    """A rule about a column as a whole has no `n_rows`, and its other counts are of distinct values."""

    success: bool
    was_evaluated: bool
    observed: Any
    n_rows: int | None
    n_missing: int | None
    n_unexpected: int | None


def from_counts(rule: GateRule, n_rows: int, n_missing: int, n_unexpected: int) -> RuleResult:
    """A missing cell neither keeps nor breaks a rule. Of the others, the share `mostly` must keep it."""
    n_judged = n_rows - n_missing
    success = True
    if n_judged:
        share_kept = (n_judged - n_unexpected) / n_judged
        success = share_kept >= rule.arguments.get("mostly", 1)
    return RuleResult(
        success, was_evaluated=True, observed=None, n_rows=n_rows, n_missing=n_missing, n_unexpected=n_unexpected
    )


def evaluate_role_rule(rule: GateRule, frame: pd.DataFrame) -> RuleResult:
    arguments = rule.arguments
    n_rows = len(frame)
    if rule.expectation == "expect_table_row_count_to_be_between":
        success = n_rows >= arguments["min_value"]
        return RuleResult(success, was_evaluated=True, observed=n_rows, n_rows=None, n_missing=None, n_unexpected=None)
    if rule.expectation == "expect_compound_columns_to_be_unique":
        is_repeated = frame.duplicated(arguments["column_list"], keep=False)
        return from_counts(rule, n_rows, 0, int(is_repeated.sum()))
    cells = frame[rule.column].dropna()
    n_missing = n_rows - len(cells)
    if rule.expectation == "expect_column_values_to_not_be_null":
        return from_counts(rule, n_rows, 0, n_missing)
    is_kept = _IS_KEPT[rule.expectation](cells, arguments)
    n_unexpected = len(cells) - int(is_kept.sum())
    return from_counts(rule, n_rows, n_missing, n_unexpected)


def _is_between(cells: pd.Series, arguments: Arguments) -> pd.Series:
    return cells.astype(float).between(arguments["min_value"], arguments["max_value"])


def _is_in_set(cells: pd.Series, arguments: Arguments) -> pd.Series:
    return cells.isin(arguments["value_set"])


def _matches(cells: pd.Series, arguments: Arguments) -> pd.Series:
    return cells.astype(str).str.contains(arguments["regex"])


_IS_KEPT: dict[str, Callable[[pd.Series, Arguments], pd.Series]] = {
    "expect_column_values_to_be_between": _is_between,
    "expect_column_values_to_be_in_set": _is_in_set,
    "expect_column_values_to_match_regex": _matches,
}
