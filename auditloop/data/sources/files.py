"""Reading each file that data.path names by its format, archives included."""

import csv
import io
import lzma
import re
import struct
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import PurePosixPath
from typing import IO, Any
from urllib.parse import unquote

import pyarrow as pa
from fsspec.compression import compr
from fsspec.implementations.local import LocalFileSystem
from fsspec.utils import infer_compression
from python_calamine import CalamineError

from auditloop.core.errors import InputError, UnreachableError
from auditloop.core.locations import filesystem, is_url
from auditloop.data.selection import Selection
from auditloop.data.sources.csv_files import read_csv
from auditloop.data.sources.delta import read_delta
from auditloop.data.sources.json_lines import read_json_lines
from auditloop.data.sources.listing import (
    TABLE_ENDINGS,
    WORKBOOK_ENDINGS,
    SourceFile,
    ending_of,
    find_files,
    is_archive,
    is_hidden,
    no_data_file,
)
from auditloop.data.sources.other_files import SNIFFED_BYTES, require_readable_format, skip_non_table
from auditloop.data.sources.parquet import read_parquet, row_group_runs
from auditloop.data.sources.parts import SourcePart
from auditloop.data.sources.placeholders import PathCells
from auditloop.data.sources.stata_sas import read_sas, read_stata
from auditloop.data.sources.versions import FileVersion, unchanged
from auditloop.data.sources.workbooks import read_workbook

_Reader = Callable[[IO[bytes], str, Selection], Iterator[SourcePart]]
_READERS: dict[str, _Reader] = {
    "jsonl": read_json_lines,
    "ndjson": read_json_lines,
    "dta": read_stata,
    "sas7bdat": partial(read_sas, "sas7bdat"),
    "xpt": partial(read_sas, "xport"),
    **dict.fromkeys(WORKBOOK_ENDINGS, read_workbook),
}
_DAMAGED_FILE = (ValueError, EOFError, OSError, csv.Error, CalamineError, struct.error)
_DAMAGED_ARCHIVE = (zlib.error, lzma.LZMAError, zipfile.BadZipFile, tarfile.TarError)
_NOT_TRANSIENT = (ValueError, PermissionError, FileNotFoundError)
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
_INTEGER = re.compile(r"0|-?[1-9]\d{0,14}")


def read_files(location: str, selection: Selection, pieces: list[SourceFile] | None = None) -> Iterator[SourcePart]:
    """Every file or, for a worker, these `pieces`, whose hashes are then left to the caller."""
    fs, path = filesystem(location)
    hashing_thread = ThreadPoolExecutor(1)
    with _as_input_errors(location, selection) as current, ExitStack() as stack:
        stack.callback(hashing_thread.shutdown, wait=False)
        files = pieces or find_files(fs, path, location)
        has_table = not all(file.has_other_ending for file in files)
        versions = _versions(fs, files)
        stack.enter_context(unchanged(fs, versions.values()))
        for file in files:
            current.name = file.name
            if file.is_delta:
                table = fs.unstrip_protocol(file.path) if is_url(location) else file.path
                yield from read_delta(table, file.name, selection)
                continue
            if not file.may_hold_tables:
                skip_non_table(file.name, _first_bytes(fs, file), selection)
                continue
            file_hash = cache(partial(versions[file].sha256, fs))
            for part in _read(fs, file, selection):
                has_table = True
                part.file = file.name
                part.sha256 = file_hash
                # A typed part is cut to the window already. If it has rows, its hash will be needed.
                if part.has_schema and len(part.frame) and not pieces:
                    part.sha256 = hashing_thread.submit(file_hash).result
                yield part
        if not has_table and not pieces:
            raise no_data_file(location)


def read_named(location: str, selection: Selection, names: Collection[str]) -> Iterator[SourcePart]:
    """Only some of the source's files."""
    fs, path = filesystem(location)
    files = find_files(fs, path, location)
    named = [file for file in files if file.name in names]
    return read_files(location, selection, named)


def list_pieces(location: str, selection: Selection) -> list[SourceFile]:
    """The files, with Parquet ones cut into runs of row groups, for workers to read."""
    fs, path = filesystem(location)
    pieces = []
    with _as_input_errors(location, selection) as current:
        for file in find_files(fs, path, location):
            current.name = file.name
            if not file.is_plain_parquet:
                pieces.append(file)
                continue
            with fs.open(file.path, "rb") as handle:
                for run in row_group_runs(handle):
                    pieces.append(replace(file, row_groups=run))
    return pieces


def is_read_by_period(location: str, selection: Selection) -> bool:
    """Whether its files let other periods be skipped."""
    fs, path = filesystem(location)
    with _as_input_errors(location, selection):
        files = find_files(fs, path, location)
    tables = [file for file in files if file.may_hold_tables]
    return all(file.is_delta or file.is_plain_parquet for file in tables)


def _versions(fs: Any, files: list[SourceFile]) -> dict[SourceFile, FileVersion]:
    """A Delta table needs none: it is read at one version, whatever is written meanwhile."""
    versions = {}
    for file in files:
        if file.may_hold_tables and not file.is_delta:
            versions[file] = FileVersion.of(fs, file)
    return versions


