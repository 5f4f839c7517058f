"""Great Expectations rules that suit a file.

Each holds on the file with room to spare, and only warns. A rule makes its column required, so they are about columns
that the config needs anyway. A rule is shown in reports, so no bound is a cell, and no listed value is a rare one.
"""

import math
from collections.abc import Sequence
from typing import Any

from pandas.api.types import is_bool_dtype

from auditloop.cli.starter.guesses import Guesses, ProfiledColumn
from auditloop.core.values import is_numeric

MAX_VALUES = 10  # in a set
MIN_ROWS_OF_VALUE = 11  # as `report.min_cell` is by default
MAX_RARE_SHARE = 0.01  # of the rows, with values that are too rare to list
MOSTLY = 0.95
MIN_FILLED_PERCENT = 50
AGES = (0, 120)
Rule = dict[str, Any]


def propose_rules(guesses: Guesses, used: Sequence[ProfiledColumn]) -> list[Rule]:
    """`used` are the columns that the config names."""
    rules = [_enough_rows(guesses)]
    for column in dict.fromkeys(used):
        rules.append(_mostly_filled(column))
        if column is guesses.score:
            rules.append(_within(column, 0, 1) or _within(column, 0))
        elif column.is_numeric_age and column.distinct > MAX_VALUES:
            rules.append(_within(column, *AGES))
        elif column is guesses.decision or column in guesses.protected:
            rules.append(_known_values(column))
    return [rule | {"severity": "warning"} for rule in rules if rule]


def _enough_rows(guesses: Guesses) -> Rule | None:
    """The highest power of ten that is at most half of a period's rows."""
    n_periods = guesses.time.n_periods if guesses.time else 1
    if not n_periods:
        return None
    half = len(guesses.columns[0].cells) / n_periods / 2
    if half < 10:
        return None
    exponent = math.floor(math.log10(half))
    return {"type": "expect_table_row_count_to_be_between", "min_value": 10**exponent}


def _mostly_filled(column: ProfiledColumn) -> Rule | None:
    """At least five points under the share that is filled now, in steps of five."""
    n_filled = int(column.cells.count())
    twentieths = 20 * n_filled // len(column.cells)
    percent = 5 * (twentieths - 1)
    if percent < MIN_FILLED_PERCENT:
        return None
    return _rule(column, "to_not_be_null", mostly=percent / 100)


def _within(column: ProfiledColumn, low: int, high: int | None = None) -> Rule | None:
    if column.cells.min() < low:
        return None
    if high is None:
        return _rule(column, "to_be_between", min_value=low)
    if column.cells.max() > high:
        return None
    return _rule(column, "to_be_between", min_value=low, max_value=high)


def _known_values(column: ProfiledColumn) -> Rule | None:
    cells = column.cells
    if column.distinct > MAX_VALUES or is_bool_dtype(cells) or cells.dtype.kind == "M":
        return None
    counts = cells.value_counts()
    common = counts[counts >= MIN_ROWS_OF_VALUE]
    rare_share = 1 - common.sum() / counts.sum()
    if rare_share > MAX_RARE_SHARE:
        return None
    values = sorted(common.index.tolist(), key=None if is_numeric(cells) else str)
    if rare_share:
        return _rule(column, "to_be_in_set", value_set=values, mostly=MOSTLY)
    return _rule(column, "to_be_in_set", value_set=values)


def _rule(column: ProfiledColumn, ending: str, **arguments: Any) -> Rule:
    return {"type": f"expect_column_values_{ending}", "column": column.name, **arguments}
