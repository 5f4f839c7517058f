"""The guesses as a commented audit.toml."""

import json
import re
import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np

from auditloop.cli.starter.expectations import propose_rules
from auditloop.cli.starter.guesses import Guesses, ProfiledColumn, TimeGuess
from auditloop.core.text import TEXT
from auditloop.core.values import is_numeric, meaning, show
from auditloop.data.config import TO_CHOOSE, DataConfig

REPLAY_PERIODS = 5
MAX_VALUES = 10  # that are listed one by one
_OUTCOME_COMMENTS = {"label": "the true outcome", "decision": "what production decided"}
_HMDA_ACTIONS = {
    "1": "originated",
    "2": "approved, not accepted",
    "3": "denied",
    "4": "withdrawn",
    "5": "closed as incomplete",
    "6": "purchased from another lender",
    "7": "preapproval denied",
    "8": "preapproval approved, not accepted",
}


def propose(guesses: Guesses, data: DataConfig, name: str, cautions: Sequence[str]) -> str:
    has_outcome = guesses.decision or guesses.label or guesses.score
    is_about_decisions = guesses.agent is None or (guesses.protected and has_outcome)
    n_rows = len(guesses.columns[0].cells)
    name = re.sub(r"[^\w.-]+", "-", name)
    name = name.strip(".-")[:100] or "audit"
    lines = [
        f'# Proposed from {n_rows:,} rows. Replace each "{TO_CHOOSE}", read the rest, then run auditloop check.',
        _line("name", name),
        "",
        "[data]",
    ]
    for key, value in data.model_dump(exclude_defaults=True).items():
        lines.append(_line(key, value))
    if is_about_decisions:
        lines += _protected_lines(guesses)
        lines += _outcome_lines(guesses)
    lines += _column_lines(guesses)
    lines += _time_lines(guesses.time)
    lines += _cautions(guesses, data, cautions)
    lines += _expectation_lines(guesses, bool(is_about_decisions))
    if is_about_decisions:
        lines += _audit_lines(guesses)
    if guesses.agent:
        gaming = _gaming_lines(guesses.agent, guesses)
        lines += ["", "# Which agents report more than others would for the same cases."]
        lines += _off(gaming) if is_about_decisions else gaming
    lines += ["", "# The columns:"]
    for column in guesses.columns:
        lines.append(f"#   {_toml(column.name)}: {_describe(column)}")
    return "\n".join(lines) + "\n"


def _toml(value: Any) -> str:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, list):
        items = ", ".join(map(_toml, value))
        return f"[{items}]"
    if isinstance(value, dict):
        pairs = [_line(key, item) for key, item in value.items()]
        return f"{{ {', '.join(pairs)} }}"
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return json.dumps(value, ensure_ascii=False, default=str)


def _line(key: str, value: Any, comment: str = "") -> str:
    is_bare_key = key.isidentifier() and key.isascii()
    if not is_bare_key:
        key = _toml(key)
    line = f"{key} = {_toml(value)}"
    if comment:
        line += f"  # {comment}"
    return line


def _comment(text: str) -> list[str]:
    return textwrap.wrap(text, 118, initial_indent="# ", subsequent_indent="# ")


def _off(lines: list[str]) -> list[str]:
    """Commented out."""
    commented = []
    for line in lines:
        if line and not line.startswith("#"):
            line = f"# {line}"
        commented.append(line)
    return commented


def _names(columns: Sequence[ProfiledColumn]) -> list[str]:
    return [column.name for column in columns]


def _describe(column: ProfiledColumn) -> str:
    cells = column.cells
    if column.distinct <= MAX_VALUES:
        parts = [f"{_toml(value)} ({count:,})" for value, count in cells.value_counts().items()]
    elif is_numeric(cells):
        parts = [f"{column.distinct:,} numbers from {cells.min():g} to {cells.max():g}"]
    else:
        parts = [f"{column.distinct:,} different values"]
    if missing := int(cells.isna().sum()):
        parts.append(f"{missing:,} missing")
    return ", ".join(parts)


