"""From a source to one typed frame, as it stood at a point in time."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from auditloop.core.errors import InputError, NoRowsError, listing, require_columns
from auditloop.core.findings import Finding
from auditloop.core.locations import resolve
from auditloop.core.origins import GIVEN, Origins
from auditloop.core.usercode import load_object
from auditloop.data.cells import ColumnTypes
from auditloop.data.config import DataConfig
from auditloop.data.dates import OpenDateOrderError
from auditloop.data.files import read_files
from auditloop.data.labels import as_known
from auditloop.data.parts import Part
from auditloop.data.selection import OUTSIDE, Columns, Selection, Window
from auditloop.data.sql import read_sql

SOURCE_FILE = "source_file"


@dataclass(frozen=True)
class Ingested:
    frame: pd.DataFrame
    read: int
    dropped: dict[str, int]
    added: int
    labels_unknown: dict[str, int]
    inputs: dict[str, str]  # SHA-256 by file
    notes: list[str]
    doubts: list[Finding]
    origins: Origins


def ingest(
    config: DataConfig,
    folder: Path,
    columns: Columns | None = None,
    window: Window | None = None,
    as_of: pd.Timestamp | None = None,
    given: pd.DataFrame | None = None,
) -> Ingested:
    """The rows of `window`, with the labels known at `as_of`. A `given` frame takes the place of the source."""
    selection = Selection(config, columns or Columns(), window)
    types = ColumnTypes(selection, before_prepare=bool(config.prepare))
    parts = _rows_wanted(_parts(selection, folder, given), types, selection)
    _require_rows(sum(len(part.frame) for part in parts), selection)
    frame, added, unknown = types.typed(parts), 0, Counter[str]()
    if config.prepare:
        if config.path and given is None:
            sources = np.repeat(np.arange(len(parts)), [len(part.frame) for part in parts])
            frame[SOURCE_FILE] = pd.array([part.source for part in parts], dtype="str").take(sources)
        frame, added = _prepared(_without_the_future(frame, selection, as_of, unknown), selection, folder)
    frame = as_known(frame.astype(dict.fromkeys(config.categorical, "category")), selection.dates, as_of, unknown)
    if config.time and not window and (untimed := int(frame[config.time].isna().sum())):
        selection.notes.append(f"{untimed:,} rows have no time, so whatever works period by period leaves them out.")
    inputs = _hashes(parts, frame, selection)
    origins = _origins(parts) if selection.columns.origins and not config.prepare else Origins()
    notes, dropped = list(dict.fromkeys(selection.notes)), dict(+selection.dropped)
    return Ingested(frame, selection.read, dropped, added, dict(+unknown), inputs, notes, selection.doubts, origins)


def digest(frame: pd.DataFrame) -> str:
    """A SHA-256 of a frame's columns and rows."""
    hashes = pd.util.hash_pandas_object(frame, index=False).to_numpy()
    return hashlib.sha256(repr(list(frame)).encode() + hashes.tobytes()).hexdigest()


def _parts(selection: Selection, folder: Path, given: pd.DataFrame | None) -> Iterable[Part]:
    if given is not None:
        wanted_levels = [name for name in given.index.names if name in selection.columns.named and name not in given]
        frame = (given.reset_index(wanted_levels) if wanted_levels else given).reset_index(drop=True)
        chosen = selection.headers(list(map(str, frame)), "The frame")
        return [Part(selection.pick(frame, chosen, "The frame"), "frame", declared=True, origin=GIVEN)]
    if selection.config.sql:
        return [read_sql(selection)]
    return read_files(resolve(str(selection.config.path), folder), selection)


def _rows_wanted(parts: Iterable[Part], types: ColumnTypes, selection: Selection) -> list[Part]:
    """Every part is looked at whole, and then cut to the window, so that one at a time is held."""
    kept, undated = [], []
    for part in parts:
        selection.read += len(part.frame)
        part.frame = selection.with_time(part.frame)
        if not selection.config.prepare:
            _require_columns(part.frame, selection, f" in {part.source}" if part.file else "")
        types.look_at(part)
        kept.append(part)
        if not selection.config.prepare:
            try:
                _cut_to_window(part, selection)
            except OpenDateOrderError:
                undated.append(part)  # another file may show which number is the day
        selection.require_room()
    for part in undated:
        _cut_to_window(part, selection)
    kept = [part for part in kept if len(part.frame)]
    layouts = Counter(name for part in kept for name in part.frame)
    if not selection.config.prepare and (uneven := [name for name, count in layouts.items() if count < len(kept)]):
        selection.notes.append(f"Not every file has the column(s) {listing(sorted(uneven))}; there they are missing.")
    return kept


