"""A caller's table as a pandas DataFrame: from Polars, Arrow or whatever else has the Arrow stream interface."""

import re
from typing import Any, Protocol, TypeAlias

import pandas as pd
import pyarrow as pa

from auditloop.core.errors import InputError
from auditloop.data.engine.partitions import Rows
from auditloop.data.sources.parts import from_arrow, with_inferred_type

_UNNAMED_INDEX = re.compile(r"__index_level_\d+__")  # which Arrow keeps of a pandas DataFrame
_WITHOUT_VIEWS = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}


class ArrowStream(Protocol):
    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


class LazyTable(Protocol):
    """As a Polars LazyFrame is."""

    def collect_schema(self) -> Any: ...

    def collect(self) -> Any: ...


GivenTable: TypeAlias = pd.DataFrame | ArrowStream | LazyTable


def as_pandas(table: Any, argument: str) -> Any:
    """A pandas DataFrame, the engine's rows and None stay as they are. `argument` names the table in an error."""
    if table is None or isinstance(table, pd.DataFrame | Rows):
        return table
    kind = type(table)
    if hasattr(kind, "collect_schema") and hasattr(kind, "collect"):
        table = table.collect()
    refusal = f"{argument} must be a pandas DataFrame, or a Polars or Arrow table, not a {kind.__name__}."
    if not hasattr(type(table), "__arrow_c_stream__"):
        raise TypeError(refusal)
    try:
        reader = pa.RecordBatchReader.from_stream(table)
    except pa.ArrowException as error:
        if "non-struct" in str(error):  # one column
            raise TypeError(refusal) from None
        raise InputError(f"{argument} has a column of a type that Arrow lacks. Cast or drop it: {error}") from None
    return _as_frame(reader.read_all())


def _as_frame(table: pa.Table) -> pd.DataFrame:
    names = []
    columns = []
    for name, column in zip(table.column_names, table.columns, strict=True):
        if not _UNNAMED_INDEX.fullmatch(name):
            names.append(name)
            columns.append(_in_classic_layout(column))
    frame = from_arrow(pa.table(columns, names))
    was_in_pandas = table.schema.pandas_metadata is not None
    for position, column in enumerate(columns):
        arrow_type = column.type
        cells = frame.iloc[:, position]
        if pa.types.is_decimal(arrow_type) or pa.types.is_boolean(arrow_type):  # which may be Python objects
            frame.isetitem(position, with_inferred_type(cells))
        elif pa.types.is_dictionary(arrow_type) and not arrow_type.ordered and not was_in_pandas:
            # Nobody chose their order, and groups are listed in it.
            categories = cells.cat.categories.sort_values()
            frame.isetitem(position, cells.cat.reorder_categories(categories))
    return frame


def _in_classic_layout(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Polars has string views and unsigned dictionary indices, which not every Arrow can give to pandas."""
    arrow_type = column.type
    if not pa.types.is_dictionary(arrow_type):
        return column.cast(_plain_type(arrow_type))
    value_type = _plain_type(arrow_type.value_type)
    classic = pa.dictionary(pa.int32(), value_type, arrow_type.ordered)
    chunks = []
    for chunk in column.chunks:
        indices = chunk.indices.cast(pa.int32())
        values = chunk.dictionary.cast(value_type)
        if values.null_count:  # pandas has no missing category
            encoded = values.take(indices).dictionary_encode()
            indices = encoded.indices
            values = encoded.dictionary
        chunks.append(pa.DictionaryArray.from_arrays(indices, values, ordered=arrow_type.ordered))
    return pa.chunked_array(chunks, classic)


def _plain_type(arrow_type: pa.DataType) -> pa.DataType:
    """With no view or dictionary in it, however deep."""
    if pa.types.is_dictionary(arrow_type):
        return _plain_type(arrow_type.value_type)
    if pa.types.is_struct(arrow_type):
        fields = [field.with_type(_plain_type(field.type)) for field in arrow_type]
        return pa.struct(fields)
    if type(arrow_type) in (pa.ListType, pa.LargeListType, pa.FixedSizeListType):
        return pa.large_list(_plain_type(arrow_type.value_type))
    return _WITHOUT_VIEWS.get(arrow_type, arrow_type)
