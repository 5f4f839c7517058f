"""Writing a run so that no crash can leave one that looks complete and is not.

A run folder starts with an empty marker. The manifest is written into the marker last, and renamed into place.
So a folder with the marker was interrupted, and one with neither marker nor manifest has lost its manifest.
"""

import hashlib
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path, PurePosixPath
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from fsspec.implementations.local import LocalFileSystem

from auditloop.core.errors import InputError
from auditloop.core.locations import filesystem
from auditloop.store import manifest as manifests
from auditloop.store.folders import MARKER
from auditloop.store.reader import Run

_OBJECT_STORES = {"s3", "gs", "abfs", "az", "memory"}


def new_run_id() -> str:
    now = datetime.now(UTC)
    suffix = secrets.token_hex(3)
    return f"{now:%Y%m%dT%H%M%S%f}Z-{suffix}"


def _write(fs: Any, path: str, data: bytes, private: bool = False) -> None:
    """A `private` file is new, and on a local disk its owner's alone from the start."""
    is_local = isinstance(fs, LocalFileSystem)
    if is_local:
        folder = PurePosixPath(path).parent
        fs.makedirs(str(folder), exist_ok=True)
        if private:
            Path(path).touch(0o600, exist_ok=False)
    with fs.open(path, "wb") as file:
        file.write(data)
        if is_local:
            file.flush()
            os.fsync(file.fileno())


def _writes_whole_objects(fs: Any) -> bool:
    """An object appears whole or not at all. It needs no renaming, which there takes the right to delete."""
    if isinstance(fs.protocol, str):
        return fs.protocol in _OBJECT_STORES
    return not _OBJECT_STORES.isdisjoint(fs.protocol)


def _sync_folder(fs: Any, path: str) -> None:
    if isinstance(fs, LocalFileSystem) and os.name == "posix":
        folder = os.open(path, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def replace_file(location: str, data: bytes, private: bool = False) -> None:
    """Readers see the old file or the new one, never a part."""
    fs, path = filesystem(location)
    if _writes_whole_objects(fs):
        _write(fs, path, data)
        return
    draft = f"{path}.{secrets.token_hex(4)}.draft"
    try:
        _write(fs, draft, data, private)
        fs.mv(draft, path)
    finally:
        with suppress(FileNotFoundError):
            fs.rm_file(draft)


def create_file(location: str, data: bytes) -> None:
    """As `replace_file`, but raises FileExistsError in place of replacing. On a disk, the caller holds a lock."""
    fs, path = filesystem(location)
    if _writes_whole_objects(fs):
        fs.pipe_file(path, data, mode="create")  # a conditional write
    elif fs.exists(path):
        raise FileExistsError(location)
    else:
        replace_file(location, data)


def require_outside_runs(out: Path) -> None:
    parents = out.resolve().parents[:2]
    for folder in (out, *parents):
        manifest = folder / manifests.NAME
        if manifest.exists():
            raise InputError(f"{out} is inside a run folder, which is never changed. Write it somewhere else.")


def as_parquet(table: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    pq.write_table(table, sink, compression="zstd")
    return sink.getvalue().to_pybytes()


class RunWriter:
    def __init__(self, location: str) -> None:
        self.location = location
        self.fs, self.path = filesystem(location)
        self.outputs: dict[str, str] = {}

    def add(self, name: str, content: pa.Table | str, private: bool = False) -> None:
        data = content.encode() if isinstance(content, str) else as_parquet(content)
        _write(self.fs, f"{self.path}/{name}", data, private)
        self.outputs[name] = hashlib.sha256(data).hexdigest()

    def finish(self, manifest: manifests.Manifest) -> Run:
        fs = self.fs
        manifest = manifest.model_copy(update={"outputs": self.outputs})
        data = manifests.encode(manifest.as_json())
        folders = {PurePosixPath(self.path, name).parent for name in self.outputs}
        for folder in folders:
            _sync_folder(fs, str(folder))
        marker = f"{self.path}/{MARKER}"
        final = f"{self.path}/{manifests.NAME}"
        if _writes_whole_objects(fs):
            _write(fs, final, data)
            with suppress(OSError):  # on write-once storage it stays, and beside a manifest it means nothing
                fs.rm_file(marker)
        else:
            _write(fs, marker, data)
            fs.mv(marker, final)
        _sync_folder(fs, self.path)
        stored = manifests.decode(data, self.location)
        return Run(self.location, stored)


@contextmanager
def writing(location: str) -> Iterator[RunWriter]:
    writer = RunWriter(location)
    try:
        _write(writer.fs, f"{writer.path}/{MARKER}", b"")
        yield writer
    except Exception:
        with suppress(Exception):
            _remove_if_unfinished(writer.fs, writer.path)
        raise


def _remove_if_unfinished(fs: Any, path: str) -> None:
    """Give the space back, which matters most when the disk is full. The marker goes last."""
    if fs.exists(f"{path}/{manifests.NAME}"):
        return
    files = sorted(fs.find(path), key=lambda file: file.endswith(MARKER))
    for file in files:
        fs.rm_file(file)
    fs.rm(path, recursive=True)