def _protected_lines(guesses: Guesses) -> list[str]:
    names = _names(guesses.protected) or [TO_CHOOSE]
    lines = [_line("protected", names, "the columns whose groups are compared")]
    if guesses.also_protected:
        lines += _comment(f"These say much the same: {_toml(_names(guesses.also_protected))}")
    edges = {}
    for column in guesses.protected:
        if is_numeric(column.cells) and column.distinct > 12:
            is_code = column.cells.isin(column.codes)
            known = column.cells[~is_code]
            spans_forty = known.min() < 40 <= known.max()
            edges[column.name] = [40 if spans_forty else known.median()]
    if edges:
        lines.append(_line("bins", edges, "where each is cut into groups"))
    return lines


def _outcome_lines(guesses: Guesses) -> list[str]:
    outcomes = {}
    if guesses.label:
        outcomes["label"] = guesses.label
    if guesses.decision:
        outcomes["decision"] = guesses.decision
    lines = []
    for role, column in outcomes.items():
        lines.append(_line(role, column.name, _OUTCOME_COMMENTS[role]))
        lines += _value_lines(column)
    if not outcomes and not guesses.score:
        lines.append(_line("decision", TO_CHOOSE, "the column of what production decided"))
        lines.append(_line("favourable", TO_CHOOSE, "the decision that a person wants"))
    if outcomes:
        lines += _favourable_lines(outcomes)
    if guesses.score:
        score = {"column": guesses.score.name, "favourable": TO_CHOOSE}
        line = _line("score", score, 'its good end, "low" or "high"; add a cutoff if there is a pass mark')
        lines += _off([line]) if outcomes else [line]
    return lines


def _value_lines(column: ProfiledColumn) -> list[str]:
    counts = column.cells.value_counts().sort_index(key=lambda index: index.astype(TEXT))
    is_hmda = column.words == "action taken" and set(map(show, counts.index)) <= set(_HMDA_ACTIONS)
    lines = []
    for value, count in counts.items():
        known_as = f" (in HMDA: {_HMDA_ACTIONS[show(value)]})" if is_hmda else ""
        lines.append(f"#   {_toml(value)}: {count:,} rows{known_as}")
    if missing := int(column.cells.isna().sum()):
        lines.append(f"#   empty: {missing:,} rows, which are undecided")
    return lines


def _favourable_lines(outcomes: dict[str, ProfiledColumn]) -> list[str]:
    choices: dict[str, Any] = dict.fromkeys(outcomes, TO_CHOOSE)
    several = {}
    for role, column in outcomes.items():
        if column.distinct > 2:
            several[role] = [TO_CHOOSE]
    choices |= several

    def shaped(by_role: dict[str, Any]) -> Any:
        return by_role if len(outcomes) > 1 else next(iter(by_role.values()))

    favourable = _line("favourable", shaped(choices), "what a person wants")
    unfavourable = _line("unfavourable", shaped(several or choices), "what they do not; any other value is undecided")
    if several:
        return [favourable, unfavourable]
    return [favourable, *_off([unfavourable.replace(f'"{TO_CHOOSE}"', "...")])]  # optional, so no choice to make


def _column_lines(guesses: Guesses) -> list[str]:
    lines = [_line("id", guesses.identifier.name)] if guesses.identifier else []
    if guesses.count:
        lines += _comment(
            "Each row may stand for several cases. If it does, name the column of their number, perhaps "
            f"{_toml(guesses.count.name)}. If a row is one case, delete the line."
        )
        lines.append(_line("count", TO_CHOOSE))
    if guesses.other_keys:
        lines += _comment(f"Different in every row, so never features: {_toml(_names(guesses.other_keys))}")
    if guesses.leaks:
        lines += _comment(
            "Each of these all but gives the outcome away, as a column that is filled in afterwards does. A model "
            f"trained on one would leak it: {_toml(_names(guesses.leaks))}"
        )
    if guesses.possible_label:
        hint = "if it is the true outcome; then take it out of exclude, and give its favourable value"
        lines += _off([_line("label", guesses.possible_label.name, hint)])
    if excluded := _names([*guesses.other_keys, *guesses.leaks]):
        lines.append(_line("exclude", excluded))
    return lines


def _time_lines(time: TimeGuess | None) -> list[str]:
    if time is None:
        return []
    if time.is_index:
        return [_line("time", time.column, "a period index")]
    lines = [_line("time", time.column)]
    if time.made_from:
        lines.append(_line("time_from", time.made_from))
    if time.order_is_open:
        lines.append(_line("date_format", TO_CHOOSE, '"%d/%m/%Y" if the day comes first, "%m/%d/%Y" if the month does'))
    return [*lines, _line("period", "month", "day, week, month, quarter or year")]


