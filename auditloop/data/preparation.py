"""Running the user's `data.prepare` function, on rows that hold nothing from after the period."""

from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from auditloop.core.errors import InputError, listing
from auditloop.core.text import for_users_code
from auditloop.core.usercode import load_object
from auditloop.data.counts import repeat_prepared
from auditloop.data.engine.scan import cut_to_window, require_named_columns
from auditloop.data.parsing.column_types import ColumnTypes
from auditloop.data.quality.duplicates import require_overlaps_resolved
from auditloop.data.quality.point_in_time import labels_as_of
from auditloop.data.selection import OUTSIDE, Selection
from auditloop.data.sources.parts import SourcePart

SOURCE_FILE = "source_file"


class PreparedRows(NamedTuple):
    frame: pd.DataFrame
    n_added: int


def without_the_future(
    frame: pd.DataFrame, selection: Selection, as_of: pd.Timestamp | None, labels_unknown: Counter[str]
) -> pd.DataFrame:
    """Later rows and labels are taken away first, or `prepare` could leak them into the period's rows."""
    config = selection.config
    if selection.window and config.time in frame:
        history = selection.window.with_history()
        with suppress(InputError):  # the column may only become a time in `prepare`
            times = selection.dates.read(frame[config.time])
            has_time = times.notna().to_numpy()
            is_later = has_time & ~history.holds(times)
            selection.dropped[OUTSIDE] += int(is_later.sum())
            frame = frame[~is_later].reset_index(drop=True)
    selection.require_rows(len(frame))
    if config.label in frame and config.label_time in frame:
        with suppress(InputError):
            frame = labels_as_of(frame, selection.dates, as_of, labels_unknown, apply_maturity=False)
    return frame


def prepare(frame: pd.DataFrame, selection: Selection, folder: Path) -> PreparedRows:
    """The window's rows of what the function returns, typed."""
    reference = str(selection.config.prepare)
    prepared = _call(reference, folder, frame)
    n_added = len(prepared) - len(frame)
    selection.dropped["removed by prepare"] = max(0, -n_added)

    if SOURCE_FILE in prepared:
        without_source = prepared.drop(columns=SOURCE_FILE)
        require_overlaps_resolved(without_source, prepared[SOURCE_FILE], selection)
        if SOURCE_FILE not in selection.columns.named:
            prepared = without_source
    require_named_columns(prepared, selection, " after data.prepare")
    prepared = prepared.reset_index(drop=True)
    prepared = _wanted_columns(prepared, selection)

    part = SourcePart(prepared, "prepare", has_schema=True)
    types = ColumnTypes(selection)
    types.profile(part)
    cut_to_window(part, selection)
    selection.require_rows(len(part.frame))
    part, n_repeated = repeat_prepared(part, types)
    return PreparedRows(types.typed([part]), max(0, n_added) + n_repeated)


def _wanted_columns(prepared: pd.DataFrame, selection: Selection) -> pd.DataFrame:
    """A person id is looked for first, since it may be a column that nothing names."""
    columns = selection.columns
    if columns.find_person:
        selection.person = columns.find_person(prepared)
    if not columns.only_named:
        return prepared
    wanted = []
    for name in prepared:
        if selection.wants(name) or name == selection.person:
            wanted.append(name)
    return prepared[wanted]


def _call(reference: str, folder: Path, frame: pd.DataFrame) -> pd.DataFrame:
    function = load_object(reference, folder, "data.prepare")
    try:
        prepared = function(for_users_code(frame))
    except Exception as error:
        raised = type(error).__name__
        raise InputError(f"data.prepare ({reference}) raised {raised}.", cells=str(error)) from error
    if not isinstance(prepared, pd.DataFrame):
        returned = type(prepared).__name__
        raise InputError(f"data.prepare ({reference}) must return a DataFrame, not {returned}.")
    names = prepared.columns
    if names.has_duplicates:
        repeated = names[names.duplicated()]
        raise InputError(f"data.prepare returned {listing(repeated)} twice.")
    return prepared.rename(columns=str)
