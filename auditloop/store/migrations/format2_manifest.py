"""From format 2 to 3: its manifest. One of format 1 is the same, without the keys that have defaults."""

import copy
from typing import Any

from auditloop.core.privacy import CENSUS, MIN_CELL
from auditloop.monitor.table import MONITOR
from auditloop.store.migrations.format2 import Row, as_plain_text
from auditloop.store.migrations.format3 import limit_side

_REASON_KINDS = {
    "the code costs less than what it would replace": "cheaper_code",
    "its cases go on to have what true ones have, so they probably differ in a way that is not recorded": (
        "unrecorded_case_mix"
    ),
    "no period that flagged it warned of it, and their reports say why": "never_warned",
    "its reports could all be of one or two people": "few_people",
}


def upgrade(stored: dict[str, Any]) -> dict[str, Any]:
    manifest = copy.deepcopy(stored)
    config = manifest["config"]
    _set_min_cell(config, manifest["outputs"])
    has_patients = "patient" in config.get("gaming", {})
    if has_patients and manifest.get("people") is None:
        manifest["people"] = ""  # they repeat, and the run has no sketch of them
    monitor = manifest.get("monitor")
    if monitor:
        for finding in monitor["findings"]:
            _upgrade_monitor_finding(finding)
    return manifest


def _set_min_cell(config: Row, outputs: dict[str, str]) -> None:
    """A run with no census is of a release whose default was 0, so that 0 does not say that anyone chose it."""
    report = config["report"]
    has_census = f"{CENSUS.name}.parquet" in outputs
    if not report["min_cell"] and not has_census:
        report["min_cell"] = MIN_CELL


def _upgrade_monitor_finding(finding: Row) -> None:
    for column in MONITOR.columns:
        finding.setdefault(column, None)
    as_plain_text(finding)
    audit, _, _ = finding["key"].partition(".")
    finding.update(
        watched_audit=audit,
        unit="share" if finding["as_percent"] else "number",
        reason_kind=_REASON_KINDS.get(finding["reason"]),
        limit_side=limit_side(audit, finding["check"]),
    )
