"""The Great Expectations gate: rules that follow from the columns' roles, and the user's own."""

import threading
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from auditloop.core import values
from auditloop.core.errors import GateError, InputError, suggest
from auditloop.core.findings import About, Findings
from auditloop.core.libraries import ignoring
from auditloop.core.result import Table
from auditloop.data.config import DataConfig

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
    observed="text: what such a rule found",
    severity="text: `critical` stops the run; `warning` and `info` are only reported",
)
_COLUMN_KEYS = ("column", "column_A", "column_B")
_PERIOD = "\0period"
_one_context = threading.Lock()  # Great Expectations keeps its context in a global


@dataclass(frozen=True)
class Rule:
    column: str | None
    words: str
    kind: str
    arguments: dict[str, Any]
    source: str = "role"
    severity: str = "critical"


def sees_every_column(config: DataConfig) -> bool:
    return any("table_column" in str(rule.get("type")) for rule in config.expectations)


def expectation_columns(config: DataConfig) -> list[str]:
    named = [rule[key] for rule in config.expectations for key in _COLUMN_KEYS if key in rule]
    return [*named, *(name for rule in config.expectations for name in rule.get("column_list", ()))]


def conditions(config: DataConfig) -> str:
    """The rules' row conditions, in whose text the further columns that they need are named."""
    return " ".join(str(rule["row_condition"]) for rule in config.expectations if "row_condition" in rule)


def _rules(frame: pd.DataFrame, config: DataConfig, chances: Sequence[str], filled: Sequence[str]) -> list[Rule]:
    def rule(column: str, words: str, kind: str, **arguments: Any) -> Rule:
        return Rule(column, words, f"expect_column_{kind}", {"column": column, **arguments})

    def numeric(column: str, words: str, **limits: float) -> Rule:
        if values.is_numeric(frame[column]):
            return rule(column, words, "values_to_be_between", **limits)
        return rule(column, words, "values_to_match_regex", regex=r"^\s*[+-]?\d*\.?\d+\s*$")

    rules = [Rule(None, "has rows", "expect_table_row_count_to_be_between", {"min_value": 1})]
    for column in dict.fromkeys([*config.protected, *filter(None, [config.decision]), *filled]):
        rules.append(rule(column, "is not empty throughout", "values_to_not_be_null", mostly=0.5 / len(frame)))
    if config.label and not config.lists_values("label"):
        counts = frame[config.label].value_counts()
        meanings = {each: values.meaning(each) for each in counts.index.tolist()}
        outcomes = list(dict.fromkeys(each for each in meanings.values() if each not in values.NOT_A_VALUE))
        allowed = [each for each, meaning in meanings.items() if meaning not in outcomes[2:]]
        if allowed:
            words = "has at most two values" + (", or data.unfavourable lists them" if outcomes[2:] else "")
            rules.append(rule(config.label, words, "values_to_be_in_set", value_set=allowed))
    if config.id:
        rules.append(rule(config.id, "is never missing", "values_to_not_be_null"))
        unique = {"column_list": [config.id, _PERIOD]}
        rules.append(Rule(config.id, "is unique within a period", "expect_compound_columns_to_be_unique", unique))
    if config.weight:
        rules.append(rule(config.weight, "is never missing", "values_to_not_be_null"))
        rules.append(numeric(config.weight, "is a number of at least 0", min_value=0, max_value=1e300))
    if config.score:
        rules.append(numeric(config.score.column, "is a finite number", min_value=-1e300, max_value=1e300))
    rules += [numeric(column, "is a chance, from 0 to 1", min_value=0, max_value=1) for column in chances]
    for own in config.expectations:
        arguments = {key: value for key, value in own.items() if key != "type"}
        kind = str(own.get("type", ""))
        details = ", ".join(f"{key} = {value}" for key, value in arguments.items() if key not in ("column", "severity"))
        words = kind.removeprefix("expect_").removeprefix("column_").replace("_", " ") + (
            f" ({details})" if details else ""
        )
        severity = str(own.get("severity", "critical")).lower()
        rules.append(Rule(own.get("column"), words, kind, arguments, "config", severity))
    return rules


