"""What an audit declares of a table, so that small groups can be kept out of whatever leaves the store."""

from collections.abc import Sequence
from dataclasses import dataclass

from auditloop.core.result import Table

MIN_CELL = 11  # people
RARE = "(rare, and not quoted)"  # stands for the values that fewer of them have

CENSUS = Table(
    "census",
    "group or agent, and period; empty unless a column names people",
    attribute="text: the protected attribute, or the column of agents; null for everyone",
    group="text: the group or agent; null for rows of unknown group",
    period="text: the period; null for the rows that the run audited",
    people="int: its people, if they are fewer than `report.min_cell`",
    most_rows="int: the most rows that fewer than `report.min_cell` of its people hold",
)


@dataclass(frozen=True)
class Privacy:
    """Whom a table's rows are about. The defaults fit a table with any of `attribute`, `group`, `period` and `n`.

    A row on too few people is left out of pages and exports. A row on a group that would give such a row away by
    subtraction loses its counts (the columns `n`, `n_...` and `..._n`), and its other figures are rounded. A row that
    adds up several periods names them in `first_period` and `last_period`.

    Args:
        group: The column that names a row's group or agent.
        attribute_key: The config key that names the column of agents, for a table that is about those.
        others: Columns that name further groups on which a row rests.
        sizes: Columns of row counts. A row is left out if any of them is too small.
        counts_people: Whether those count each person once.
        is_partition: Whether `n` is all the rows of a group, so that the groups add up to a total.
        uncounted: In such a table, columns that count a group's rows which are not in `n`.
        is_subset: Whether `n` is some of a group's rows, such as its denials. Then the table's groups add up as the
            run's do, and those that would give a few such rows away are left out of it.
        series: Columns that some rows have in common which add up to a figure that is shown elsewhere.
        comparisons: Columns that set a group against a reference group. The first is 1 for that group itself.
        exact: Columns that are never rounded or withheld, since they say nothing of a whole group.
        totals: Columns that count the rows of all groups together, in a table that is about no group.
        overall: Columns that hold a share of all rows, from which their number would follow.
        unshown: Counts that only decide whether a row is shown, since a hidden row's would follow from the others'.
        of_attribute: Counts over all of an attribute's groups, which are withheld once any of its groups is.
        unit: Columns that name something, such as a subgroup, that is left out of all its tables or of none.
        is_essential: Whether all of the audit's figures rest on each row, so that none is shown if one is too small.
        is_internal: Whether it stays in the store, as a table does that only the monitor reads.
        has_ids: Whether rows are single people or cases. By default, if a column is `id`, `row` or ends in `_id`.

    Example:
        >>> Privacy(group="branch", attribute_key="delay.branch").sizes
        ('n', 'reference_n')
    """

    group: str = "group"
    attribute_key: str | None = None
    others: Sequence[str] = ("reference_group",)
    sizes: Sequence[str] = ("n", "reference_n")
    counts_people: bool = False
    is_partition: bool = False
    series: Sequence[str] = ()
    comparisons: Sequence[str] = ()
    exact: Sequence[str] = ()
    totals: Sequence[str] = ("n",)
    overall: Sequence[str] = ()
    unit: Sequence[str] = ()
    is_essential: bool = False
    is_internal: bool = False
    has_ids: bool | None = None
    unshown: Sequence[str] = ()
    of_attribute: Sequence[str] = ()
    uncounted: Sequence[str] = ()
    is_subset: bool = False

    def holds_ids(self, columns: Sequence[str]) -> bool:
        if self.has_ids is not None:
            return self.has_ids
        return any(map(_is_id, columns))


def _is_id(column: str) -> bool:
    return column in ("id", "row") or column.endswith("_id")
