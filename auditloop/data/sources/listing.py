"""Which files data.path names: every one of the source, once."""

import glob
import os
import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from operator import attrgetter
from pathlib import Path, PurePosixPath
from typing import Any

from fsspec.implementations.local import LocalFileSystem
from fsspec.utils import compressions, glob_translate

from auditloop.core.errors import InputError
from auditloop.data.sources.placeholders import PathCells, as_glob, has_placeholder, path_cells

WORKBOOK_ENDINGS = ("xlsx", "xlsm", "xlsb", "xls", "ods")
TABLE_ENDINGS = {"csv", "tsv", "parquet", "pq", "jsonl", "ndjson", "dta", "sas7bdat", "xpt", *WORKBOOK_ENDINGS}
FORMATS = "CSV, Parquet, JSON Lines, a workbook, Stata or SAS"
DELTA_LOG = "_delta_log"
_HIDDEN_PREFIXES = (".", "_", "~$")


@dataclass(frozen=True)
class SourceFile:
    """A file, or the folder of a Delta table."""

    path: str
    name: str  # from the folder that data.path names
    is_delta: bool = False
    has_other_ending: bool = False  # whether it merely lies in the folder, and its ending is no table's
    row_groups: range | None = None  # of a Parquet file, if only some are meant
    cells: PathCells = ()  # what the placeholders of data.path matched

    @property
    def may_hold_tables(self) -> bool:
        return not self.has_other_ending or is_archive(self.name)

    @property
    def is_plain_parquet(self) -> bool:
        if self.is_delta:
            return False
        return self.name.lower().endswith((".parquet", ".pq"))


def ending_of(name: str) -> str:
    """A file's ending, without that of its compression."""
    for suffix in reversed(PurePosixPath(name).suffixes):
        ending = suffix[1:].lower()
        if ending not in compressions:
            return ending
    return ""


def is_archive(name: str) -> bool:
    if name.lower().endswith((".zip", ".tgz")):
        return True
    return ending_of(name) == "tar"


def is_hidden(path: str) -> bool:
    """Such as _SUCCESS, .crc files and Excel's locks. A partition's folder may begin with an underscore too."""
    parts = path.split("/")
    return any(part.startswith(_HIDDEN_PREFIXES) and "=" not in part for part in parts)


def no_data_file(location: str) -> InputError:
    return InputError(f"{location} matches no data file ({FORMATS}).")


def find_files(fs: Any, path: str, location: str) -> list[SourceFile]:
    """The Delta tables, and then the files by name. `location` is the path as the user wrote it."""
    if fs.isfile(path) and not fs.isdir(path):
        return [SourceFile(path, PurePosixPath(path).name)]
    base, written_pattern = _split_glob(fs, path)
    pattern = as_glob(written_pattern)
    if not pattern and fs.exists(f"{base}/{DELTA_LOG}"):
        return [SourceFile(base, PurePosixPath(base).name, is_delta=True)]
    _refuse_part_of_a_table(fs, base)
    names = _list_names(fs, base, pattern)
    delta_tables = _delta_tables(names)

    files = []
    for table in delta_tables:
        if _is_matched_folder(table, pattern):
            files.append(SourceFile(f"{base}/{table}", table, is_delta=True))
    for name in names:
        is_matched = bool(pattern) and _matches(name, pattern)
        is_included = is_matched or _is_in_matched_folder(name, pattern)
        if is_hidden(name) or not is_included:
            continue
        owner = _owning_table(name, delta_tables)
        if owner and not _is_matched_folder(owner, pattern):
            raise _inside_delta_table(f"{base}/{owner}")
        if name.endswith(".metadata.json"):
            raise InputError(f"{location} is an Iceberg table, whose files hold deleted rows too. Use data.sql.")
        if not owner:
            is_table = is_matched or ending_of(name) in TABLE_ENDINGS
            cells = path_cells(name, written_pattern)
            files.append(SourceFile(f"{base}/{name}", name, has_other_ending=not is_table, cells=cells))
    if not any(file.may_hold_tables for file in files):
        raise no_data_file(location)
    return files


