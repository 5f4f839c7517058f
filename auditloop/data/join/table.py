"""Reading one table of `data.join`: its keys, and the typed cells of the columns that the run needs."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

import numpy as np
import pandas as pd
import pyarrow as pa

from auditloop.core.errors import InputError, listing, suggest
from auditloop.core.locations import resolve
from auditloop.core.values import fold
from auditloop.data.config import Join
from auditloop.data.engine.draws import hashes
from auditloop.data.engine.scan import Scan
from auditloop.data.join import previous
from auditloop.data.join.keys import NO_MATCH, KeyRule, first_matches, key_table, key_text
from auditloop.data.parsing.cleaning import cleaned
from auditloop.data.parsing.column_types import ColumnTypes
from auditloop.data.selection import Selection
from auditloop.data.sources.csv_files import SEPARATORS
from auditloop.data.sources.files import read_files
from auditloop.data.sources.parts import SourcePart, as_text, is_nested, with_inferred_type


@dataclass(frozen=True)
class JoinedTable:
    """It can be sent to a worker."""

    join: Join
    rules: list[KeyRule]  # by key column
    keys: pa.Table  # as `key_table` gives them
    cells: pd.DataFrame  # the other columns
    examples: list[str]  # a few keys, as they are written
    inputs: dict[str, str]  # SHA-256 by file
    notes: list[str]
    unread: set[str]  # the columns that are not needed
    first_period: float | None = None  # with `previous`: the table's earliest

    def matches(self, written: list[pd.Series]) -> np.ndarray:
        """For the rows that have these keys, each one's position in the table, or NO_MATCH."""
        return first_matches(_canonical(written, self.rules), self.keys)


def read_table(join: Join, folder: Path, of_source: Selection) -> JoinedTable:
    """Its cells are typed on their own, since its files may have another format or decimal mark than the source's."""
    selection = _selection_for(join, of_source)
    scan = Scan(selection, ColumnTypes(selection, bool(selection.config.prepare)))
    keys_by_part = []
    for part in read_files(resolve(join.path, folder), selection):
        selection.read += len(part.frame)
        keys_by_part.append(written_keys(part, join.key_names.values(), selection))
        part.frame = _taken_columns(part.frame, join, selection)
        scan.types.profile(part)
        scan.add(part, cut=False)
    scan.finish()
    if not scan.n_rows:
        raise InputError("It has no rows.")
    parts = [scan.fetch(kept) for kept in scan.kept]
    cells = scan.types.typed(parts).reindex(range(scan.n_rows))
    _require_listed_columns(join, cells, selection)

    written = [pd.concat(pieces, ignore_index=True) for pieces in zip(*keys_by_part, strict=True)]
    rules = [KeyRule.of(text, name, selection) for name, text in zip(join.on, written, strict=True)]
    keys = _canonical(written, rules)
    cells = _require_one_row_a_key(join, written, first_matches(keys, keys), cells, selection)
    table = JoinedTable(
        join=join,
        rules=rules,
        keys=keys,
        cells=cells,
        examples=example_keys(written),
        inputs=_input_hashes(join, parts, written, cells),
        notes=[f"{join.path}: {note}" for note in selection.notes],
        unread=selection.unread,
    )
    if join.previous:
        return _a_period_later(table, written, list(join.on).index(join.previous))
    return table


def _a_period_later(table: JoinedTable, written: list[pd.Series], position: int) -> JoinedTable:
    """Each row under the key of the period after its own. `position` is that of the period among the keys."""
    later = list(written)
    later[position] = previous.following_periods(written[position])
    periods = pd.Series(previous.period_numbers(written[position]))
    return replace(
        table,
        keys=_canonical(later, table.rules),
        cells=table.cells.add_prefix(previous.PREFIX),
        unread={previous.PREFIX + name for name in table.unread},
        first_period=periods.min(),
    )


def written_keys(part: SourcePart, names: Iterable[str], selection: Selection) -> list[pd.Series]:
    """By key column, its cells as text."""
    keys = []
    for name in names:
        if name not in part.frame:
            hint = suggest(name, [*part.frame, *selection.unread])
            remedy = (
                'If the tables name it differently, write on = { name_in_the_source = "name_in_the_joined_table" }.'
            )
            raise InputError(f"{part.source} lacks the key {name!r}. {remedy}", cells=hint)
        keys.append(key_text(part.frame[name], selection.config))
    return keys


def example_keys(written: list[pd.Series]) -> list[str]:
    """The first few that are not empty."""
    keys = pd.concat(written, axis=1).dropna()
    is_filled = (keys != "").all(axis=1)
    keys = keys[is_filled].head(1000).drop_duplicates()
    return [", ".join(key) for key in keys.head(3).to_numpy()]


