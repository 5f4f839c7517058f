"""Why a run took the place of another of its period, from their manifests."""

from auditloop.core.periods import ALL
from auditloop.stats.label_maturity import IMMATURE
from auditloop.store.log.changes import config_changes
from auditloop.store.log.events import Cause, Change
from auditloop.store.manifest import Manifest

_LABEL_SETTINGS = ("label", "label_time", "label_maturity")


def causes_between(old: Manifest, new: Manifest) -> list[Cause]:
    """Never empty."""
    causes: list[Cause] = []
    if of_the_rows := _cause_in_rows(old, new):
        causes.append(of_the_rows)
    changed = {change.what for change in config_changes(old.config, new.config)}
    if "limit" in changed:
        causes.append("limit")
    if "config" in changed or _hash_differs(old, new, "prepare"):
        causes.append("config")
    if _hash_differs(old, new, "model"):
        causes.append("model")
    if old.versions.get("auditloop") != new.versions.get("auditloop"):
        causes.append("version")
    if old.partial:
        causes.append("incomplete")
    if causes:
        return causes
    return ["again" if old.fingerprint == new.fingerprint else "inputs"]


def rows_changes(old: Manifest, new: Manifest) -> list[Change]:
    """It has no count or checksum, which could give a small group away. A source's growth changes no period's rows."""
    cause = _cause_in_rows(old, new)
    if new.period == ALL or cause is None:
        return []
    if cause == "rows":
        how = _how_rows_differ(old, new)
    elif cause == "labels" and not _may_have_matured(old, new):
        how = "labels"
    else:
        return []
    return [Change(what="rows", key=new.period, old={"run": old.run_id}, new={"run": new.run_id, "differ_by": how})]


def _cause_in_rows(old: Manifest, new: Manifest) -> Cause | None:
    if old.rows is None or new.rows is None:
        return None
    has_same_source = bool(old.inputs) and sorted(old.inputs.values()) == sorted(new.inputs.values())
    if _are_comparable(old, new):
        assert old.checksum and new.checksum
        if old.checksum.cells != new.checksum.cells:
            return None if has_same_source else "rows"
        is_relabelled = old.checksum.labels != new.checksum.labels
        return "labels" if is_relabelled and _label_settings(old) == _label_settings(new) else None
    if has_same_source or not _hash_differs(old, new, "rows"):
        return None
    is_read_alike = old.config["data"] == new.config["data"] and old.versions == new.versions
    if old.rows.in_period != new.rows.in_period or (new.period == ALL and is_read_alike):
        return "rows"
    return "source"


def _are_comparable(old: Manifest, new: Manifest) -> bool:
    """Their checksums."""
    if old.checksum is None or new.checksum is None:
        return False
    return (
        old.checksum.hash_version == new.checksum.hash_version
        and set(old.checksum.columns) == set(new.checksum.columns)
        and old.hashes.get("prepare") == new.hashes.get("prepare")
    )


def _hash_differs(old: Manifest, new: Manifest, name: str) -> bool:
    return name in old.hashes and name in new.hashes and old.hashes[name] != new.hashes[name]


def _label_settings(manifest: Manifest) -> list:
    return [manifest.config["data"].get(key) for key in _LABEL_SETTINGS]


def _may_have_matured(old: Manifest, new: Manifest) -> bool:
    """Whether labels were still to come at the old run, or some that were unknown have come."""
    assert old.rows and old.checksum and new.checksum
    if old.rows.labels_unknown.get(IMMATURE) or (new.checksum.n_labels or 0) > (old.checksum.n_labels or 0):
        return True
    data = old.config["data"]
    return bool(data.get("label_time")) and not data.get("label_maturity")  # an estimate leaves a tail of late labels


def _how_rows_differ(old: Manifest, new: Manifest) -> str:
    assert old.rows and new.rows
    if new.rows.in_period == old.rows.in_period:
        return "values"
    return "more" if new.rows.in_period > old.rows.in_period else "fewer"
