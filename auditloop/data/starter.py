"""Looking at a table and proposing an audit.toml for it. What only the user can know is marked, never guessed."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from auditloop.core.errors import InputError
from auditloop.core.values import is_numeric, meaning
from auditloop.data.config import TO_CHOOSE, DataConfig
from auditloop.data.dates import from_parts, read_times

# Matched against a column's name, as lower-case words.
_HINTS = {
    "protected": r"\b(sex|gender|race|ethnic\w*|religion|disab\w+|nationality)\b|\bage$|^age (group|band|range)",
    "decision": r"\b(decision|blocked|approved|declined|denied|rejected|accepted|hired|selected|predict\w+)\b",
    "label": r"\b(label|target|fraud\w*|default\w*|outcome|truth|chargeback|class|income)\b|^y$",
    "score": r"\b(score|probability|proba)\b",
    "time": r"\b(date|time|timestamp|month|period|year)\b|\b(at|on)$",
    "agent": r"\b(agent|prov(ider|num|no)?|plan|hospital|branch|rep|clinic|doctor|physician|npi|vendor|broker)\b",
    "id": r"\b(id|number|no|key|uuid)$",
}
REPLAY_PERIODS = 5


@dataclass(frozen=True)
class _Column:
    name: str
    cells: pd.Series
    distinct: int

    @property
    def words(self) -> str:
        return " ".join(re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+", self.name)).lower()

    def hints(self, role: str) -> bool:
        return bool(re.search(_HINTS[role], self.words))

    @property
    def is_key(self) -> bool:
        return self.distinct == len(self.cells) > 20 and self.cells.dtype.kind not in "fM"

    def describe(self) -> str:
        missing = int(self.cells.isna().sum())
        if self.distinct <= 4:
            what = ", ".join(f"{_toml(value)} ({count:,})" for value, count in self.cells.value_counts().items())
        elif is_numeric(self.cells):
            what = f"{self.distinct:,} numbers from {self.cells.min():g} to {self.cells.max():g}"
        else:
            what = f"{self.distinct:,} different values"
        return ", ".join(filter(None, [what, f"{missing:,} missing" if missing else ""]))


def _toml(value: Any) -> str:
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, list):
        return f"[{', '.join(map(_toml, value))}]"
    if isinstance(value, dict):
        return f"{{ {', '.join(f'{_toml(key)} = {_toml(each)}' for key, each in value.items())} }}"
    value = int(value) if isinstance(value, float) and value.is_integer() else value
    return json.dumps(value, ensure_ascii=False, default=str)


def _line(key: str, value: Any, comment: str = "") -> str:
    return f"{key} = {_toml(value)}" + (f"  # {comment}" if comment else "")


def _off(lines: list[str]) -> list[str]:
    return [line if not line or line.startswith("#") else f"# {line}" for line in lines]


def propose(frame: pd.DataFrame, data: DataConfig, name: str) -> str:
    columns = [_Column(str(key), cells, cells.nunique()) for key, cells in frame.items()]

    def first(role: str, fewest: int, most: float, *taken: _Column | None) -> _Column | None:
        fitting = (each for each in columns if each.hints(role) and fewest <= each.distinct <= most)
        return next((each for each in fitting if not any(each is other for other in taken)), None)

    protected = [
        each
        for each in columns
        if each.hints("protected") and each.distinct > 1 and (each.distinct <= 50 or is_numeric(each.cells))
    ]
    decision = first("decision", 2, 5)
    label = first("label", 2, 2, decision)
    score = next(
        (each for each in columns if each.hints("score") and is_numeric(each.cells) and each.distinct > 5), None
    )
    score = None if label and not decision else score  # beside a label alone, it is more likely a feature
    agent = first("agent", 5, len(frame) / 10)
    keys = [each for each in columns if each.is_key and not each.hints("time") and each is not score]
    time_lines, n_periods = _time(columns, data)
    only_gaming = agent is not None and not (protected and (decision or label or score))
    trains = bool(label and not decision and not only_gaming)

    lines = [
        f'# Proposed from {len(frame):,} rows. Replace each "{TO_CHOOSE}", read the rest, then run auditloop check.',
        _line("name", re.sub(r"[^\w.-]+", "-", name).strip(".-")[:100] or "audit"),
        "",
        "[data]",
        *(_line(key, value) for key, value in data.model_dump(exclude_defaults=True).items()),
    ]
    if not only_gaming:
        lines += _outcome_lines(protected, label, decision, score)
    identifier = next((each for each in keys if each.hints("id")), None)
    lines += [_line("id", identifier.name)] if identifier else []
    if others := [each.name for each in keys if each is not identifier]:
        lines.append(_line("exclude", others, "different in every row, so never a feature"))
    lines += time_lines
    if not only_gaming:
        lines += _model_lines(label, trains, can_replay=bool(label) and n_periods >= REPLAY_PERIODS)
    if agent:
        lines += ["", "# Which agents report more than others would for the same cases."]
        gaming = _gaming_lines(agent, columns)
        lines += gaming if only_gaming else _off(gaming)
    lines += ["", "# The columns:", *(f"#   {_toml(each.name)}: {each.describe()}" for each in columns)]
    return "\n".join(lines) + "\n"


def _outcome_lines(
    protected: list[_Column], label: _Column | None, decision: _Column | None, score: _Column | None
) -> list[str]:
    lines = [
        _line("protected", [each.name for each in protected] or [TO_CHOOSE], "the columns whose groups are compared")
    ]
    numeric = [each for each in protected if is_numeric(each.cells) and each.distinct > 12]
    if numeric:
        edges = {
            each.name: [40] if each.cells.min() < 40 <= each.cells.max() else [each.cells.median()] for each in numeric
        }
        lines.append(_line("bins", edges, "where each is cut into groups"))
    if suspect := {each.name: [each.cells.min()] for each in numeric if each.cells.min() <= 0}:
        lines += _off([_line("missing", suspect, "if that value stands for unknown")])
    if label:
        lines.append(_line("label", label.name, "the true outcome"))
    if decision or not (label or score):
        lines.append(
            _line("decision", decision.name if decision else TO_CHOOSE, "the column of what production decided")
        )
    if label and decision:
        lines.append(
            f'favourable = {{ label = "{TO_CHOOSE}", decision = "{TO_CHOOSE}" }}  # the values that a person wants'
        )
        lines += [f"#   {_toml(each.name)} holds {each.describe()}" for each in (label, decision)]
    elif outcome := label or decision:
        lines.append(_line("favourable", TO_CHOOSE, f"the value that a person wants: {outcome.describe()}"))
    elif not score:
        lines.append(_line("favourable", TO_CHOOSE, "the decision that a person wants"))
    if score:
        line = (
            f'score = {{ column = {_toml(score.name)}, favourable = "{TO_CHOOSE}" }}  # its good end: "low" or "high"'
        )
        lines += _off([line]) if decision else [line]
    return lines


def _time(columns: list[_Column], data: DataConfig) -> tuple[list[str], int]:
    """The lines about time, and how many months or index values the table spans."""
    by_words = {each.words: each for each in columns}
    candidates = [each for each in columns if each.hints("time") or each.cells.dtype.kind == "M"]
    whole_numbers = []
    for column in candidates:
        try:
            times = read_times(column.cells, data)
        except InputError as error:
            if "which number is the day" in str(error):
                hint = '"%d/%m/%Y" if the day comes first, "%m/%d/%Y" if the month does'
                return [_line("time", column.name), _line("date_format", TO_CHOOSE, hint)], 0
            continue
        if times.dtype.kind == "M":
            lines = [_line("time", column.name), _line("period", "month", "day, week, month, quarter or year")]
            return lines, times.dt.to_period("M").nunique()
        whole_numbers += [column] if column.words in {"year", "month", "period", "time"} else []
    if "year" in by_words and "month" in by_words:
        parts = [by_words[word] for word in ("year", "month")]
        with suppress(InputError):
            times = from_parts(pd.DataFrame({each.name: each.cells for each in parts}), data)
            lines = [_line("time", "year_and_month"), _line("time_from", [each.name for each in parts])]
            return [*lines, _line("period", "month", "month, quarter or year")], times.nunique()
    return (
        ([_line("time", whole_numbers[0].name, "a period index")], whole_numbers[0].distinct)
        if whole_numbers
        else ([], 0)
    )


def _model_lines(label: _Column | None, trains: bool, can_replay: bool) -> list[str]:
    model = [
        "[model]",
        _line("train", "lightgbm", 'a stand-in; for your own, python = "model.py:model" or file = "model.txt"'),
    ]
    if label and 0 < (rate := (label.cells.dropna().map(meaning) == "1").mean()) < 0.2:
        model.append(
            _line("threshold", round(1.5 * rate, 3), "a predicted chance of label 1 from which the model answers 1")
        )
    own_model = ["[model]", _line("python", "model.py:model", 'or file = "model.skops"')]
    recourse = [
        "[recourse]",
        _line("min_support", 0.1),
        _line("max_length", 2),
        _line("fixed", [], "list what nobody can change, or the actions will be unrealistic"),
    ]
    lines = ["", *(model if trains else _off(own_model))]
    lines += ["", "# How often each group gets the favourable decision.", "[fairness]"]
    lines += ["", "# Who has a harder way past a refusal. It needs a model.", *(recourse if trains else _off(recourse))]
    if can_replay:
        mode = (
            ("replay", "every row's label is true")
            if trains
            else ("observed", 'or "replay", if refused rows have true labels too')
        )
        lines += [
            "",
            "# What retraining on the model's own decisions does.",
            "[feedback]",
            _line("mode", *mode),
            _line("target_fpr", 0.05),
        ]
    return [
        *lines,
        "",
        "[limits]",
        '"fairness.impact_ratio" = { min = 0.8, severity = "warn" }  # "fail" gives exit code 3',
    ]


def _gaming_lines(agent: _Column, columns: list[_Column]) -> list[str]:
    yes_no = ", ".join(_toml(each.name) for each in columns if each.distinct == 2)
    return [
        "[gaming]",
        _line("agent", agent.name),
        _line(
            "outcome",
            TO_CHOOSE,
            f"what the agent reports: yes/no, or a number{f'. Two-valued here: {yes_no}' if yes_no else ''}",
        ),
        "# positive = 1  # the value that counts as reported, if that is not 1 or yes",
        _line("covariates", [TO_CHOOSE], "what makes the outcome truly more likely, and the agent cannot influence"),
    ]
