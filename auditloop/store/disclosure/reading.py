"""The table of how the data was understood, with each rare value counted and not quoted."""

import pyarrow as pa

from auditloop.core.privacy import RARE
from auditloop.data.quality.reading import EMPTY, READING
from auditloop.reports.kit.view import Row
from auditloop.store.disclosure.cells import Suppression
from auditloop.store.disclosure.precision import EVERYONE, EXACT, SMALL, GroupCell


def cell_of(row: Row) -> GroupCell | None:
    """For a row that is about one group of a protected column."""
    value = row["value"]
    if row["role"] != "protected" or value is None:
        return None
    group = None if value == EMPTY else value
    return GroupCell(row["column"], group)


def disclosed(table: pa.Table, suppression: Suppression, periods_are_withheld: bool) -> pa.Table:
    """A count that may not be shown is null. The rare values of one meaning become one row, with no count.

    A column may be missing in just the rows of a withheld cell. So once there is one, neither its missing values nor
    its known ones are counted.
    """
    incomplete = set()
    if suppression.withheld:
        incomplete = {row["column"] for row in table.to_pylist() if row["meaning"] == "missing"}
    rows = []
    rare_meanings = set()
    for row in table.to_pylist():
        value = row["value"]
        cell = cell_of(row)
        precision = suppression.precision(cell or EVERYONE)
        is_withheld = precision != EXACT or row["column"] in incomplete
        is_period = row["role"] == "time" and value is not None
        is_rare = row["n"] < suppression.min_cell
        if cell and precision == SMALL:
            is_rare = True
        if is_rare or is_withheld or (is_period and periods_are_withheld):
            row["n"] = None

        if value is None:
            # How many different ids there are says how many rows.
            column_type = row["column_type"]
            if is_rare or (is_withheld and column_type != "numbers"):
                row["meaning"] = column_type
        elif is_rare and value != EMPTY and not is_period:
            row["value"] = RARE
            meaning = (row["role"], row["column"], row["meaning"])
            if meaning in rare_meanings:
                continue
            rare_meanings.add(meaning)
        rows.append(row)
    return READING.build(rows)
