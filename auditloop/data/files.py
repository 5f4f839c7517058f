"""Finding the files that data.path names, and reading each by its kind."""

import csv
import glob
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import PurePosixPath
from typing import Any

from fsspec.utils import compressions, glob_translate
from python_calamine import CalamineError

from auditloop.core.errors import InputError, UnreachableError
from auditloop.core.locations import filesystem, is_url, sha256
from auditloop.data import formats
from auditloop.data.formats import Piece
from auditloop.data.selection import Selection

_READERS: dict[str, Callable[[Any, str, dict[str, str], Selection], Piece]] = {
    **dict.fromkeys(["csv", "tsv", "txt"], formats.read_csv),
    **dict.fromkeys(["parquet", "pq"], formats.read_parquet),
    **dict.fromkeys(["jsonl", "ndjson"], formats.read_json_lines),
    "xlsx": formats.read_xlsx,
}
_DAMAGED = (ValueError, EOFError, OSError, csv.Error, zlib.error, lzma.LZMAError, zipfile.BadZipFile, CalamineError)


def _kind(path: str) -> str:
    suffixes = [suffix[1:].lower() for suffix in PurePosixPath(path).suffixes]
    return next((suffix for suffix in reversed(suffixes) if suffix not in compressions), "")


def _find(fs: Any, path: str, location: str) -> tuple[str, list[str]]:
    """The folder that the files are named from, and the files."""
    if fs.isfile(path):
        return str(PurePosixPath(path).parent), [path]
    parts = PurePosixPath(path).parts
    # Brackets may be part of a real folder's name, so a pattern starts at the first part that does not exist.
    fixed = next(
        (
            n
            for n in range(len(parts))
            if glob.has_magic(parts[n]) and not fs.exists(str(PurePosixPath(*parts[: n + 1])))
        ),
        len(parts),
    )
    base = str(PurePosixPath(*parts[:fixed]))
    pattern = "/".join(parts[fixed:])
    files = []
    for file in sorted(fs.find(base)) if fs.exists(base) else []:
        relative = PurePosixPath(file).relative_to(base)
        hidden = any(part.startswith((".", "_", "~$")) for part in relative.parts)
        if not hidden and _wanted(relative, pattern):
            files.append(file)
    if not files:
        raise InputError(f"{location} matches no data file (CSV, Parquet, JSON Lines or xlsx).")
    return base, files


def _wanted(relative: PurePosixPath, pattern: str) -> bool:
    if pattern and re.match(glob_translate(pattern), str(relative)):
        return True
    in_folder = not pattern or any(re.match(glob_translate(pattern), str(folder)) for folder in relative.parents[:-1])
    return in_folder and _kind(str(relative)) in _READERS.keys() - {"txt"}


def read_files(location: str, selection: Selection) -> Iterator[tuple[str, str, Piece]]:
    """Each file's name, its SHA-256 if it gave any row, and its rows."""
    fs, path = filesystem(location)
    name = location
    try:
        base, files = _find(fs, path, location)
        for file in files:
            name = str(PurePosixPath(file).relative_to(base))
            piece = _READERS.get(_kind(file), formats.read_csv)(fs, file, formats.partitions(name), selection)
            yield name, sha256(fs, file) if len(piece.frame) else "", piece
    except InputError:
        raise
    except UnicodeError as error:
        encoding = selection.config.encoding.removesuffix("-sig")
        raise InputError(f'{name} is not {encoding} text. Set data.encoding, such as "cp1252" or "utf-16".') from error
    except Exception as error:
        if is_url(location) and not isinstance(error, ValueError | PermissionError | FileNotFoundError):
            raise UnreachableError(f"Cannot reach {location}: {type(error).__name__}: {error}") from None
        if isinstance(error, _DAMAGED):
            raise InputError(f"Cannot read {name}: {error}") from error
        raise