def differ(first: pd.Series, second: pd.Series, selection: Selection) -> np.ndarray:
    """Row by row, whether two columns say different things, whichever way each is stored."""
    rule = KeyRule(ignores_leading_zeros=False)
    texts = []
    for column in (first, second):
        column = with_inferred_type(cleaned(column, selection.config))
        if is_nested(column):
            column = column.map(str)
        text = as_text(column).reset_index(drop=True)
        texts.append(rule.canonical(text).fillna(""))
    is_different = (texts[0] != texts[1]).to_numpy(dtype=bool, copy=True)
    # One of them may be a number still in text, as 12.50 is.
    amounts = [_amounts(text[is_different]) for text in texts]
    is_different[is_different] = amounts[0] != amounts[1]
    return is_different


def _amounts(text: pd.Series) -> np.ndarray:
    """NaN for all else, since a float would round a long id, and drop a code's zeros."""
    is_amount = text.str.fullmatch(r"-?(0|[1-9]\d{0,8})(\.\d+)?")
    return text.where(is_amount).astype(float).to_numpy()


def _selection_for(join: Join, of_source: Selection) -> Selection:
    """Of the whole table. The source's sheet is not this one's, and its separator need not be."""
    config = of_source.config
    separators = SEPARATORS + (config.separator or "")
    by_own_names = join.model_copy(update={"on": list(join.key_names.values())})
    joins = [by_own_names, *config.join]
    config = config.model_copy(update={"separator": separators, "sheet": join.sheet, "join": joins})
    columns = replace(of_source.columns, origins=False, in_partitions=False)
    if join.previous:
        columns = previous.by_own_names(columns)
    return Selection(config, columns, None)


def _taken_columns(frame: pd.DataFrame, join: Join, selection: Selection) -> pd.DataFrame:
    listed = set(map(fold, join.columns or frame))
    taken = []
    for name in frame:
        if name in join.on or name in join.key_names.values():
            continue
        if fold(name) in listed:
            taken.append(name)
        else:
            selection.unread.add(name)
    return frame[taken]


def _require_listed_columns(join: Join, cells: pd.DataFrame, selection: Selection) -> None:
    header = [*join.key_names.values(), *cells, *selection.unread]
    present = set(map(fold, header))
    for name in join.columns or ():
        if fold(name) not in present:
            raise InputError(f"Its `columns` name {name!r}, which it lacks. {suggest(name, header)}")


def _canonical(written: list[pd.Series], rules: list[KeyRule]) -> pa.Table:
    keys = [rule.canonical(text) for rule, text in zip(rules, written, strict=True)]
    return key_table(keys)


def _require_one_row_a_key(
    join: Join, written: list[pd.Series], firsts: np.ndarray, cells: pd.DataFrame, selection: Selection
) -> pd.DataFrame:
    """`firsts` has, for each row, the first with its key. Rows that agree in every column that is used are one row.

    A column that is only read to see whether it is a person id stops nothing. It is left out if the rows differ in it.
    """
    is_repeat = (firsts != NO_MATCH) & (firsts != np.arange(len(firsts)))
    repeats = np.flatnonzero(is_repeat)
    if not len(repeats):
        return cells
    conflicts = np.zeros(len(repeats), dtype=bool)
    conflicting_columns = []
    for name in list(cells):
        is_different = differ(cells[name].take(repeats), cells[name].take(firsts[repeats]), selection)
        if not is_different.any():
            continue
        if selection.uses(name) or name in selection.config.join_keys:
            conflicts |= is_different
            conflicting_columns.append(name)
        else:
            cells = cells.drop(columns=name)
    if conflicts.any():
        rows = repeats[conflicts]
        raise _would_multiply(join, written, rows, firsts[rows], conflicting_columns)
    selection.note(f"{len(repeats):,} row(s) repeat an earlier one in the key and all columns used, and count once.")
    return cells


def _would_multiply(
    join: Join, written: list[pd.Series], rows: np.ndarray, firsts: np.ndarray, columns: list[str]
) -> InputError:
    n_keys = len(np.unique(firsts))
    remedy = "Keep one row for each key, or add to `on` the column that tells them apart, such as the year."
    for text in written:
        if (text.array.take(rows) != text.array.take(firsts)).any():
            remedy += f" If {text.name!r} has different keys that only case or zeros tell apart, name it in data.text."
    examples = example_keys([text.take(rows) for text in written])
    return InputError(
        f"The join would multiply rows: {n_keys:,} value(s) of the key {listing(join.on)} are on several rows, "
        f"which differ in {listing(columns)}. {remedy}",
        cells=f"They include {listing(examples)}.",
    )


def _input_hashes(join: Join, parts: list[SourcePart], written: list[pd.Series], cells: pd.DataFrame) -> dict[str, str]:
    """By names that the source's own files do not have. A Delta table has the hash of its rows."""
    by_file = {}
    for part in parts:
        file = part.file or part.source
        is_named_in_full = file == PurePosixPath(join.path).name
        name = join.path if is_named_in_full else f"{join.path}: {file}"
        if part.sha256:
            by_file[name] = part.sha256()
        elif name not in by_file:
            flat = [column for _, column in cells.items() if not is_nested(column)]
            rows = pd.concat([*written, *flat], axis=1)
            by_file[name] = hashlib.sha256(hashes(rows).tobytes()).hexdigest()
    return by_file
