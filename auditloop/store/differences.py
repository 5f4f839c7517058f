"""Which keys differ between two configs, or other nested settings."""

from collections.abc import Iterator
from typing import Any

_NOT_THE_AUDITS = ("out", "schedule")
_UNSET: tuple = (None, [], {})


def audited_settings(config: dict[str, Any]) -> dict[str, Any]:
    """Without where and when it is run."""
    return {key: value for key, value in config.items() if key not in _NOT_THE_AUDITS}


def differences_between(before: dict[str, Any], after: dict[str, Any], path: str = "") -> Iterator[dict[str, Any]]:
    """Each says `what` differs, as a dotted key, and its value `before` and `after`."""
    for key in before | after:
        old = before.get(key)
        new = after.get(key)
        if old == new:
            continue
        if path and old in _UNSET and new in _UNSET:
            continue
        name = f"{path}{key}"
        if isinstance(old, dict) and isinstance(new, dict):
            yield from differences_between(old, new, f"{name}.")
        else:
            yield {"what": name, "before": old, "after": new}
