"""The lines of a commented audit.toml."""

import json
import re
import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np

from auditloop.cli.starter.guesses import ProfiledColumn, TimeGuess
from auditloop.core.values import is_numeric
from auditloop.data.config import TO_CHOOSE, DataConfig

MAX_VALUES = 10  # that are listed one by one


def toml(value: Any) -> str:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, list):
        items = ", ".join(map(toml, value))
        return f"[{items}]"
    if isinstance(value, dict):
        pairs = [setting(key, item) for key, item in value.items()]
        return f"{{ {', '.join(pairs)} }}"
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return json.dumps(value, ensure_ascii=False, default=str)


def setting(key: str, value: Any, remark: str = "") -> str:
    is_bare_key = key.isidentifier() and key.isascii()
    if not is_bare_key:
        key = toml(key)
    line = f"{key} = {toml(value)}"
    if remark:
        line += f"  # {remark}"
    return line


def comment(text: str) -> list[str]:
    return textwrap.wrap(text, 118, initial_indent="# ", subsequent_indent="# ")


def off(lines: list[str]) -> list[str]:
    """Commented out."""
    commented = []
    for line in lines:
        if line and not line.startswith("#"):
            line = f"# {line}"
        commented.append(line)
    return commented


def names_of(columns: Sequence[ProfiledColumn]) -> list[str]:
    return [column.name for column in columns]


def _describe(column: ProfiledColumn) -> str:
    cells = column.cells
    if column.distinct <= MAX_VALUES:
        parts = [f"{toml(value)} ({count:,})" for value, count in cells.value_counts().items()]
    elif is_numeric(cells):
        parts = [f"{column.distinct:,} numbers from {cells.min():g} to {cells.max():g}"]
    else:
        parts = [f"{column.distinct:,} different values"]
    if missing := int(cells.isna().sum()):
        parts.append(f"{missing:,} missing")
    return ", ".join(parts)


def opening_lines(columns: Sequence[ProfiledColumn], data: DataConfig, name: str, advice: str) -> list[str]:
    """Up to the keys of [data] that were given."""
    n_rows = len(columns[0].cells)
    name = re.sub(r"[^\w.-]+", "-", name)
    name = name.strip(".-")[:100] or "audit"
    lines = [
        f"# Proposed from {n_rows:,} rows. {advice}, then run auditloop check.",
        setting("name", name),
        "",
        "[data]",
    ]
    for key, value in data.model_dump(exclude_defaults=True).items():
        lines.append(setting(key, value))
    return lines


def closing_lines(columns: Sequence[ProfiledColumn]) -> list[str]:
    lines = ["", "# The columns:"]
    for column in columns:
        lines.append(f"#   {toml(column.name)}: {_describe(column)}")
    return lines


def time_lines(time: TimeGuess | None) -> list[str]:
    if time is None:
        return []
    if time.is_index:
        return [setting("time", time.column, "a period index")]
    lines = [setting("time", time.column)]
    if time.made_from:
        lines.append(setting("time_from", time.made_from))
    if time.order_is_open:
        lines.append(
            setting("date_format", TO_CHOOSE, '"%d/%m/%Y" if the day comes first, "%m/%d/%Y" if the month does')
        )
    return [*lines, setting("period", "month", "day, week, month, quarter or year")]
