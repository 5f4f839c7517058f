"""The manifest: the record of one run. docs/store.md says what each key holds."""

import hashlib
import json
from typing import Any, Literal

from pydantic import BaseModel

from auditloop.core.errors import InputError
from auditloop.core.findings import CROSSED

FORMAT_VERSION = 4
NAME = "manifest.json"
HASH_KEY = "manifest_sha256"
StageStatus = Literal["succeeded", "failed", "skipped"]


class ChangedError(InputError):
    """A manifest is not as it was written."""


class StageRecord(BaseModel):
    status: StageStatus
    seconds: float = 0.0
    error: str | None = None
    traceback: str | None = None


class RowCounts(BaseModel):
    read: int
    dropped: dict[str, int]
    added: int
    used: int
    in_period: int
    labels_unknown: dict[str, int]
    periods: list[str] | None  # the first and the last
    unmatched: dict[str, int] = {}  # of those in the period, by joined table


class PeriodChecksum(BaseModel):
    """Of the period's own rows, in any order. A schedule sees by it that they were corrected."""

    n_rows: int
    first_time: str
    columns: list[str]
    cells: str  # of those columns
    labels: str  # of those and the labels
    n_labels: int | None = None  # the rows that have one
    hash_version: str = ""  # checksums can be compared only if they have the same


class ModelRecord(BaseModel):
    description: str
    rows: int


class MonitorRecord(BaseModel):
    """What the monitor said when the run was stored, from it and the earlier periods then in the store."""

    n_periods: int
    n_keys: int = 0
    findings: list[dict[str, Any]] = []  # the standings that are worth showing
    statuses: dict[str, str] = {}  # by key, the standing of each of the run's findings whose own status is another
    counts: dict[str, int]  # of the breaches that are new, ongoing and cleared
    news: dict[str, list[dict[str, Any]]]  # the first of each
    items: list[dict[str, Any]] = []  # the standings of the register's items that are taken up or held open

    @property
    def open_breaches(self) -> list[dict[str, Any]]:
        return [standing for standing in self.findings if standing["status"] in CROSSED]


class Manifest(BaseModel):
    """A key with a default is unset until its stage has run."""

    format_version: int = FORMAT_VERSION
    name: str
    period: str
    run_id: str
    created: str
    as_of: str
    seed: int
    exit_code: int
    stages: dict[str, StageRecord]
    findings: dict[str, int]
    config: dict[str, Any]
    versions: dict[str, str]
    fingerprint: str | None = None
    hashes: dict[str, str] = {}
    inputs: dict[str, str] = {}
    checksum: PeriodChecksum | None = None
    rows: RowCounts | None = None
    notes: list[str] = []
    spellings: dict[str, list[str]] = {}
    model: ModelRecord | None = None
    people: str | None = None
    monitor: MonitorRecord | None = None
    log_hash: str | None = None
    outputs: dict[str, str] = {}

    @property
    def min_cell(self) -> int:
        return self.config["report"]["min_cell"]

    @property
    def succeeded(self) -> list[str]:
        """The names of those stages."""
        names = []
        for name, stage in self.stages.items():
            if stage.status == "succeeded":
                names.append(name)
        return names

    @property
    def partial(self) -> bool:
        return len(self.succeeded) < len(self.stages)

    @property
    def tables(self) -> list[str]:
        names = []
        for file in self.outputs:
            if file.endswith(".parquet"):
                names.append(file.removesuffix(".parquet"))
        return names

    @property
    def unmatched_tables(self) -> list[str]:
        """The joined tables in which some rows have no match."""
        if self.rows is None:
            return []
        return [table for table, n in self.rows.unmatched.items() if n]

    @property
    def errors(self) -> list[str]:
        errors = []
        for name, stage in self.stages.items():
            if stage.status == "failed":
                errors.append(f"{name}: {stage.error}")
        return errors

    def as_json(self) -> dict[str, Any]:
        content = self.model_dump(mode="json")
        for name, stage in self.stages.items():
            content["stages"][name] = stage.model_dump(exclude_none=True)
        return content


def encode(manifest: dict[str, Any]) -> bytes:
    """The file's bytes. Its last key is a hash of the rest, so that a change to the manifest itself shows."""
    content = dict(manifest)
    content.pop(HASH_KEY, None)
    content[HASH_KEY] = _sha256(_dump(content))
    return _dump(content)


def decode(data: bytes, path: str) -> dict[str, Any]:
    try:
        manifest = json.loads(data)
        recorded = manifest[HASH_KEY]
        ending = f',\n "{HASH_KEY}": "{recorded}"\n}}\n'
        content = data.removesuffix(ending.encode()) + b"\n}\n"
        is_intact = _sha256(content) == recorded
    except (ValueError, KeyError, TypeError):
        is_intact = False
    if not is_intact:
        raise ChangedError(f"{path} has changed since it was written. Restore it, or move its run out of the store.")
    version = manifest["format_version"]
    if version > FORMAT_VERSION:
        raise InputError(f"{path} has format {version}, and needs a newer auditloop.")
    return manifest


def _dump(manifest: dict[str, Any]) -> bytes:
    text = json.dumps(manifest, indent=1, allow_nan=False)
    return f"{text}\n".encode()


def _sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
