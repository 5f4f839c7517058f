"""The rules that follow from the columns' roles, as queries that judge as Great Expectations does.

Every run has these rules, and importing the library takes longer than a small audit does.
"""

from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from auditloop.data.engine.partitions import Rows
from auditloop.data.engine.queries import KEY, Query, ShuffleKey
from auditloop.data.engine.sums import added
from auditloop.data.quality.rules import GateRule

# By expectation: the condition on a cell, and the rule's arguments that are its parameters.
_KEPT_IF = {
    "expect_column_values_to_not_be_null": ("true", []),
    "expect_column_values_to_be_between": ("c0::DOUBLE BETWEEN ? AND ?", ["min_value", "max_value"]),
    "expect_column_values_to_match_regex": ("regexp_matches(c0::VARCHAR, ?)", ["regex"]),
}
_N_REPEATED = "SELECT coalesce(sum(n), 0) FROM (SELECT count(*) AS n FROM rows GROUP BY c0, c1, c2) WHERE n > 1"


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


def evaluate_role_rule(rule: GateRule, rows: Rows) -> RuleResult:
    """Any but the rule that ids are unique."""
    arguments = rule.arguments
    n_rows = len(rows)
    if rule.expectation == "expect_table_row_count_to_be_between":
        success = n_rows >= arguments["min_value"]
        return RuleResult(success, was_evaluated=True, observed=n_rows, n_rows=None, n_missing=None, n_unexpected=None)
    column = str(rule.column)
    if rule.expectation == "expect_column_values_to_be_in_set":
        counts = rows.counts(column)
        n_known = int(counts.sum())
        n_kept = int(counts[counts.index.isin(arguments["value_set"])].sum())
    else:
        condition, names = _KEPT_IF[rule.expectation]
        parameters = [arguments[name] for name in names]
        query = Query(f"SELECT count(c0), count(c0) FILTER ({condition}) FROM rows", [column], parameters)
        n_known, n_kept = reduce(added, rows.answers(query, _only_row))
    if rule.expectation == "expect_column_values_to_not_be_null":
        return from_counts(rule, n_rows, 0, n_rows - n_known)
    return from_counts(rule, n_rows, n_rows - n_known, n_known - n_kept)


def evaluate_unique_rule(rule: GateRule, keys: pd.DataFrame) -> RuleResult:
    """`keys` has all the rows of its ids."""
    query = Query(_N_REPEATED, rule.arguments["column_list"])
    (n_repeated,) = _only_row(query.on_frame(keys))
    return from_counts(rule, len(keys), 0, n_repeated)


def may_repeat(rows: Rows, column: str) -> bool:
    """False if no two cells have the same hash, which is far less to shuffle than the cells."""
    by_hash = rows.shuffled(ShuffleKey.values([column]), [])
    return any(by_hash.each(_has_equal_keys))


def _has_equal_keys(frame: pd.DataFrame) -> bool:
    in_order = np.sort(frame[KEY].to_numpy())
    return bool((in_order[1:] == in_order[:-1]).any())


def _only_row(answer: pa.Table) -> list[int]:
    return [int(column[0].as_py()) for column in answer.columns]