def _split_glob(fs: Any, path: str) -> tuple[str, str]:
    """The folder, and the pattern in it. Brackets may be part of a real folder's name."""
    parts = PurePosixPath(path).parts
    folder = PurePosixPath()
    for depth, part in enumerate(parts):
        child = folder / part
        is_pattern = glob.has_magic(part) or has_placeholder(part)
        if is_pattern and not fs.exists(str(child)):
            pattern = "/".join(parts[depth:])
            return str(folder), pattern
        folder = child
    return path, ""


def _matches(name: str, pattern: str) -> bool:
    expression = glob_translate(pattern)
    return re.match(expression, name) is not None


def _is_in_matched_folder(name: str, pattern: str) -> bool:
    """Whether a file is under a folder that was named or matched."""
    if not pattern:
        return True
    folders = PurePosixPath(name).parents[:-1]
    return any(_matches(str(folder), pattern) for folder in folders)


def _is_matched_folder(folder: str, pattern: str) -> bool:
    return _is_in_matched_folder(f"{folder}/any file", pattern)


def _delta_tables(names: list[str]) -> list[str]:
    tables = set()
    for name in names:
        table, log, _ = name.partition(f"/{DELTA_LOG}/")
        if log:
            tables.add(table)
    return sorted(tables)


def _owning_table(name: str, tables: list[str]) -> str | None:
    for table in tables:
        if name.startswith(f"{table}/"):
            return table
    return None


def _refuse_part_of_a_table(fs: Any, base: str) -> None:
    folder = PurePosixPath(base)
    while True:
        if fs.exists(f"{folder}/{DELTA_LOG}"):
            raise _inside_delta_table(str(folder))
        if fs.exists(f"{folder}/.hoodie"):
            raise InputError(f"{folder} is a Hudi table, whose files hold replaced rows too. Use data.sql.")
        if "=" not in folder.name:
            return
        folder = folder.parent


def _inside_delta_table(table: str) -> InputError:
    return InputError(f"{table} is a Delta table, whose files hold deleted rows too. Set data.path to that folder.")


def _list_names(fs: Any, base: str, pattern: str) -> list[str]:
    if not fs.exists(base):
        return []
    if isinstance(fs, LocalFileSystem):
        return sorted(_walk_local(base, pattern))
    return sorted(_walk_remote(fs, base))


def _walk_remote(fs: Any, base: str) -> Iterator[str]:
    """The files of a remote store, without the empty keys that stand for folders."""
    entries = fs.find(base, detail=True)
    for key, entry in entries.items():
        is_marker = key.endswith(("/", "_$folder$"))
        if entry["type"] != "directory" and not is_marker:
            yield str(PurePosixPath(key).relative_to(base))


def _walk_local(base: str, pattern: str) -> Iterator[str]:
    """Local files, through links. What two paths lead to is given once, by the one with no link if there is one."""
    visited: set[Path] = set()
    pending = deque([Path(base)])
    while pending:
        path = pending.pop()
        name = path.relative_to(base).as_posix()
        is_file = path.is_file()
        if not is_file and path.name == DELTA_LOG:
            yield f"{name}/"
            continue
        if name != "." and not _could_match(name, pattern):
            continue
        if not is_file and name != "." and is_hidden(path.name):
            continue
        target = path.resolve()
        if target in visited:
            continue
        visited.add(target)
        if is_file:
            yield name
            continue
        for entry in _entries(path):
            if entry.is_symlink():
                pending.appendleft(Path(entry.path))
            else:
                pending.append(Path(entry.path))


def _entries(folder: Path) -> list[os.DirEntry]:
    try:
        return sorted(os.scandir(folder), key=attrgetter("name"), reverse=True)
    except OSError as error:
        raise InputError(f"Cannot read {folder}: {error.strerror}. Its rows would be missing.") from None


def _could_match(name: str, pattern: str) -> bool:
    """Whether the pattern could match this path or one below it."""
    if not pattern:
        return True
    parts = name.split("/")
    part_patterns = pattern.split("/")
    for part, part_pattern in zip(parts, part_patterns, strict=False):
        if "**" in part_pattern:
            return True
        if not _matches(part, part_pattern):
            return False
    return True
