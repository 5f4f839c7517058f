"""What may be shown of the monitor's standings, and of a manifest that holds some."""

from collections.abc import Iterable
from functools import cache

from auditloop.monitor.findings import worded
from auditloop.reports.kit.view import Row
from auditloop.store.disclosure.findings import FIGURES, at_precision
from auditloop.store.disclosure.pooled import PooledDisclosure, without_pooled_figures
from auditloop.store.disclosure.precision import WITHHELD
from auditloop.store.disclosure.run import Disclosure
from auditloop.store.disclosure.stored import disclosure_of, suppression_by_period
from auditloop.store.manifest import Manifest, MonitorRecord
from auditloop.store.reader import Run, readable


class StandingDisclosure:
    """A standing shows what its evidence may: a pool, or the finding of one run as that run's page has it.

    Args:
        runs: Those of the audit.
        min_cell: The fewest people whose figures may be shown.
        latest: Of a run that may not be among them yet.
    """

    def __init__(self, runs: Iterable[Run], min_cell: int, latest: Disclosure | None = None) -> None:
        self.min_cell = min_cell
        self._runs = {run.period: run for run in readable(runs)}
        self._latest = latest
        self._findings_of = cache(self._find_findings)
        by_period = {}
        if min_cell > 1:
            by_period = suppression_by_period(self._runs.values(), min_cell)
            if latest:
                by_period[latest.manifest.period] = latest.suppression
        self.pools = PooledDisclosure(by_period, min_cell)

    def disclosed(self, standings: Iterable[Row]) -> list[Row]:
        """One on too few people is left out. One that was worded is worded again."""
        if self.min_cell <= 1:
            return list(standings)
        disclosed = []
        for standing in standings:
            shown = self._disclosed(standing)
            if shown is None:
                continue
            if "message" in standing and shown != standing:
                shown = worded(shown)
            disclosed.append(shown)
        return disclosed

    def _disclosed(self, standing: Row) -> Row | None:
        if standing["finding"]:
            shown = self._of_one_run(standing)
        else:
            shown = next(iter(self.pools.disclosed([standing])), None)
        if shown is None:
            return None
        if "trail" in standing:
            shown["trail"] = self.pools.disclosed_trail(standing)
        return self.pools.disclosed_past(shown)

    def _of_one_run(self, standing: Row) -> Row | None:
        finding = self._findings_of(standing["period"]).get(standing["key"])
        if finding is None:
            return None
        if finding["message"] == standing["finding"]["message"] and not finding.get("withheld"):
            return dict(standing)
        figures = {name: finding[name] for name in (*FIGURES, "n")}
        return dict(standing, finding=finding, withheld=finding.get("withheld"), **figures)

    def _find_findings(self, period: str) -> dict[str, Row]:
        """By key, the gravest, since they are stored worst first."""
        if self._latest and self._latest.manifest.period == period:
            disclosure = self._latest
        elif period in self._runs:
            disclosure = disclosure_of(self._runs[period], self.min_cell)
        else:
            return {}
        by_key: dict[str, Row] = {}
        for finding in disclosure.table("findings").to_pylist():
            by_key.setdefault(finding["key"], finding)
        return by_key


def status_alone(standing: Row, min_cell: int) -> Row:
    """With its dates, and none of its figures."""
    shown = without_pooled_figures(standing)
    shown["breach_value"] = None
    if standing["finding"]:
        shown["finding"] = at_precision(standing["finding"], WITHHELD, min_cell)
    return shown


def disclosed_manifest(disclosure: Disclosure, earlier: Iterable[Run]) -> Manifest:
    """With what may be shown of its notes, and of what the monitor found in it and the `earlier` runs."""
    if not disclosure.hides:
        return disclosure.manifest
    manifest = disclosure.manifest.model_copy(deep=True)
    manifest.notes = list(map(disclosure.without_totals, manifest.notes))
    for stage in manifest.stages.values():
        if stage.error:
            stage.error = disclosure.without_totals(stage.error)
    manifest.monitor = _disclosed_record(disclosure, earlier)
    return manifest


def without_small_groups(disclosure: Disclosure, earlier: Iterable[Run]) -> MonitorRecord | None:
    """The monitor's record for the manifest. Its findings keep their figures, and name no group too rare to name."""
    record = disclosure.manifest.monitor
    disclosed = _disclosed_record(disclosure, earlier)
    if record is None or disclosed is None or not disclosure.hides:
        return record
    whole = {standing["key"]: standing for standing in record.findings}
    for position, shown in enumerate(disclosed.findings):
        standing = whole[shown["key"]]
        hides_a_name = any(shown.get(name) != standing.get(name) for name in ("reference_group", "compared_group"))
        may_name_another = bool(shown["finding"]) or hides_a_name
        if not may_name_another:
            disclosed.findings[position] = standing
    return disclosed


def _disclosed_record(disclosure: Disclosure, earlier: Iterable[Run]) -> MonitorRecord | None:
    record = disclosure.manifest.monitor
    if record is None or not disclosure.hides:
        return record
    standings = StandingDisclosure(earlier, disclosure.min_cell, disclosure)
    shown = record.model_copy(deep=True)
    shown.findings = standings.disclosed(record.findings)
    shown.items = standings.disclosed(record.items)
    for kind, breaches in record.news.items():
        shown.news[kind] = standings.disclosed(breaches)
        shown.counts[kind] -= len(breaches) - len(shown.news[kind])
    shown_keys = set(disclosure.table("findings")["key"].to_pylist())
    shown.statuses = {key: status for key, status in record.statuses.items() if key in shown_keys}
    return shown
