"""Whom the rows of the recourse tables are about."""

from auditloop.audits.recourse.tables import (
    ACTIONS,
    BURDEN,
    CURVES,
    GROUPS,
    PEOPLE,
    PROTECTED_REASONS,
    REASONS,
    REFUSALS,
    SCORES,
    STORIES,
    SUBGROUPS,
)
from auditloop.core.privacy import Privacy
from auditloop.core.result import Table


def _of_subgroups(table: Table) -> Privacy:
    """Subgroups overlap, and add up to no total. Only `coverage` rests on the size of a whole group."""
    return Privacy(
        others=("bias_against", "favoured"),
        sizes=("n", "favoured_n"),
        counts_people=True,
        exact=[name for name in table.columns if name != "coverage"],
        totals=(),
        unit=("attribute", "subgroup"),
    )


PRIVACY = {
    GROUPS.name: Privacy(is_partition=True),
    BURDEN.name: Privacy(sizes=("n", "n_with_recourse"), counts_people=True),
    PEOPLE.name: Privacy(has_ids=True),
    REASONS.name: Privacy(has_ids=True),
    REFUSALS.name: Privacy(),
    # They may be all the refused of some groups, and so give away those of a hidden one.
    PROTECTED_REASONS.name: Privacy(totals=(), of_attribute=("n",)),
    SUBGROUPS.name: _of_subgroups(SUBGROUPS),
    ACTIONS.name: _of_subgroups(ACTIONS),
    CURVES.name: _of_subgroups(CURVES),
    SCORES.name: _of_subgroups(SCORES),
    STORIES.name: _of_subgroups(STORIES),
}
