"""Evaluating the gate's rules, a partition at a time where a rule allows it."""

import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import compress
from operator import itemgetter
from typing import Any

import numpy as np
import pandas as pd

from auditloop.core import values
from auditloop.core.errors import InputError, suggest
from auditloop.core.libraries import ignoring
from auditloop.data.config import DataConfig
from auditloop.data.engine.partitions import Rows
from auditloop.data.engine.queries import ShuffleKey
from auditloop.data.quality.rule_coercion import coerce
from auditloop.data.quality.rule_counts import (
    RuleResult,
    evaluate_role_rule,
    evaluate_unique_rule,
    from_counts,
    may_repeat,
)
from auditloop.data.quality.rules import PERIOD_KEY, REFUND_KEY, GateRule

_context_lock = threading.Lock()  # Great Expectations keeps its context in a global


def evaluate_rules(rules: list[GateRule], rows: Rows, config: DataConfig) -> list[RuleResult]:
    users_rules = [rule for rule in rules if rule.source == "config"]
    users_results = iter(_evaluate_users_rules(users_rules, rows, config))
    results = []
    for rule in rules:
        if rule.source == "config":
            results.append(next(users_results))
        elif rule.is_id_rule:
            results.append(_evaluate_id_rule(rule, rows, config))
        else:
            results.append(evaluate_role_rule(rule, rows))
    return results


def _evaluate_id_rule(rule: GateRule, rows: Rows, config: DataConfig) -> RuleResult:
    column = str(config.id)
    if len(rows.parts) > 1:
        if not may_repeat(rows, column):
            return from_counts(rule, len(rows), 0, 0)
        columns = [name for name in (column, config.time, rule.payments) if name]
        rows = rows.shuffled(ShuffleKey.values([column]), columns)
    by_partition = rows.each(partial(_evaluate_ids, rule, config))
    return _combine(rule, list(by_partition))


def _evaluate_ids(rule: GateRule, config: DataConfig, frame: pd.DataFrame) -> RuleResult:
    return evaluate_unique_rule(rule, _id_keys(frame, config, rule.payments))


def _evaluate_users_rules(rules: list[GateRule], rows: Rows, config: DataConfig) -> list[RuleResult]:
    """The rules that can take one partition at a time share one pass. Each of the others gets a pass of its own."""
    is_one_partition = len(rows.parts) == 1
    in_shared_pass = [is_one_partition or rule.is_row_wise for rule in rules]
    shared_rules = list(compress(rules, in_shared_pass))
    shared_results = iter(_evaluate_and_combine(shared_rules, rows, config))
    results = []
    for rule, is_shared in zip(rules, in_shared_pass, strict=True):
        if is_shared:
            results.append(next(shared_results))
        else:
            gathered = _gathered_for(rule, rows)
            results += _evaluate_and_combine([rule], gathered, config)
    return results


def _evaluate_and_combine(rules: list[GateRule], rows: Rows, config: DataConfig) -> list[RuleResult]:
    if not rules:
        return []
    by_partition = rows.each(partial(_evaluate_partition, rules, config))
    by_rule = zip(*by_partition, strict=True)
    return list(map(_combine, rules, by_rule))


def _evaluate_partition(rules: list[GateRule], config: DataConfig, frame: pd.DataFrame) -> list[RuleResult]:
    results = []
    with _batch_definition() as definition:
        for rule in rules:
            cells = _frame_for(rule, frame, config)
            results.append(_ask_library(rule, cells, config, definition))
    return results


def _combine(rule: GateRule, results: Sequence[RuleResult]) -> RuleResult:
    """The result for all rows, from those of the partitions."""
    if len(results) == 1:
        return results[0]
    uncounted = [result for result in results if result.n_unexpected is None]
    for result in uncounted:
        if not result.success:
            return result
    if uncounted:
        return uncounted[0]
    n_rows = n_missing = n_unexpected = 0
    for result in results:
        n_rows += result.n_rows or 0
        n_missing += result.n_missing or 0
        n_unexpected += result.n_unexpected or 0
    return from_counts(rule, n_rows, n_missing, n_unexpected)


# What a rule sees


def _gathered_for(rule: GateRule, rows: Rows) -> Rows:
    """What a rule about many rows needs, in as little memory as it can be judged in."""
    if rule.is_about_the_header:
        return Rows.of(rows.head)
    columns = _columns_read(rule, rows.head)
    if rule.expectation.endswith("be_unique"):
        return rows.regrouped(columns, person=None, seed=0, together=itemgetter(rule.columns))
    if not columns:  # it only counts them
        placeholders = np.zeros(len(rows), dtype=np.int8)
        return Rows.of(pd.DataFrame({"row": placeholders}))
    return Rows.of(rows.whole(dict.fromkeys(columns)))


