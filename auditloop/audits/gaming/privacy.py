"""Whom the rows of the gaming tables are about."""

from dataclasses import replace

from auditloop.core.privacy import Privacy

_AGENT = Privacy(group="agent", attribute_key="gaming.agent", exact=("n_flags",))
PRIVACY = {
    "gaming_summary": Privacy(totals=("n_rows", "n_skipped", "n_sampled", "population_n")),
    "gaming_agents": replace(_AGENT, is_partition=True, unit=("outcome", "agent", "peer_group")),
    "gaming_ranking": _AGENT,
    "gaming_suspects": _AGENT,
    "gaming_trends": replace(_AGENT, series=("outcome", "agent")),
    "gaming_periods": replace(_AGENT, series=("outcome", "agent")),
    "gaming_misreporting": _AGENT,
    "gaming_pairs": replace(_AGENT, others=("other",)),
    "gaming_sensitivity": _AGENT,
    "gaming_rare_codes": _AGENT,
    "gaming_levels": replace(_AGENT, is_partition=True),
    "gaming_level_families": replace(_AGENT, series=("agent",), unit=("agent", "family")),
    "gaming_level_mix": replace(_AGENT, unit=("agent", "family"), exact=("level", "price")),
    "gaming_review": replace(_AGENT, has_ids=True),
    "gaming_samples": replace(_AGENT, exact=("n_drawn", "n_reviewed", "precision")),
    # A sample is of some of an agent's cases, so its figures add up to no total.
    "gaming_overpayment": replace(
        _AGENT,
        exact=(
            "n",
            "n_drawn",
            "n_reviewed",
            "n_overpaid",
            "n_overpaid_low",
            "paid",
            "found",
            "estimate",
            "least_estimate",
            "lower_bound",
            "sampling_fraction",
            "precision",
            "n_more",
        ),
    ),
}
