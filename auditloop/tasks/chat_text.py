"""Breaches in a few words, for a chat channel."""

import re
from collections.abc import Sequence

from auditloop.core.periods import ALL
from auditloop.core.values import show_money
from auditloop.core.wording.names import shortened
from auditloop.monitor.messages import RECORD
from auditloop.reports.kit.view import Row
from auditloop.reports.messages import check_of

MAX_NAMED = 3
MAX_NAME = 80  # characters
_FULL_WIDTH = 0xFEE0  # from an ASCII sign to its look-alike
# What Slack, Teams, Mattermost or Discord would read as a mention, a link, an entity, an emoji or emphasis.
_MARKUP = re.compile(r"[<>@#\[\]*~`|\\]|[&:](?=\S)|(?<![^\W_])_|_(?![^\W_])")
_DOT_OF_AN_ADDRESS = re.compile(r"(?<=\w)\.(?=[^\W\d]|\d+\.\d)")


def breach_lines(breaches: Sequence[Row], config: Row) -> list[str]:
    """Of the first few `breaches`, which are disclosed already. `config` is that of the run they are as of."""
    lines = [_line(breach, config) for breach in breaches[:MAX_NAMED]]
    n_more = len(breaches) - len(lines)
    if n_more:
        lines.append(f"And {n_more:,} more.")
    return lines


def inert(text: str) -> str:
    """One short line that no chat takes for markup. Each escapes in its own way, so signs become look-alikes."""
    printable = "".join(character if character.isprintable() else " " for character in text)
    line = shortened(" ".join(printable.split()), MAX_NAME)
    line = _DOT_OF_AN_ADDRESS.sub("\N{ONE DOT LEADER}", line)
    return _MARKUP.sub(lambda sign: chr(ord(sign[0]) + _FULL_WIDTH), line)


def _line(breach: Row, config: Row) -> str:
    line = f"- {check_of(breach, config).title}"
    if breach["subject"]:
        line += f": {inert(breach['subject'])}"
    if breach["onset"] not in (None, ALL):
        line += f", since {inert(breach['onset'])}"
    if breach["amount"]:
        currency = config.get("report", {}).get("currency")
        line += f", about {inert(show_money(breach['amount'], currency))} at stake"
        if breach.get("amount_as_of"):
            line += f" as of {inert(breach['amount_as_of'])}"
    if breach.get("held_by"):
        line += f"; held open, since {_why_held(breach['held_by'].split())}"
    if breach.get("lapse"):
        why = "it has got surely worse" if breach["lapse"] == "worse" else f"it was due on {breach['due']}"
        line += f"; {inert(breach['owner'])} had accepted it, but {why}"
    return f"{line}."


def _why_held(held_by: Sequence[str]) -> str:
    causes = []
    if "limits" in held_by:
        causes.append("its limit was loosened")
    if set(held_by) - {"limits", RECORD}:
        causes.append("the settings or the model changed")
    if RECORD in held_by:
        causes.append("a run is deleted, damaged or not in the log")
    return " and ".join(causes)
