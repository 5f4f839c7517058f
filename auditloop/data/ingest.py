"""From a source to one typed table, as it stood at a point in time."""

import hashlib
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from pathlib import Path

import pandas as pd

from auditloop.core.locations import resolve
from auditloop.core.text import TEXT
from auditloop.data.config import DataConfig
from auditloop.data.counts import note_suppression, read_counts, repeat_rows
from auditloop.data.engine.cluster import scan_on_cluster
from auditloop.data.engine.on_dask import OnDask
from auditloop.data.engine.origins import GIVEN, Origins, SuppressedCounts
from auditloop.data.engine.partitioned import finished, typed_rows
from auditloop.data.engine.partitions import Rows
from auditloop.data.engine.scan import Scan, SharedScans
from auditloop.data.join import Joins
from auditloop.data.join.unmatched import count_unmatched, require_matches
from auditloop.data.preparation import SOURCE_FILE, prepare, without_the_future
from auditloop.data.quality.duplicates import DELIVERED_TWICE, duplicate_rows
from auditloop.data.selection import Columns, Selection, Window
from auditloop.data.sources.files import is_read_by_period, read_files, read_named
from auditloop.data.sources.parts import SourcePart
from auditloop.data.sources.sql import read_sql


@dataclass(frozen=True)
class Ingested:
    """The rows, and the account of how they were read."""

    rows: Rows
    read: int  # rows, the dropped ones included
    dropped: dict[str, int]  # by reason
    added: int  # by `prepare`, and by repeating the rows that have a count
    unmatched: dict[str, int]  # of the audited periods' rows, by joined table
    joined_columns: dict[str, list[str]]  # by joined table
    labels_unknown: dict[str, int]  # by reason
    inputs: dict[str, str]  # SHA-256 by file
    notes: list[str]
    cautions: list[str]  # what would be refused if an audit used the column
    origins: Origins
    person: str | None  # what `Columns.find_person` returned

    @cached_property
    def frame(self) -> pd.DataFrame:
        return self.rows.whole()


def ingest(
    config: DataConfig,
    folder: Path,
    columns: Columns | None = None,
    window: Window | None = None,
    as_of: pd.Timestamp | None = None,
    given: pd.DataFrame | None = None,
    *,
    shared: SharedScans | None = None,
    cluster: OnDask | None = None,
    audited: Window | None = None,
) -> Ingested:
    """The rows of `window`, with the labels known at `as_of`. A `given` frame takes the place of the source.

    `audited` is the part of the window that is not just history.
    """
    selection = Selection(config, columns or Columns(), window)
    joins = Joins.read(selection, folder, shared.joined_tables if shared else None)
    scan = _scan(selection, folder, given, shared, cluster, joins)
    scan.finish()
    selection.require_rows(scan.n_rows)
    require_matches(joins, scan, partial(_parts, folder=folder, given=given))
    read_counts(scan)  # so that a suppressed count is refused as such, before it is typed

    labels_unknown = Counter[str]()
    rows = _deduplicated_rows(scan, folder, as_of, labels_unknown, joins)
    counts = read_counts(scan)
    unmatched = count_unmatched(joins, scan, rows, audited or window, counts)
    n_added = 0
    if counts is not None and config.suppressed_below:
        note_suppression(counts, selection)
    elif counts is not None:
        scan, n_added = repeat_rows(scan, counts)
        labels_unknown.clear()
        rows = typed_rows(scan, as_of, labels_unknown)
    if config.prepare:
        frame = rows.first()
        if config.path and given is None:
            frame[SOURCE_FILE] = _source_files(scan)
        frame = without_the_future(frame, selection, as_of, labels_unknown)
        frame, n_added = prepare(frame, selection, folder)
        rows = Rows.of(finished(frame, selection.dates, as_of, labels_unknown))
    if config.time and not window:
        _note_untimed_rows(rows, config.time, selection)

    return Ingested(
        rows=rows,
        read=selection.read,
        dropped=dict(+selection.dropped),
        added=n_added,
        unmatched=unmatched,
        joined_columns={name: list(table.cells) for name, table in joins.by_name.items()},
        labels_unknown=dict(+labels_unknown),
        inputs=_input_hashes(scan, rows) | joins.inputs,
        notes=list(dict.fromkeys(selection.notes)),
        cautions=selection.cautions,
        origins=_origins(scan),
        person=selection.person,
    )