def _cut_to_window(part: Part, selection: Selection) -> None:
    config, frame = selection.config, part.frame
    if config.time:
        frame = frame.assign(**{config.time: selection.dates.read(frame[config.time])})
    if config.label_time:
        # Read whole if it can be, for the order of day and month that it shows. A bad cell stops only its own period.
        with suppress(InputError):
            frame = frame.assign(**{config.label_time: selection.dates.read(frame[config.label_time])})
    part.frame = frame[selection.inside(frame[config.time])] if selection.window else frame


def _require_columns(frame: pd.DataFrame, selection: Selection, where: str) -> None:
    for name, key in selection.columns.required.items():
        if name not in frame:
            require_columns([*frame, *selection.unread - {name}], [name], key + where)


def _require_rows(count: int, selection: Selection) -> None:
    if not count:
        where = f"Period {selection.window.last}" if selection.window else "The data"
        why = ", ".join(f"{count:,} {reason}" for reason, count in (+selection.dropped).items())
        raise NoRowsError(f"{where} has no rows" + (f" (dropped: {why})." if why else "."), selection.latest)


def _without_the_future(
    frame: pd.DataFrame, selection: Selection, as_of: pd.Timestamp | None, unknown: Counter[str]
) -> pd.DataFrame:
    """Later rows and labels are taken away first, or `prepare` could carry them into the period's rows."""
    config = selection.config
    if selection.window and config.time in frame:
        with suppress(InputError):  # the column may only become a time in `prepare`
            times = selection.dates.read(frame[config.time])
            later = ~Window(None, selection.window.last).holds(times) & times.notna().to_numpy()
            selection.dropped[OUTSIDE] += int(later.sum())
            frame = frame[~later].reset_index(drop=True)
    _require_rows(len(frame), selection)
    if {config.label, config.label_time} <= set(frame):
        with suppress(InputError):
            frame = as_known(frame, selection.dates, as_of, unknown, maturing=False)
    return frame


def _prepared(frame: pd.DataFrame, selection: Selection, folder: Path) -> tuple[pd.DataFrame, int]:
    """The window's rows of what `prepare` returns, typed, and how many rows it added."""
    prepared = _run_prepare(frame, str(selection.config.prepare), folder)
    selection.dropped["removed by prepare"] = max(0, len(frame) - len(prepared))
    added = max(0, len(prepared) - len(frame))
    if SOURCE_FILE not in selection.columns.named:
        prepared = prepared.drop(columns=SOURCE_FILE, errors="ignore")
    _require_columns(prepared, selection, " after data.prepare")
    part, types = Part(prepared.reset_index(drop=True), "prepare", declared=True), ColumnTypes(selection)
    if selection.columns.only_named:
        wanted = [name for name in prepared if selection.wants(name)]
        part.frame = part.frame[wanted]
    types.look_at(part)
    _cut_to_window(part, selection)
    _require_rows(len(part.frame), selection)
    return types.typed([part]), added


def _run_prepare(frame: pd.DataFrame, reference: str, folder: Path) -> pd.DataFrame:
    function = load_object(reference, folder, "data.prepare")
    try:
        prepared = function(frame.copy(deep=False))
    except Exception as error:
        raise InputError(f"data.prepare ({reference}) raised {type(error).__name__}: {error}") from error
    if not isinstance(prepared, pd.DataFrame):
        raise InputError(f"data.prepare ({reference}) must return a DataFrame, not {type(prepared).__name__}.")
    if prepared.columns.has_duplicates:
        raise InputError(f"data.prepare returned {listing(prepared.columns[prepared.columns.duplicated()])} twice.")
    return prepared.rename(columns=str)


def _origins(parts: list[Part]) -> Origins:
    if any(part.origin is None for part in parts):
        return Origins()
    file = np.repeat(np.arange(len(parts), dtype=np.int32), [len(part.frame) for part in parts])
    return Origins([str(part.origin) for part in parts], file, np.concatenate([part.frame.index for part in parts]))


def _hashes(parts: list[Part], frame: pd.DataFrame, selection: Selection) -> dict[str, str]:
    """Of each file that gave rows. A source that is no file has that of its rows."""
    hashes = {part.file or part.source: part.sha256() if part.sha256 else digest(frame) for part in parts}
    copies = defaultdict(list)
    for file in dict.fromkeys(part.file for part in parts if part.file and "=" not in part.file):
        copies[hashes[file]].append(file)
    if twins := next((files for files in copies.values() if len(files) > 1), None):
        message = (
            f"The files {listing(twins, 3)} are the same, byte for byte, and the rows of each were counted. "
            "If one is a copy, leave it out of data.path."
        )
        selection.doubts.about_source("same_files", message)
    return hashes
