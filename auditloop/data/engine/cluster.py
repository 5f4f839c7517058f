"""The first pass on a Dask cluster, where each worker reads its own files or row groups."""

import operator
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd

from auditloop.core.locations import filesystem
from auditloop.data.engine.on_dask import OnDask
from auditloop.data.engine.places import Held
from auditloop.data.engine.scan import Scan
from auditloop.data.join import Joins
from auditloop.data.parsing.column_types import ColumnTypes
from auditloop.data.parsing.dates import OpenDateOrderError
from auditloop.data.selection import Selection
from auditloop.data.sources.files import list_pieces, read_files
from auditloop.data.sources.listing import SourceFile
from auditloop.data.sources.versions import FileVersion


def scan_on_cluster(location: str, selection: Selection, place: OnDask, joins: Joins) -> Scan:
    pieces, scan = list_pieces(location, selection), Scan(selection, ColumnTypes(selection), place=place)
    fs = filesystem(location)[0]
    versions = {piece.path: FileVersion.of(fs, piece) for piece in pieces if not piece.is_delta}
    blank = Selection(selection.config, selection.columns, selection.window)
    held_joins = place.hold(joins)  # sent once, for all pieces
    sources = [[place.hold(piece), held_joins] for piece in pieces]
    held, found = place.keep_and_tell([partial(_read, location, blank, False)] * len(pieces), sources)
    for each in found:
        blank.dates.day_first_seen |= each.selection.dates.day_first_seen if each else set()
    for number in (number for number, each in enumerate(found) if each is None):
        again = place.keep_and_tell([partial(_read, location, blank, True)], [sources[number]])
        (held[number],), (found[number],) = again
    hashes = {}
    for piece, frames, own in zip(pieces, held, found, strict=True):
        selection.merge(own.selection)
        scan.types.merge(own.types)
        if own.n_rows and not piece.is_delta and piece.path not in hashes:
            hashes[piece.path] = place.keep([partial(_sha256, location)], [place.hold(piece)])[0]
        for number, kept in enumerate(own.kept):
            if kept.n_rows:
                (kept.held,) = place.keep([operator.itemgetter(number)], [frames])
                kept.part.sha256 = (
                    None
                    if piece.is_delta
                    else partial(_fetch_hash, place, hashes[piece.path], fs, versions[piece.path])
                )
                scan.kept.append(kept)
    selection.require_row_limit()
    return scan


def _read(location: str, blank: Selection, is_last_try: bool, source: list) -> tuple[list[pd.DataFrame], Scan | None]:
    """The piece's frames, and all else of it; None if it takes another piece to show which number is the day."""
    piece, joins = source
    selection = Selection(blank.config, blank.columns, blank.window)
    selection.dates.day_first_seen = set(blank.dates.day_first_seen)
    try:
        scan = Scan.of(joins.onto(read_files(location, selection, [piece]), selection), selection, may_spill=False)
    except OpenDateOrderError:
        if is_last_try:
            raise
        return [], None
    frames = [each.held for each in scan.kept]
    scan.kept = [replace(each, part=replace(each.part, sha256=None), held=None) for each in scan.kept]
    return frames, scan


def _sha256(location: str, piece: SourceFile) -> str:
    fs = filesystem(location)[0]
    return FileVersion.of(fs, piece).sha256(fs)


def _fetch_hash(place: OnDask, held: Held, fs: Any, version: FileVersion) -> str:
    """Workers read the pieces and take the hash at different times, so the file is held to how it was before all."""
    digest = place.fetch(held)
    version.require_current(fs)
    return digest
