"""A change of a limit, a setting, the model or a period's rows, in words."""

import json
from collections.abc import Mapping
from typing import Any

from auditloop.core.wording.names import shortened

MAX_VALUE = 200  # characters
_OTHER_ROWS = {
    "more": "more rows",
    "fewer": "fewer rows",
    "values": "as many rows, with other values",
    "labels": "the same rows, with other labels",
}


def change_in_words(change: Mapping[str, Any]) -> str:
    """`change` is as the log has it."""
    old = value_in_words(change["what"], change["old"])
    new = value_in_words(change["what"], change["new"])
    if change["what"] == "rows":
        return f"{subject_of_change(change)} were changed: it now has {new}"
    return f"{subject_of_change(change)} was changed from {old} to {new}"


def subject_of_change(change: Mapping[str, Any]) -> str:
    if change["what"] == "model":
        return "the model"
    if change["what"] == "rows":
        return f"the rows of {change['key']}"
    kind = "limit" if change["what"] == "limit" else "setting"
    return f"the {kind} {change['key']}"


def value_in_words(what: str, value: Any) -> str:
    if value is None:
        return "not set"
    if what == "model":
        return f"{value['description']} (SHA-256 {value['sha256'][:12]})"
    if what == "rows":
        return _OTHER_ROWS[value["differ_by"]] if "differ_by" in value else "those of the superseded run"
    if what == "limit":
        severity = value.get("severity", "warn")
        if value.get("undetermined") == "fail":
            severity += ", and fail if undetermined"
        return f"{bound_in_words(value)} ({severity})"
    return shortened(json.dumps(value, ensure_ascii=False), MAX_VALUE)


def bound_in_words(limit: Mapping[str, Any]) -> str:
    if limit.get("min") is not None:
        return f"at least {limit['min']:g}"
    return f"at most {limit['max']:g}"
