"""From a source to one typed frame, as it stood at a point in time."""

import hashlib
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from auditloop.core.errors import InputError, NoRowsError, listing, require_columns
from auditloop.core.locations import resolve
from auditloop.core.usercode import load_object
from auditloop.data.cells import Typist
from auditloop.data.config import DataConfig
from auditloop.data.dates import read_times
from auditloop.data.files import read_files
from auditloop.data.formats import Piece
from auditloop.data.selection import NO_TIME, OUTSIDE, Selection, Window
from auditloop.data.sql import read_sql

SOURCE_FILE = "source_file"


@dataclass(frozen=True)
class Columns:
    """What the audits and the model ask of the columns."""

    required: Mapping[str, str] = field(default_factory=dict)  # each column, and the key that names it
    optional: Collection[str] = ()
    only_named: bool = False
    text: Collection[str] = ()
    spellings: Mapping[str | None, Sequence[str]] = field(default_factory=dict)


@dataclass(frozen=True)
class Ingested:
    frame: pd.DataFrame
    read: int
    dropped: dict[str, int]
    added: int
    labels_unknown: dict[str, int]
    inputs: dict[str, str]  # SHA-256 by file
    notes: list[str]


def ingest(
    config: DataConfig,
    folder: Path,
    needs: Columns | None = None,
    window: Window | None = None,
    as_of: pd.Timestamp | None = None,
    given: pd.DataFrame | None = None,
) -> Ingested:
    needs = needs or Columns()
    names = [*needs.required, *needs.optional]
    selection = Selection(config, names, needs.only_named and not config.prepare, window)
    typist = Typist(config, needs.text, needs.spellings)
    if given is not None:
        chosen = selection.headers(list(map(str, given)), "The frame")
        own = given.iloc[:, list(chosen)].set_axis(list(chosen.values()), axis=1).reset_index(drop=True)
        sources = [("frame", "", Piece(selection.admit(own), typed=True))]
    elif config.sql:
        sources = [("query", "", read_sql(selection))]
    else:
        sources = list(read_files(resolve(str(config.path), folder), selection))
    if not config.prepare:
        for name, _, piece in sources:
            _require(piece.frame, needs, f" in {name}" if len(sources) > 1 else "", selection.unread)
    frame = _combine(sources, typist)
    dropped, unknown, added = selection.dropped, Counter[str](), 0

    if config.prepare and len(frame):
        frame = typist.tidy(frame, untouched=[SOURCE_FILE, config.id or ""])
        # What lies in the future is taken away first, or `prepare` could carry it into the period's rows.
        if window and config.time in frame:
            with suppress(InputError):  # the column may only become a time in `prepare`
                times = read_times(frame[config.time], config)
                later = ~Window(None, window.last).holds(times) & times.notna().to_numpy()
                dropped[OUTSIDE] += int(later.sum())
                frame = frame[~later].reset_index(drop=True)
        if {config.label, config.label_time} <= set(frame):
            with suppress(InputError):
                frame = _as_known(frame, config.model_copy(update={"label_maturity": None}), as_of, unknown)
        before, frame = len(frame), _prepare(frame, config.prepare, folder)
        dropped["removed by prepare"], added = max(0, before - len(frame)), max(0, len(frame) - before)
        frame = frame.drop(columns=[] if SOURCE_FILE in names else SOURCE_FILE, errors="ignore")
        _require(frame, needs, " after data.prepare")
        if config.time:
            frame = frame.assign(**{config.time: read_times(frame[config.time], config)})
    if window and config.prepare and len(frame):
        inside, untimed = window.holds(frame[config.time]), int(frame[config.time].isna().sum())
        dropped.update({OUTSIDE: int((~inside).sum()) - untimed, NO_TIME: untimed})
        selection.passed_over(frame[config.time])
        frame = frame[inside]
    if frame.empty:
        where = f"Period {window.last}" if window else "The data"
        why = ", ".join(f"{count:,} {reason}" for reason, count in (+dropped).items())
        raise NoRowsError(f"{where} has no rows" + (f" (dropped: {why})." if why else "."), selection.latest)

    frame = typist.tidy(frame.reset_index(drop=True), untouched=[config.id or ""])
    frame = _as_known(frame.astype(dict.fromkeys(config.categorical, "category")), config, as_of, unknown)
    if config.time and not window and (untimed := int(frame[config.time].isna().sum())):
        typist.notes.append(f"{untimed:,} rows have no time, so whatever works period by period leaves them out.")
    inputs = {"query": digest(frame)} if config.sql else {name: sha for name, sha, _ in sources if sha}
    notes = list(dict.fromkeys(typist.notes))
    return Ingested(frame, selection.read, dict(+dropped), added, dict(+unknown), inputs, notes)


