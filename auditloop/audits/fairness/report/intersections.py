"""An intersection leads only where it says more than its parts do."""

from auditloop.audits.fairness.findings.judged import RATE_CHECKS, key_of
from auditloop.audits.fairness.report.stored import StoredGaps
from auditloop.core.findings import CROSSED
from auditloop.core.wording.names import parts_of
from auditloop.reports.kit.headlines import contains, estimate_is_past_limit
from auditloop.reports.kit.view import Row


def simplest_first(told: list[Row], stored: StoredGaps) -> list[Row]:
    """The same findings, with each intersection behind the wider group that accounts for it, if one does."""
    candidates = [finding for finding in stored.source.findings("fairness") if _rate_of(finding, stored)]
    by_key: dict[str, Row] = {}
    for finding in told:
        wider = [candidate for candidate in candidates if _accounts_for(candidate, finding, stored)]
        if wider:
            simplest = min(wider, key=_simplicity)
            by_key.setdefault(simplest["key"], simplest)
        by_key.setdefault(finding["key"], finding)
    return list(by_key.values())


def _accounts_for(wider: Row, finding: Row, stored: StoredGaps) -> bool:
    """It contains the group, is as grave, and has a selection rate that the group's is not clearly under."""
    if wider["detail"] != finding["detail"]:
        return False
    if not contains(wider, finding) or not _is_as_grave(wider, finding, stored):
        return False
    rate = _rate_of(finding, stored)
    wider_rate = _rate_of(wider, stored)
    if rate is None or wider_rate is None or None in (rate["ci_high"], wider_rate["rate"]):
        return False
    return rate["ci_high"] >= wider_rate["rate"]


def _rate_of(finding: Row, stored: StoredGaps) -> Row | None:
    return stored.step_of(finding) or stored.rate_of(finding)


def _is_as_grave(wider: Row, finding: Row, stored: StoredGaps) -> bool:
    """An open breach counts, though this period alone may not show it."""
    if stored.source.status_of(wider) in CROSSED:
        return True
    if stored.source.status_of(finding) in CROSSED:
        return False
    return estimate_is_past_limit(wider)


def _simplicity(finding: Row) -> tuple[int, bool, int]:
    parts = parts_of(*key_of(finding))
    return len(parts), finding["status"] not in CROSSED, RATE_CHECKS.index(finding["check"])
