"""What a run changes of the limits, the config and the model, against the runs that the log already has."""

from collections.abc import Sequence
from typing import Any

from auditloop.audits import registry
from auditloop.core.periods import chronological
from auditloop.store.differences import audited_settings, differences_between
from auditloop.store.log.events import Change, ModelVersion, RunStored
from auditloop.store.manifest import Manifest

Settings = dict[str, Any]


def config_in_force(earlier: Sequence[RunStored]) -> Settings | None:
    for run in reversed(earlier):
        if run.config is not None:
            return run.config
    return None


def config_changes(old: Settings, new: Settings) -> list[Change]:
    """The limits come first. One that is not set has its built-in value."""
    old = audited_settings(old)
    new = audited_settings(new)
    old_limits = old.pop("limits", {})
    new_limits = new.pop("limits", {})
    changes = []
    for key in old_limits | new_limits:
        before = old_limits.get(key) or _built_in_limit(key)
        after = new_limits.get(key) or _built_in_limit(key)
        if before != after:
            changes.append(Change(what="limit", key=key, old=before, new=after))
    for difference in differences_between(old, new):
        change = Change(what="config", key=difference["what"], old=difference["before"], new=difference["after"])
        changes.append(change)
    return changes


def _built_in_limit(key: str) -> Settings | None:
    audit_name, _, check = key.partition(".")
    for audit in registry.in_order([audit_name]):
        if limit := audit.built_in_limits().get(check):
            return limit.model_dump(mode="json", exclude_none=True)
    return None


def model_version(manifest: Manifest) -> ModelVersion | None:
    """None unless the user's own model was audited."""
    if manifest.model is None or "model" not in manifest.hashes:
        return None
    return ModelVersion(description=manifest.model.description, sha256=manifest.hashes["model"])


def model_changes(earlier: Sequence[RunStored], period: str, model: ModelVersion | None) -> list[Change]:
    """Against the last run of this period or else of the nearest before it, since each period may have its own."""
    before = [run for run in earlier if run.model and chronological(run.period) <= chronological(period)]
    if model is None or not before:
        return []
    nearest = max(before, key=lambda run: (chronological(run.period), run.id))
    assert nearest.model
    if nearest.model.sha256 == model.sha256:
        return []
    return [Change(what="model", key="model", old=nearest.model.model_dump(), new=model.model_dump())]
