"""What is being done about an item, in words. Names and notes are the user's text, for the caller to escape."""

from collections.abc import Mapping
from typing import Any

STATES = {"open": "Open", "fixing": "Being fixed", "accepted": "Accepted", "closed": "Closed"}


def handling_in_words(handling: Mapping[str, Any]) -> str:
    """Of `table.handling_of`, without the note. Empty if nobody has taken it up."""
    owner = handling["owner"]
    due = handling["due"]
    if owner is None:
        return ""
    if handling["lapse"] == "worse":
        return f"Open again: it has got surely worse since {owner} accepted it."
    if handling["lapse"] == "due":
        return f"Open again: {owner} accepted it until {due}, which has passed."
    if handling["state"] == "accepted":
        return f"Accepted by {owner} until {due}."
    if handling["state"] == "closed":
        return (
            f"Closed by {owner}." if handling["ending"] == "decision" else f"Closed by evidence. It was with {owner}."
        )
    sentence = f"{STATES[handling['state']]}, with {owner}"
    if due:
        sentence += f"; overdue since {due}" if handling["overdue"] else f"; due {due}"
    return f"{sentence}."