@dataclass
class _CurrentFile:
    name: str


@contextmanager
def _as_input_errors(location: str, selection: Selection) -> Iterator[_CurrentFile]:
    """Turns what a damaged or unreachable file raises into a message that names it."""
    current = _CurrentFile(location)
    try:
        yield current
    except InputError:
        raise
    except UnicodeError as error:
        encoding = selection.config.encoding.removesuffix("-sig")
        raise InputError(
            f'{current.name} is not {encoding} text. Set data.encoding, such as "cp1252" or "utf-16".'
        ) from error
    except Exception as error:
        if is_url(location) and not isinstance(error, _NOT_TRANSIENT):
            raised = type(error).__name__
            raise UnreachableError(f"Cannot reach {location}: {raised}: {error}") from None
        if isinstance(error, _DAMAGED_FILE + _DAMAGED_ARCHIVE):
            # A library's own words may quote a cell, and the system's do not.
            cause = getattr(error, "strerror", None) or "it is damaged, or not what its ending says"
            raise InputError(f"Cannot read {current.name}: {cause}.", cells=str(error)) from error
        raise


def _first_bytes(fs: Any, file: SourceFile) -> bytes:
    with fs.open(file.path, "rb") as handle:
        return _decompressed(handle, file.name).read(SNIFFED_BYTES)


def _read(fs: Any, file: SourceFile, selection: Selection) -> Iterator[SourcePart]:
    with _open(fs, file) as handle:
        if is_archive(file.name):
            yield from _read_archive(handle, file, selection)
        else:
            yield from _read_table(handle, file.name, selection, file.cells, file.row_groups)


def _open(fs: Any, file: SourceFile) -> IO[bytes]:
    if isinstance(fs, LocalFileSystem) and file.is_plain_parquet:  # see parquet.py on threads
        return pa.OSFile(file.path)
    return fs.open(file.path, "rb")


def _read_archive(handle: IO[bytes], file: SourceFile, selection: Selection) -> Iterator[SourcePart]:
    members = _archive_members(handle, file.name)
    names = sorted(name for name in members if not is_hidden(name))
    tables = [name for name in names if ending_of(name) in TABLE_ENDINGS]
    if not tables and not file.has_other_ending:
        if not names:
            raise InputError(f"{file.name} holds no file.")
        tables = names
    for name in names:
        if name not in tables:
            start = members[name]()[:SNIFFED_BYTES]
            skip_non_table(f"{file.name}/{name}", start, selection)
    for name in tables:
        content = io.BytesIO(members[name]())
        for part in _read_table(content, f"{file.name}/{name}", selection, file.cells):
            if len(tables) == 1:
                part.source = file.name
            yield part


def _archive_members(handle: IO[bytes], name: str) -> dict[str, Callable[[], bytes]]:
    """For each file in it, the function that reads it."""
    members: dict[str, Any] = {}
    if name.lower().endswith(".zip"):
        zipped = zipfile.ZipFile(handle)
        for entry in zipped.infolist():
            if not entry.is_dir():
                members[entry.filename] = partial(zipped.read, entry)
        return members
    tar: Any = tarfile.open(fileobj=handle)  # noqa: SIM115 - closing it leaves the handle open, and that is closed
    for member in tar:
        if member.isfile():
            path = member.name.removeprefix("./")
            members[path] = tar.extractfile(member).read
    return members


def _decompressed(handle: IO[bytes], name: str) -> IO[bytes]:
    compression = infer_compression(name)
    if not compression:
        return handle
    return compr[compression](handle, mode="rb")


def _read_table(
    handle: IO[bytes], name: str, selection: Selection, path_cells: PathCells, row_groups: range | None = None
) -> Iterator[SourcePart]:
    require_readable_format(name)
    handle = _decompressed(handle, name)
    ending = ending_of(name)
    is_parquet = ending in ("parquet", "pq")
    partition_keys = _partition_keys(name, path_cells, selection, parse_integers=is_parquet)
    if is_parquet:
        parts = read_parquet(handle, name, selection, partition_keys, row_groups)
    else:
        read = _READERS.get(ending, read_csv)
        parts = read(handle, name, selection)
    for part in parts:
        for key, value in partition_keys.items():
            if key not in part.frame:
                part.frame = part.frame.assign(**{key: value})
        part.origin = name
        yield part


def _partition_keys(name: str, path_cells: PathCells, selection: Selection, parse_integers: bool) -> dict[str, Any]:
    """The columns that the Hive-style `key=value` folders above a file give, and the placeholders of its path."""
    keys = [key for key, _ in path_cells]
    cells = [cell for _, cell in path_cells]
    for folder in PurePosixPath(name).parent.parts:
        if "=" in folder:
            key, _, cell = folder.partition("=")
            keys.append(key)
            cells.append(cell)
    chosen = selection.choose_columns(keys, "The path")
    columns = {}
    for position, key in chosen.items():
        columns[key] = _partition_value(cells[position], parse_integers)
    return columns


def _partition_value(cell: str, parse_integers: bool) -> str | int:
    if cell == _HIVE_NULL:
        return ""
    text = unquote(cell)
    if parse_integers and _INTEGER.fullmatch(text):
        return int(text)
    return text
