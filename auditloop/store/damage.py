"""Finding damaged files, cheaply enough for each time that the store is read."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import PurePosixPath
from typing import Any

from auditloop.core.errors import listing
from auditloop.core.locations import sha256

MAX_HASHED = 4 * 2**20  # bytes; of a larger Parquet file, only that it still has its end is checked
# Of what a file system says about a file, whatever changes when the file does.
_VERSION_KEYS = ("size", "mtime", "created", "ETag", "LastModified", "updated")


@dataclass(frozen=True)
class Damage:
    """A run folder, and those of its files that are missing or changed."""

    location: str
    files: tuple[str, ...]

    @property
    def period(self) -> str:
        return PurePosixPath(self.location).parent.name

    @property
    def run_id(self) -> str:
        return PurePosixPath(self.location).name

    def __str__(self) -> str:
        return (
            f"The run {self.location} is damaged: {listing(self.files, 3)} is missing or has changed since it was "
            f"written. Restore it, or audit period {self.period} again, as a backfill does."
        )


def damaged_files(
    fs: Any, folder: str, files: Mapping[str, dict], outputs: Mapping[str, str], thorough: bool
) -> tuple[str, ...]:
    """`files` is the folder's listing, and `outputs` has the manifest's hashes."""
    damaged = []
    for name, recorded in outputs.items():
        path = f"{folder}/{name}"
        info = files.get(name)
        if not info and fs.exists(path):  # a listing that was made while the run was being written may lack it
            info = fs.info(path)
        if not info:
            damaged.append(name)
            continue
        is_large_table = info["size"] > MAX_HASHED and name.endswith(".parquet")
        expected = None if is_large_table and not thorough else recorded
        version = str([info.get(key) for key in _VERSION_KEYS])
        if not _is_intact(fs, path, version, expected):
            damaged.append(name)
    return tuple(damaged)


@lru_cache(maxsize=100_000)
def _is_intact(fs: Any, path: str, version: str, expected_hash: str | None) -> bool:
    try:
        if expected_hash:
            return sha256(fs, path) == expected_hash
        return fs.cat_file(path, start=-4) == b"PAR1"
    except PermissionError:  # it holds ids, and is another user's; the rest of the run can still be read
        return True
