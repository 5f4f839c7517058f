"""Watches from findings alone, for an audit that declares none. Each interval is taken as normal, and at 95%."""

from collections.abc import Iterable, Mapping
from typing import Any

from auditloop.core.findings import About, Limit
from auditloop.core.watch import Reading, Watch
from auditloop.core.wording.names import uncapital
from auditloop.stats.estimate import Z

_Finding = Mapping[str, Any]


def interval_watches(findings: Iterable[_Finding], titles: Mapping[str, str]) -> list[Watch]:
    """Of each finding that holds an estimate and its confidence interval against a limit. `titles` are by check."""
    by_question: dict[tuple, list[_Finding]] = {}
    for finding in findings:
        if finding["check"] in titles and _can_be_pooled(finding):
            question = (finding["check"], finding["attribute"], finding["detail"])
            by_question.setdefault(question, []).append(finding)
    return [_watch(alike, titles[check]) for (check, _, _), alike in by_question.items()]


def _can_be_pooled(finding: _Finding) -> bool:
    if any(finding[name] is None for name in ("value", "low", "high", "limit", "limit_side")):
        return False
    return -float("inf") < finding["low"] < finding["value"] < finding["high"] < float("inf")


def _watch(findings: list[_Finding], title: str) -> Watch:
    first = findings[0]
    return Watch(
        check=first["check"],
        measure=uncapital(title),
        form="level",
        readings=[_reading(finding) for finding in findings],
        as_percent=first["unit"] in ("share", "points"),
        limit=Limit(**{first["limit_side"]: first["limit"]}),
        unit=first["unit"],
    )


def _reading(finding: _Finding) -> Reading:
    """An interval that is not symmetric counts by its longer side."""
    value = finding["value"]
    margin = max(value - finding["low"], finding["high"] - value)
    about = About(finding["subject"], finding["attribute"], finding["group"], finding["detail"])
    return Reading(about, value, finding["n"], error=margin / Z, group=finding["key"])
