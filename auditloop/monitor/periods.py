"""What the monitor takes from each run."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache
from operator import itemgetter

import pyarrow as pa

from auditloop.audits import registry
from auditloop.core.definition import Definition, RunSettings
from auditloop.core.findings import CROSSED, Limit
from auditloop.core.periods import ALL, Period
from auditloop.core.watch import Watch
from auditloop.reports.kit.view import Row, Source, having
from auditloop.store.manifest import Manifest


@dataclass(frozen=True)
class Segment:
    """A stretch of periods in which a check measured the same thing. Nothing is pooled across two."""

    first_period: str | None = None  # None for the first segment
    causes: tuple[str, ...] = ()  # the settings that changed then


@dataclass(frozen=True)
class WatchWithLimit:
    """An audit's watch, with the limit that its run held it to, and the keys that the run itself found past theirs."""

    audit: str
    watch: Watch
    limit: Limit
    crossed_keys: frozenset[str] = frozenset()
    segment: Segment = Segment()


@dataclass(frozen=True)
class MonitoredRun:
    """One run."""

    label: str
    period: Period | None  # None for all rows
    lookback: int
    people: str | None  # their sketch; None if each has one row, and empty if they repeat and there is no sketch
    ran: set[str]  # the stages that succeeded
    findings: list[Row]
    watched: list[WatchWithLimit]
    settings: RunSettings = field(default_factory=lambda: RunSettings({}))

    @classmethod
    def of(cls, manifest: Manifest, read: Callable[[str], pa.Table]) -> "MonitoredRun":
        source = Source(manifest.config, cache(read), manifest.tables)
        period = period_of(manifest)
        ran = set(manifest.succeeded)
        data = manifest.config.get("data", {})
        findings = source.read("findings").to_pylist()
        return cls(
            label=manifest.period,
            period=period,
            lookback=data.get("lookback", 0),
            people=manifest.people,
            ran=ran,
            findings=findings,
            watched=_watches(source, ran) if period else [],
            settings=RunSettings(manifest.config, manifest.hashes, _model_of(manifest, period)),
        )

    def parts_of(self, finding: Row) -> list[Row] | None:
        """If it only adds up the money of other findings, those that crossed their limits."""
        check = _totals_of(finding["audit"]).get(finding["check"])
        if check is None:
            return None
        parts = having(self.findings, audit=finding["audit"], check=check)
        return [part for part in parts if part["status"] in CROSSED]

    def definition(self, audit_name: str, check: str, attribute: str | None) -> Definition:
        """Empty for a finding on the data or the model, and for an audit that is not installed."""
        for audit in registry.in_order([audit_name]):
            return audit.definition(self.settings, check, attribute)
        return {}

    def limit(self, audit_name: str, check: str) -> Limit | None:
        """As configured, or else built in."""
        configured = self.settings.get("limits") or {}
        given = configured.get(f"{audit_name}.{check}")
        if given:
            return Limit(**given)
        for audit in registry.in_order([audit_name]):
            return audit.built_in_limits().get(check)
        return None


@cache
def _totals_of(audit_name: str) -> Mapping[str, str]:
    for audit in registry.in_order([audit_name]):
        return audit.totals
    return {}


def _model_of(manifest: Manifest, period: Period | None) -> tuple | None:
    """The hash of the file of the period's model, and its threshold."""
    model = manifest.config.get("model")
    if not model:
        return None
    if model.get("train"):
        return (model["train"], model.get("threshold"))
    if "model" not in manifest.hashes:
        return None
    live = []
    for candidate in model.get("live", ()):
        since = Period.parse(str(candidate["since"]), manifest.config["data"]["period"])
        if period and since.ordinal <= period.ordinal:
            live.append((since.ordinal, candidate))
    if live:
        _, model = max(live, key=itemgetter(0))
    return (manifest.hashes["model"], model.get("threshold"))


def _watches(source: Source, stages: set[str]) -> list[WatchWithLimit]:
    configured = source.config.get("limits", {})
    watched = []
    for audit in registry.in_order(list(stages)):
        for watch in audit.watches(source):
            given = configured.get(f"{audit.name}.{watch.check}")
            if given:
                limit = Limit(**given)
            elif watch.limit:
                limit = watch.limit
            else:
                limit = audit.checks[watch.check].limit
            watched.append(WatchWithLimit(audit.name, watch, limit))
    return watched


def period_of(manifest: Manifest) -> Period | None:
    if manifest.period == ALL:
        return None
    unit = manifest.config["data"]["period"]
    return Period.parse(manifest.period, unit)