def digest(frame: pd.DataFrame) -> str:
    """A SHA-256 of a frame's columns and rows."""
    hashes = pd.util.hash_pandas_object(frame, index=False).to_numpy()
    return hashlib.sha256(repr(list(frame)).encode() + hashes.tobytes()).hexdigest()


def _require(frame: pd.DataFrame, needs: Columns, where: str, unread: Collection[str] = ()) -> None:
    for name, key in needs.required.items():
        require_columns([*frame, *unread], [name], key + where)


def _combine(sources: list[tuple[str, str, Piece]], typist: Typist) -> pd.DataFrame:
    sources = [source for source in sources if len(source[2].frame)]
    if not sources:
        return pd.DataFrame()
    layouts = {name: set(piece.frame) for name, _, piece in sources}
    if not typist.config.prepare and (uneven := set.union(*layouts.values()) - set.intersection(*layouts.values())):
        typist.notes.append(f"Not every file has the column(s) {listing(sorted(uneven))}; there they are missing.")
    frames = []
    for typed in (False, True):
        if own := [(name, piece) for name, _, piece in sources if piece.typed == typed]:
            frame = pd.concat([piece.frame for _, piece in own], ignore_index=True)
            frame = frame if typed else typist.from_text(frame, any(piece.semicolons for _, piece in own))
            if typist.config.prepare and not typist.config.sql:
                source = np.repeat(np.arange(len(own)), [len(piece.frame) for _, piece in own])
                frame[SOURCE_FILE] = pd.array([name for name, _ in own], dtype="str").take(source)
            frames.append(frame)
    return pd.concat(frames, ignore_index=True)


def _prepare(frame: pd.DataFrame, reference: str, folder: Path) -> pd.DataFrame:
    function = load_object(reference, folder, "data.prepare")
    try:
        prepared = function(frame)
    except Exception as error:
        raise InputError(f"data.prepare ({reference}) raised {type(error).__name__}: {error}") from error
    if not isinstance(prepared, pd.DataFrame):
        raise InputError(f"data.prepare ({reference}) must return a DataFrame, not {type(prepared).__name__}.")
    if prepared.columns.has_duplicates:
        raise InputError(f"data.prepare returned {listing(prepared.columns[prepared.columns.duplicated()])} twice.")
    return prepared.rename(columns=str)


def _as_known(
    frame: pd.DataFrame, config: DataConfig, as_of: pd.Timestamp | None, counts: Counter[str]
) -> pd.DataFrame:
    """Forget the labels that had not arrived, or not settled, by `as_of`."""
    if as_of is None or config.label is None:
        return frame
    label = frame[config.label]
    rules = {
        "arrived later": (config.label_time, pd.Timedelta(0)),
        "not yet mature": (config.label_maturity and config.time, config.maturity),
    }
    for reason, (name, wait) in rules.items():
        if not name or frame[name].isna().all():
            continue
        times = read_times(frame[name], config)
        if times.dtype.kind != "M":
            raise InputError(f"data.label_time and data.label_maturity need dates, and {name!r} holds whole numbers.")
        unknown = (times + wait >= as_of) & label.notna()
        counts[reason] += int(unknown.sum())
        label = label.astype("boolean").mask(unknown) if label.dtype == bool else label.mask(unknown)
    # When a late label arrived is itself news from the future.
    arrivals = (
        {config.label_time: read_times(frame[config.label_time], config).where(label.notna())}
        if config.label_time
        else {}
    )
    return frame.assign(**{config.label: label}, **arrivals)