def _cautions(guesses: Guesses, data: DataConfig, cautions: Sequence[str]) -> list[str]:
    lines = []
    missing = {}
    for column in guesses.columns:
        codes = column.codes
        is_age = column in guesses.protected and column.is_numeric_age and column.distinct > 12
        if is_age and (column.cells == 0).any():
            codes.append(0)
        if codes:
            missing[column.name] = [*data.missing, *codes]
    if missing:
        lines += _comment("These look like special codes, and not like amounts. If they mean unknown:")
        lines += _off([_line("missing", missing)])
    if person := guesses.person:
        lines += _comment(f"People repeat: {person.distinct:,} of them have {len(person.cells):,} rows.")
        lines.append(_line("person", person.name))
    for caution in cautions:
        lines += _comment(caution)
    return lines


def _expectation_lines(guesses: Guesses, is_about_decisions: bool) -> list[str]:
    """A label may be empty until it is mature, so it gets no rule."""
    used = [guesses.agent]
    if is_about_decisions:
        used = [*guesses.protected, guesses.decision]
        if not guesses.decision and not guesses.label:
            used.append(guesses.score)
    used.append(guesses.person)
    rules = propose_rules(guesses, [column for column in used if column])
    if not rules:
        return []
    lines = _comment("Great Expectations rules that this file keeps. Without its severity, a rule stops the run.")
    listed = [f"  {_toml(rule)}," for rule in rules]
    return lines + _off(["expectations = [", *listed, "]"])


def _audit_lines(guesses: Guesses) -> list[str]:
    label = guesses.label
    trains = label is not None and guesses.decision is None
    recourse = [
        "[recourse]",
        _line("min_support", 0.1),
        _line("max_length", 2),
        _line("fixed", [], "list what nobody can change, or the actions will be unrealistic"),
    ]
    lines = [""]
    if label and trains:
        lines += _stand_in_lines(label)
    else:
        lines += _off(["[model]", _line("python", "model.py:model", 'or file = "model.skops"')])
        recourse = _off(recourse)
    lines += ["", "# How often each group gets the favourable decision.", "[fairness]"]
    names = _names(guesses.protected)
    if len(names) > 2:
        intersection = " & ".join(names[:2])
        lines.append(_line("attributes", [*names, intersection], "all of them together would be too fine"))
    lines += ["", "# Who has a harder way past a refusal. It needs a model.", *recourse]
    if label and guesses.time and guesses.time.n_periods >= REPLAY_PERIODS:
        mode = _line("mode", "observed", 'or "replay", if refused rows have true labels too')
        if trains:
            mode = _line("mode", "replay", "every row's label is true")
        lines += ["", "# What retraining on the model's own decisions does.", "[feedback]", mode]
        lines.append(_line("target_fpr", 0.05))
    limit = '"fairness.impact_ratio" = { min = 0.8, severity = "warn" }  # "fail" gives exit code 3'
    return [*lines, "", "[limits]", limit]


def _stand_in_lines(label: ProfiledColumn) -> list[str]:
    hint = 'a stand-in; for your own, python = "model.py:model" or file = "model.txt"'
    lines = ["[model]", _line("train", "lightgbm", hint)]
    rate = (label.cells.dropna().map(meaning) == "1").mean()
    if 0 < rate < 0.2:
        hint = "a predicted probability of label 1 from which the model answers 1"
        lines.append(_line("threshold", round(1.5 * rate, 3), hint))
    return lines


def _gaming_lines(agent: ProfiledColumn, guesses: Guesses) -> list[str]:
    outcome = "what the agent reports: yes/no, or a number"
    binary = [_toml(column.name) for column in guesses.columns if column.distinct == 2]
    if binary:
        outcome += f". Two-valued here: {', '.join(binary)}"
    return [
        "[gaming]",
        _line("agent", agent.name),
        _line("outcome", TO_CHOOSE, outcome),
        "# positive = 1  # the value that counts as reported, if that is not 1 or yes",
        _line("covariates", [TO_CHOOSE], "what makes the outcome truly more likely, and the agent cannot influence"),
    ]
