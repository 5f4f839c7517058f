"""CSV for a spreadsheet, in which text stays text."""

import re

import pandas as pd
import pyarrow as pa

# What a spreadsheet would run as a formula, cut the digits of, or turn into a date.
_AT_RISK = re.compile(r"\s*[=+\-@'].*|[\t\r].*|0\d+|\d{12,}|\d+[eE]\d+|\d\d?[-/]\d\d?|\d+\.\d*0", re.DOTALL)


def guarded(text: str) -> str:
    return f"'{text}" if _AT_RISK.fullmatch(text) else text


def unguarded(text: str) -> str:
    return text[1:] if text.startswith("'") and _AT_RISK.fullmatch(text[1:]) else text


def as_csv(table: pa.Table) -> str:
    """It starts with a byte order mark, without which Excel misreads all but ASCII."""
    frame = table.to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get)
    for column in table.schema:
        if pa.types.is_large_string(column.type) or pa.types.is_string(column.type):
            frame[column.name] = frame[column.name].map(guarded, na_action="ignore")
    return "\N{BYTE ORDER MARK}" + frame.to_csv(index=False, lineterminator="\n", float_format="%.15g")
