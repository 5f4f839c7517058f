"""Reading each file that data.path names by its kind, archives included."""

import csv
import io
import lzma
import re
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cache, partial
from pathlib import PurePosixPath
from types import SimpleNamespace
from typing import IO, Any
from urllib.parse import unquote

import pyarrow as pa
from fsspec.compression import compr
from fsspec.implementations.local import LocalFileSystem
from fsspec.utils import infer_compression
from python_calamine import CalamineError

from auditloop.core.errors import InputError, UnreachableError, listing
from auditloop.core.locations import filesystem, is_url, sha256
from auditloop.data import sheets
from auditloop.data.delta import read_delta
from auditloop.data.listing import KINDS, Found, find, is_archive, is_hidden, kind_of
from auditloop.data.parquet import read_parquet, runs_of_groups
from auditloop.data.parts import Part
from auditloop.data.selection import Selection

_READERS = {"jsonl": sheets.read_json_lines, "ndjson": sheets.read_json_lines, "xlsx": sheets.read_xlsx}
_DAMAGED = (ValueError, EOFError, OSError, csv.Error, CalamineError)
_DAMAGED_ARCHIVE = (zlib.error, lzma.LZMAError, zipfile.BadZipFile, tarfile.TarError)


def list_pieces(location: str, selection: Selection) -> list[Found]:
    """The files, with Parquet ones cut into runs of row groups, for workers to read."""
    fs, path = filesystem(location)
    pieces = []
    with _telling_faults(location, selection) as at:
        for found in find(fs, path, location, selection):
            at.name = found.name
            if _is_plain_parquet(found):
                with fs.open(found.path, "rb") as file:
                    pieces += [replace(found, groups=run) for run in runs_of_groups(file)]
            else:
                pieces.append(found)
    return pieces


def is_read_by_period(location: str, selection: Selection) -> bool:
    """Whether its files let other periods be skipped."""
    fs, path = filesystem(location)
    with _telling_faults(location, selection):
        every = find(fs, path, location, Selection(selection.config, selection.columns, None))
    return all(found.is_delta or _is_plain_parquet(found) for found in every)


def _is_plain_parquet(found: Found) -> bool:
    return found.name.lower().endswith((".parquet", ".pq")) and not found.is_delta


def read_files(location: str, selection: Selection, pieces: list[Found] | None = None) -> Iterator[Part]:
    """Every file or, for a worker, these `pieces`, whose hashes are then left to the caller."""
    fs, path = filesystem(location)
    spare_thread = ThreadPoolExecutor(1)
    with _telling_faults(location, selection) as at, ExitStack() as ending:
        ending.callback(spare_thread.shutdown, wait=False)
        for found in pieces or find(fs, path, location, selection):
            at.name = found.name
            if found.is_delta:
                table = fs.unstrip_protocol(found.path) if is_url(location) else found.path
                yield from read_delta(table, found.name, selection)
                continue
            file_hash = cache(partial(sha256, fs, found.path))
            for part in _read(fs, found, selection):
                part.file, part.sha256 = found.name, file_hash
                if part.declared and len(part.frame) and not pieces:  # it is cut to the window, so its hash is needed
                    part.sha256 = spare_thread.submit(file_hash).result
                yield part


@contextmanager
def _telling_faults(location: str, selection: Selection) -> Iterator[SimpleNamespace]:
    """Turns what a damaged or unreachable file raises into a message, with the `name` that it was last given."""
    at = SimpleNamespace(name=location)
    try:
        yield at
    except InputError:
        raise
    except UnicodeError as error:
        encoding = selection.config.encoding.removesuffix("-sig")
        raise InputError(
            f'{at.name} is not {encoding} text. Set data.encoding, such as "cp1252" or "utf-16".'
        ) from error
    except Exception as error:
        if is_url(location) and not isinstance(error, ValueError | PermissionError | FileNotFoundError):
            raise UnreachableError(f"Cannot reach {location}: {type(error).__name__}: {error}") from None
        if isinstance(error, _DAMAGED + _DAMAGED_ARCHIVE):
            raise InputError(f"Cannot read {at.name}: {error}") from error
        raise


def _read(fs: Any, found: Found, selection: Selection) -> Iterator[Part]:
    is_for_arrow = isinstance(fs, LocalFileSystem) and _is_plain_parquet(found)  # see parquet.py on threads
    with pa.OSFile(found.path) if is_for_arrow else fs.open(found.path, "rb") as file:
        if not is_archive(found.name):
            yield from _read_one(file, found.name, selection, found.groups)
            return
        if found.name.lower().endswith(".zip"):
            archive: Any = zipfile.ZipFile(file)
            members = {each.filename: partial(archive.read, each) for each in archive.infolist() if not each.is_dir()}
        else:
            archive = tarfile.open(fileobj=file)  # noqa: SIM115 - closing it leaves the file open, and that is closed
            members = {
                each.name.removeprefix("./"): archive.extractfile(each).read for each in archive if each.isfile()
            }
        tables = _tables_among(list(members), found.name, selection)
        for member in tables:
            for part in _read_one(io.BytesIO(members[member]()), f"{found.name}/{member}", selection):
                if len(tables) == 1:
                    part.source = found.name
                yield part


def _tables_among(members: list[str], archive: str, selection: Selection) -> list[str]:
    shown = sorted(name for name in members if not any(map(is_hidden, name.split("/"))))
    tables = [name for name in shown if kind_of(name) in KINDS] or shown
    if not tables:
        raise InputError(f"{archive} holds no file.")
    if others := [name for name in shown if name not in tables]:
        selection.notes.append(f"In {archive}, these are no data files, and were not read: {listing(others)}.")
    return tables


def _read_one(file: IO[bytes], name: str, selection: Selection, groups: range | None = None) -> Iterator[Part]:
    if compression := infer_compression(name):
        file = compr[compression](file, mode="rb")
    kind = kind_of(name)
    is_parquet = kind in ("parquet", "pq")
    keys = _partitions(name, selection, typed=is_parquet)
    if is_parquet:
        parts = read_parquet(file, name, selection, keys, groups)
    else:
        parts = _READERS.get(kind, sheets.read_csv)(file, name, selection)
    for part in parts:
        part.frame = part.frame.assign(**{key: value for key, value in keys.items() if key not in part.frame})
        part.origin = name
        yield part


def _partitions(name: str, selection: Selection, typed: bool) -> dict[str, Any]:
    """The columns that the `key=value` folders above a file give."""
    pairs = [part.split("=", 1) for part in PurePosixPath(name).parts[:-1] if "=" in part]
    keys: dict[str, Any] = {}
    for place, key in selection.headers([key for key, _ in pairs], "The path").items():
        value = "" if pairs[place][1] == "__HIVE_DEFAULT_PARTITION__" else unquote(pairs[place][1])
        keys[key] = int(value) if typed and re.fullmatch(r"0|-?[1-9]\d{0,14}", value) else value
    return keys