def first_rows(
    config: DataConfig, folder: Path, columns: Columns, window: Window | None, given: pd.DataFrame | None, most: int
) -> pd.DataFrame:
    """Up to `most` rows in or near `window`, as the source gives them."""
    columns = replace(columns, in_partitions=True, origins=False)
    selection = Selection(config, columns, window)
    frames = []
    n_rows = 0
    for part in Joins.read(selection, folder).onto(_parts(selection, folder, given), selection):
        frame = part.frame.head(most)
        if len(frame):
            frames.append(frame)
        n_rows += len(frame)
        if n_rows >= most:
            break
    if not frames:
        return pd.DataFrame()
    return pd.concat(frames, ignore_index=True).head(most)


def digest(table: pd.DataFrame | Rows) -> str:
    """A SHA-256 of a table's columns and rows, however they are partitioned."""
    rows = Rows.of(table)
    header = repr(list(rows.head))
    sha256 = hashlib.sha256(header.encode())
    for row_hashes in rows.hashes(rows.head):
        sha256.update(row_hashes.tobytes())
    return sha256.hexdigest()


def _scan(
    selection: Selection,
    folder: Path,
    given: pd.DataFrame | None,
    shared: SharedScans | None,
    cluster: OnDask | None,
    joins: Joins,
) -> Scan:
    config = selection.config
    must_be_whole = bool(config.prepare) or given is not None
    may_spill = selection.columns.in_partitions and not must_be_whole
    if config.path and given is None:
        location = resolve(config.path, folder)
        if cluster and may_spill and not config.count:
            return scan_on_cluster(location, selection, cluster, joins)
        if shared and (config.prepare or not is_read_by_period(location, selection)):
            read = joins.reading(partial(read_files, location))
            return shared.scan(read, selection, may_spill)
    parts = joins.onto(_parts(selection, folder, given), selection)
    return Scan.of(parts, selection, may_spill)


def _parts(selection: Selection, folder: Path, given: pd.DataFrame | None) -> Iterable[SourcePart]:
    config = selection.config
    if given is not None:
        return [_given_part(given, selection)]
    if config.sql:
        return read_sql(selection)
    location = resolve(str(config.path), folder)
    return read_files(location, selection)


def _given_part(frame: pd.DataFrame, selection: Selection) -> SourcePart:
    """A level of its index counts as a column, if the config names it."""
    named = selection.named
    levels = []
    for name in frame.index.names:
        if name in named and name not in frame:
            levels.append(name)
    if levels:
        frame = frame.reset_index(levels)
    frame = frame.reset_index(drop=True)
    header = [str(name) for name in frame]
    frame = selection.select(frame, header, "The frame")
    return SourcePart(frame, "frame", has_schema=True, origin=GIVEN)


def _deduplicated_rows(
    scan: Scan, folder: Path, as_of: pd.Timestamp | None, labels_unknown: Counter[str], joins: Joins
) -> Rows:
    """The typed rows, without those that were delivered twice."""
    rows = typed_rows(scan, as_of, labels_unknown)
    config = scan.selection.config
    location = resolve(config.path or "", folder)
    duplicates = duplicate_rows(rows, scan, joins.reading(partial(read_named, location)))
    if not duplicates:
        return rows
    scan.leave_out(duplicates, DELIVERED_TWICE)
    labels_unknown.clear()
    return typed_rows(scan, as_of, labels_unknown)


def _source_files(scan: Scan) -> pd.api.extensions.ExtensionArray:
    """Each row's."""
    sources = [kept.part.source for kept in scan.kept]
    sizes = [kept.n_rows for kept in scan.kept]
    return pd.array(sources, dtype=TEXT).repeat(sizes)


def _note_untimed_rows(rows: Rows, time: str, selection: Selection) -> None:
    n_untimed = rows.select([time]).add_up(partial(_count_missing, time))
    if n_untimed:
        selection.note(f"{n_untimed:,} rows have no time, so whatever works period by period leaves them out.")


def _count_missing(column: str, frame: pd.DataFrame) -> int:
    is_missing = frame[column].isna()
    return int(is_missing.sum())


def _origins(scan: Scan) -> Origins:
    selection = scan.selection
    config = selection.config
    if config.count and config.suppressed_below:
        return Origins(are_counts=True, suppressed=SuppressedCounts(config.count, config.suppressed_below))
    if config.count:
        return Origins(are_counts=True)
    if config.prepare or not selection.columns.origins:
        return Origins()
    files = []
    lines = []
    for kept in scan.kept:
        if kept.part.origin is None:
            return Origins()
        files.append(kept.part.origin)
        lines.append(kept.lines)
    return Origins(files, lines)


def _input_hashes(scan: Scan, rows: Rows) -> dict[str, str]:
    """Of each file that gave rows. A source that is no file has that of its rows."""
    hash_rows = cache(partial(digest, rows))
    by_file = {}
    for kept in scan.kept:
        part = kept.part
        take_hash = part.sha256 or hash_rows
        by_file[part.file or part.source] = take_hash()
    return by_file