def validate(
    frame: pd.DataFrame, config: DataConfig, chances: Sequence[str] = (), filled: Sequence[str] = ()
) -> list[dict[str, Any]]:
    """The rows of the validation table. `chances` and `filled` are the columns that audits add rules for."""
    rules = _rules(frame, config, chances, filled)
    with _one_context, ignoring(DeprecationWarning):  # of a row condition written as text, as TOML has it
        with warnings.catch_warnings():  # it adds filters of its own as it is imported
            import great_expectations as gx
            from great_expectations.data_context.types import base

        project = base.DataContextConfig(
            store_backend_defaults=base.InMemoryStoreBackendDefaults(init_temp_docs_sites=False),
            progress_bars=base.ProgressBarsConfig(globally=False),
            analytics_enabled=False,
        )
        source = gx.get_context(project_config=project, mode="ephemeral").data_sources.add_pandas("data")
        whole = source.add_dataframe_asset("rows").add_batch_definition_whole_dataframe("all")
        rows = []
        for rule in rules:
            batch = whole.get_batch({"dataframe": _seen_by(rule, frame, config)})
            rows.append(_row(rule, batch.validate(_expectation(gx, rule), result_format="BASIC")))
    if message := _failure(rows):
        raise GateError(message, rows)
    return rows


def _seen_by(rule: Rule, frame: pd.DataFrame, config: DataConfig) -> pd.DataFrame:
    """A rule about the table's columns sees the user's, and none of ours."""
    if _PERIOD in rule.arguments.get("column_list", ()):
        return frame[[config.id]].assign(**{_PERIOD: config.periods(frame).codes if config.time else 0})
    if "table_column" in rule.kind and config.time_from:
        return frame.drop(columns=config.time)
    return frame


def _expectation(gx: Any, rule: Rule) -> Any:
    from great_expectations.expectations.registry import (
        get_expectation_impl,
        list_registered_expectation_implementations,
    )

    known = list_registered_expectation_implementations()
    if rule.kind not in known:
        raise InputError(f"data.expectations: the type {rule.kind!r} is unknown. {suggest(rule.kind, known)}")
    try:
        return get_expectation_impl(rule.kind)(**rule.arguments)
    except (ValueError, gx.exceptions.GreatExpectationsError) as error:
        raise InputError(f"data.expectations: {rule.kind}: {' '.join(str(error).split())}") from None


def _row(rule: Rule, outcome: Any) -> dict[str, Any]:
    result = outcome.result
    observed = result.get("observed_value")
    # Only figures are kept, since lists of values would put people's own cells in the report.
    observed = f"{observed:,.10g}" if pd.api.types.is_number(observed) else None
    if not result and not outcome.success:
        observed = "it could not be evaluated; check the column's type"
    row = {"column": rule.column, "rule": rule.words, "expectation": rule.kind, "source": rule.source}
    row["severity"] = rule.severity
    counts = {"n_checked": result.get("element_count"), "n_broken": result.get("unexpected_count")}
    return row | counts | {"success": bool(outcome.success), "observed": observed}


def _broken(row: dict[str, Any]) -> str:
    subject = f"column {row['column']!r}" if row["column"] else "the table"
    count = row["n_broken"]
    found = f"found: {row['observed']}" if count is None else f"{count:,} of {row['n_checked']:,} rows break it"
    return f'{subject} fails the rule "{row["rule"]}" ({found})'


def _failure(rows: list[dict[str, Any]]) -> str | None:
    """What stopped the gate, in one message."""
    broken = [_broken(row) for row in rows if not row["success"] and row["severity"] == "critical"]
    return f"The data did not pass its checks: {'; '.join(broken)}." if broken else None


def warnings_of(rows: Sequence[dict[str, Any]]) -> Findings:
    """The broken rules that the user set to `warning`."""
    findings = Findings("data", {})
    for row in rows:
        if not row["success"] and row["severity"] == "warning":
            about = About(row["column"] or "the table", row["column"], detail=row["rule"])
            findings.add(
                "expectation", about, f"The run went on, though {_broken(row)}.", True, affected=row["n_broken"]
            )
    return findings