def _frame_for(rule: GateRule, frame: pd.DataFrame, config: DataConfig) -> pd.DataFrame:
    """The library hashes all that it is given, so a rule gets no more than it reads."""
    if rule.is_about_the_header:  # it sees the user's columns, and none of ours
        header = frame.head(0)
        if config.time_from:
            return header.drop(columns=[config.time])
        return header
    columns = [name for name in _columns_read(rule, frame) if name in frame]
    if not columns:
        return frame.iloc[:, :1]
    return frame[columns]


def _columns_read(rule: GateRule, frame: pd.DataFrame) -> list[str]:
    condition = rule.row_condition
    in_condition = [name for name in frame if name in condition]
    return list(dict.fromkeys(rule.columns + in_condition))


def _id_keys(frame: pd.DataFrame, config: DataConfig, payments: str | None) -> pd.DataFrame:
    """For each row, what no other may share: its id and period and, for a refund, its amount."""
    ids, _ = pd.factorize(frame[config.id])
    periods = 0
    if config.time:
        periods = config.periods(frame).codes
    refunds: Any = 0.0
    if payments is not None and values.is_numeric(frame[payments]):
        paid = values.numbers(frame[payments])
        refunds = _refund_keys(ids, periods, paid)
    known_ids = np.where(ids < 0, np.nan, ids)
    keys = {config.id: known_ids, PERIOD_KEY: periods, REFUND_KEY: refunds}
    return pd.DataFrame(keys)


def _refund_keys(ids: np.ndarray, periods: np.ndarray | int, paid: np.ndarray) -> np.ndarray:
    """A line and a reversal of the same amount cancel, so each of the two gets a key of its own."""
    is_refund = paid < 0
    amounts = np.abs(paid)
    lines = pd.DataFrame({"id": ids, "period": periods, "amount": amounts, "is_refund": is_refund})
    has_a_refund = np.isin(ids, ids[is_refund])
    lines = lines[has_a_refund]
    rank_within_sign = lines.groupby(list(lines), dropna=False).cumcount()
    same_amount = lines.groupby(["id", "period", "amount"], dropna=False)
    n_refunds = same_amount["is_refund"].transform("sum")
    n_payments = same_amount["is_refund"].transform("size") - n_refunds
    is_cancelled = rank_within_sign < np.minimum(n_refunds, n_payments)
    cancelled = lines.index[is_cancelled].to_numpy()
    keys = np.where(is_refund, paid, 0.0)
    keys[cancelled] = cancelled + 1
    return keys


# The library, which is imported only for the user's own rules


def _ask_library(rule: GateRule, frame: pd.DataFrame, config: DataConfig, definition: Any) -> RuleResult:
    coerced = coerce(rule.expectation, rule.arguments, frame, config)
    batch = definition.get_batch({"dataframe": coerced.frame})
    expectation = _expectation(coerced.expectation, coerced.arguments)
    validation = batch.validate(expectation, result_format="BASIC")
    return _as_result(validation)


def _as_result(validation: Any) -> RuleResult:
    figures = validation.result
    return RuleResult(
        success=bool(validation.success),
        was_evaluated=bool(figures),
        observed=figures.get("observed_value"),
        n_rows=figures.get("element_count"),
        n_missing=figures.get("missing_count"),
        n_unexpected=figures.get("unexpected_count"),
    )


@contextmanager
def _batch_definition() -> Iterator[Any]:
    """One that takes any frame."""
    with _context_lock, ignoring(DeprecationWarning):  # of a row condition written as text, as TOML has it
        with warnings.catch_warnings():  # it adds filters of its own as it is imported
            import great_expectations as gx
            from great_expectations.data_context.types import base

        project = base.DataContextConfig(
            store_backend_defaults=base.InMemoryStoreBackendDefaults(init_temp_docs_sites=False),
            progress_bars=base.ProgressBarsConfig(globally=False),
            analytics_enabled=False,
        )
        context = gx.get_context(project_config=project, mode="ephemeral")
        source = context.data_sources.add_pandas("data")
        asset = source.add_dataframe_asset("rows")
        yield asset.add_batch_definition_whole_dataframe("all")


def _expectation(name: str, arguments: dict[str, Any]) -> Any:
    from great_expectations.exceptions import GreatExpectationsError
    from great_expectations.expectations import registry

    known = registry.list_registered_expectation_implementations()
    if name not in known:
        suggestion = suggest(name, known)
        raise InputError(f"data.expectations: the type {name!r} is unknown. {suggestion}")
    try:
        return registry.get_expectation_impl(name)(**arguments)
    except (ValueError, GreatExpectationsError) as error:
        one_line = " ".join(str(error).split())
        raise InputError(f"data.expectations: {name}: {one_line}") from None
