"""Names that fit beside a chart, and can still be told apart."""

import textwrap
from collections.abc import Sequence
from itertools import takewhile

LINE, LINES = 24, 2  # characters, and lines of them
_DOTS = "\N{HORIZONTAL ELLIPSIS}"


def fitted(names: Sequence[str], n_lines: int = LINES) -> dict[str, str]:
    """Each on a few lines. One that is too long loses what it shares with its nearest, and then its end."""
    labels: dict[str, str] = {}
    for name in names:
        lines = textwrap.wrap(name, LINE) or [name]
        if len(lines) > n_lines:
            shared = max((_shared(name, other) for other in names if other != name), key=len, default="")
            start = shared.rfind(" ") + 1 if " " in shared[-LINE // 2 :] else max(0, len(shared) - 4)
            if start > LINE // 2:
                lines = [*lines[: n_lines - 1], _DOTS + name[start:]]
            lines = [*lines[: n_lines - 1], _cut(" ".join(lines[n_lines - 1 :]))]
        label = "\n".join(lines)
        labels[name] = f"{label} ({len(labels) + 1})" if label in labels.values() else label
    return labels


def _shared(name: str, other: str) -> str:
    return name[: len(list(takewhile(lambda pair: pair[0] == pair[1], zip(name, other, strict=False))))]


def _cut(line: str) -> str:
    return line if len(line) <= LINE else line[: LINE - 1] + _DOTS
