"""The tables of the gaming audit."""

from auditloop.core.result import Table

_OUTCOME = {"outcome": "text: the outcome column"}
_AGENT = {**_OUTCOME, "agent": "text: the agent"}
_N = {"n": "int: its rows"}
_RATES = {
    "observed_rate": "float: its mean outcome",
    "adjusted_rate": "float: the mean that it would report on the common population",
    "ci_low": "float: the low end of the 95% interval",
    "ci_high": "float: the high end",
}
_REASON = {"reason": "text: why a value is null"}

SUMMARY = Table(
    "gaming_summary",
    "outcome",
    **_OUTCOME,
    binary="bool: whether the outcome is yes/no",
    n_rows="int: rows with an agent and an outcome, and a weight above 0",
    n_skipped="int: rows without",
    n_agents="int: agents",
    n_ranked="int: those that could be ranked",
    n_flagged="int: those flagged",
    population="text: `overlap`, `stable`, `all` or `baseline`",
    population_n="float: its effective size",
    median_rate="float: the median agent's adjusted rate",
    spread="float: the ordinary standard deviation between agents, beyond chance",
    min_excess="float: the least excess that is flagged",
    case_sd="float: the standard deviation of one case, which draws the funnel",
)
RANKING = Table(
    "gaming_ranking",
    "outcome, estimator and agent",
    **_AGENT,
    estimator="text: the estimator or baseline",
    **_N,
    **_RATES,
    score="float: what the rank is by",
    rank="int: 1 games most",
    flagged="bool: the agent's flag, from `doubly_robust`; false for baselines",
    **_REASON,
)
AGENTS = Table(
    "gaming_agents",
    "outcome and agent, by `doubly_robust`",
    **_AGENT,
    **_N,
    **_RATES,
    observed_low="float: the low end of the observed rate's 95% interval",
    observed_high="float: the high end",
    expected_rate="float: what the median agent would report on this agent's own cases",
    expected_low="float: the low end of its 95% interval, from the uncertainty of the median",
    expected_high="float: the high end",
    shrunk_rate="float: the adjusted rate with less noise, drawn towards the middle as far as it is uncertain",
    rank="int: by `shrunk_rate`; 1 games most",
    rank_low="int: the low end of the rank's 95% interval",
    rank_high="int: the high end",
    p_top="float: the chance of being among the top `gaming.review`",
    raw_rank="int: by `observed_rate`",
    excess="float: the adjusted rate less the median agent's",
    standard_error="float: of the excess",
    q_value="float: that the excess is chance or ordinary spread",
    flagged="bool: whether it stands out",
    excess_cases="float: its rows, or their weight, times the observed less the expected rate",
    excess_payment="float: that, times `gaming.payment`",
    deterrence_low="float: the least deterrence that fits the observed rate",
    e_value="float: how strong a hidden confounder would have to be to explain all the excess",
    e_value_flag="float: how strong, to clear the flag",
    effective_n="float: what its cases count as once weighted",
    overlap="float: the share of the common population that it sees",
    imbalance_before="float: its largest standardised difference from that population",
    imbalance_after="float: the same after weighting",
    reason="text: why it is not ranked",
)
PAIRS = Table(
    "gaming_pairs",
    "pair of the 1,000 highest ranked agents",
    **_AGENT,
    other="text: an agent ranked below it",
    effect="float: the agent's adjusted rate less the other's",
    ci_low=_RATES["ci_low"],
    ci_high=_RATES["ci_high"],
    q_value="float: Benjamini-Hochberg, over the pairs",
)
AGREEMENT = Table(
    "gaming_agreement",
    "outcome and estimator",
    **_OUTCOME,
    estimator="text: the estimator or baseline",
    tau="float: Kendall's tau against `doubly_robust`; null if either ranks all alike",
    top_shared="float: the share of the top `gaming.review` that the two have in common",
)
SENSITIVITY = Table(
    "gaming_sensitivity",
    "dropped covariate and agent",
    **_AGENT,
    dropped="text: the covariate left out",
    n="int: the agent's rows that both rankings used; a sample, past 100,000 rows in all",
    rank="int: with every covariate",
    rank_without="int: without this one",
)
PERIODS = Table(
    "gaming_periods",
    "period and ranked agent",
    **_AGENT,
    period="text: the period",
    **_N,
    adjusted_rate="float: on the run's common population",
    excess="float: over the period's median agent",
    rank="int: within the period",
    q_value="float: that the excess is the same as in the agent's period before",
    changed="bool: whether that is significant",
)
ATTRIBUTES = Table(
    "gaming_attributes",
    "outcome and attribute",
    **_OUTCOME,
    attribute="text: a column of the side table",
    level="text: for a category, the value compared with the rest",
    n_agents="int: ranked agents that have the attribute",
    rho="float: Spearman's correlation; positive if more of it goes with more gaming",
    p_value="float: by permutation",
    q_value="float: Benjamini-Hochberg",
    **_REASON,
)
REVIEW = Table(
    "gaming_review",
    "case to review",
    **_AGENT,
    rank="int: the agent's rank under the headline estimator",
    row="int: the case's position among the audited rows, from 0",
    id="text: its `data.id`, or else its `gaming.patient`",
    period="text: its period",
    reported="float: its outcome",
)
TABLES = (SUMMARY, RANKING, AGENTS, PAIRS, AGREEMENT, SENSITIVITY, PERIODS, ATTRIBUTES, REVIEW)
