"""Whom the rows of the alternatives tables are about, where the defaults do not say it."""

from auditloop.core.privacy import Privacy

PRIVACY = {
    "alternatives_search": Privacy(totals=("n_fit", "n_choose", "n_test")),
    "alternatives_groups": Privacy(
        comparisons=("impact_ratio", "ratio_change", "ratio_change_low", "ratio_change_high", "worse_off")
    ),
    "alternatives_gaps": Privacy(),
    "alternatives_levels": Privacy(sizes=("n",), counts_people=True, totals=(), is_internal=True),
    "alternatives_rows": Privacy(has_ids=True),
}
