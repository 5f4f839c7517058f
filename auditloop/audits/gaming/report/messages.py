"""The wording of the gaming audit's findings: one template for each kind.

A finding's `attribute` is the column of agents, its `group` the agent, and its `detail` the outcome. The parameter
`codes` is the column of codes, if the outcome is one of them.
"""

from collections.abc import Sequence

from auditloop.audits.gaming.methods.common_population.overlap import Unranked
from auditloop.audits.gaming.methods.misreporting import NoShare
from auditloop.audits.gaming.report import phrases
from auditloop.audits.gaming.report.phrases import counted, show_excess, show_rate
from auditloop.core.findings import CROSSED, Finding
from auditloop.core.values import quoted, show_money
from auditloop.core.wording.figures import count
from auditloop.core.wording.names import Names, joined
from auditloop.core.wording.templates import Templates

TEMPLATES = Templates("gaming")


def _agent(finding: Finding, names: Names) -> str:
    assert finding.attribute and finding.group is not None
    return names.agent(finding.attribute, finding.group)


def _outcome(finding: Finding, names: Names, codes: str | None = None) -> str:
    outcome = finding.detail or ""
    return phrases.quoted_outcome(names, codes, outcome)


def _column(finding: Finding, names: Names) -> str:
    return quoted(names.column(finding.attribute or ""))


def _figures(finding: Finding) -> tuple[float, float, float]:
    assert finding.value is not None and finding.low is not None and finding.high is not None
    return finding.value, finding.low, finding.high


def _share_with_interval(finding: Finding) -> str:
    share, low, high = _figures(finding)
    return f"{share:.0%} (95% confidence interval {low:.0%} to {high:.0%})"


def _reported(rate: float, binary: bool) -> str:
    if binary:
        return f"this in {show_rate(rate, binary)} of its cases"
    return f"a mean of {show_rate(rate, binary)}"


# An agent that stands out.


@TEMPLATES.add
def stands_out(
    finding: Finding,
    names: Names,
    *,
    codes: str | None,
    peers: str | None,
    peer_group: str | None,
    binary: bool,
    on_own_cases: bool,
    rate: float,
    peer_rate: float,
    adjusted: bool = True,
) -> str:
    opening = f"{_agent(finding, names)} stands out on {_outcome(finding, names, codes)}"
    if peer_group is not None:
        opening += f" among its peers ({names.value(peers, peer_group)})"
    own = _reported(rate, binary)
    others = show_rate(peer_rate, binary)
    if not adjusted:
        reference = "its peers" if on_own_cases else "the median agent"
        comparison = f"With no adjustment for case mix, it reports {own}, against {others} for {reference}"
    elif on_own_cases:
        comparison = f"It reports {own}, where its peers would report {others} for the same cases"
    else:
        comparison = f"Adjusted for case mix, it reports {own}, against {others} for the median agent"
    excess = show_excess(rate - peer_rate, binary)
    return f"{opening}. {comparison}: an excess of {excess}."


@TEMPLATES.add
def began(finding: Finding, names: Names, *, period: str) -> str:
    return f"The excess began in {period}."


@TEMPLATES.add
def niche(finding: Finding, names: Names, *, covariate: str, relation: str, value: str | None) -> str:
    condition = phrases.named_condition(names, covariate, relation, value)
    return f"Most of the excess is in cases where {condition}."


@TEMPLATES.add
def at_stake(finding: Finding, names: Names, *, amount: float, low: float, high: float, currency: str | None) -> str:
    money = phrases.money_with_interval(amount, low, high, currency)
    return f"About {money} is at stake."


@TEMPLATES.add
def not_proof(finding: Finding, names: Names) -> str:
    return "This is a reason to review its cases, not proof of gaming."


@TEMPLATES.add
def explained(finding: Finding, names: Names) -> str:
    return (
        "But the cases that it reports have much the same later outcomes as genuine ones, so they probably do differ, "
        "in a way that the data does not record. Only a review can show that for certain."
    )


@TEMPLATES.add
def leans_true(finding: Finding, names: Names) -> str:
    return (
        "But the later outcomes of the cases that it reports are closer to those of genuine reports than of false "
        "ones. More periods, or a review of its sample, would settle it."
    )


@TEMPLATES.add
def clean_review(finding: Finding, names: Names) -> str:
    return "But a review found nothing overpaid, in enough of these cases to rule out that the excess is false reports."


@TEMPLATES.add
def one_of_a_crowd(finding: Finding, names: Names) -> str:
    return "But many other agents stand out too, so it may be a different kind of agent from those it is compared with."


@TEMPLATES.add
def total_at_stake(finding: Finding, names: Names, *, n_agents: int, currency: str | None) -> str:
    money = phrases.money_with_interval(*_figures(finding), currency)
    return (
        f"About {money} is at stake with {counted(n_agents, 'agent')}: "
        "that much was paid beyond what was due, if peers' reports for the same cases are right."
    )


@TEMPLATES.add
def crowd(finding: Finding, names: Names, *, codes: str | None, outcome: str, n_agents: int) -> str:
    named = phrases.quoted_outcome(names, codes, outcome)
    return (
        f"{count(finding.value)} of {n_agents:,} agents are flagged on {named}. If they are agents of another kind, "
        "such as a specialty, they may all be honest, so no money is put on their flags. Name the column that says "
        "what kind each agent is in gaming.peers."
    )


@TEMPLATES.add
def cheaper(finding: Finding, names: Names, *, codes: str | None, binary: bool, rate: float, peer_rate: float) -> str:
    statement = (
        f"{_agent(finding, names)} is high on {_outcome(finding, names, codes)}, but is not flagged. "
        f"It reports {_reported(rate, binary)}, where its peers would report {show_rate(peer_rate, binary)}. "
        "That pays less than what they report in its place"
    )
    if finding.status == "ok":
        return f"{statement}, so nothing is at stake."
    return (
        f"{statement}. Nothing is at stake unless these lines were added, or replaced still cheaper ones. "
        "A review of some of them would settle it."
    )


@TEMPLATES.add
def lists_more_codes(finding: Finding, names: Names) -> str:
    return (
        f"{_agent(finding, names)} lists most codes about {finding.value:.1f} times as often as its peers. It may "
        "record more thoroughly, send more fields, or add codes of every kind. So it is flagged only on a code that "
        "stands out from its others, and no money is put on the rest. A review of some claims would settle it."
    )


# The share of its reports that are false.


@TEMPLATES.add
def misreported_share(finding: Finding, names: Names, *, codes: str | None, downstream: Sequence[str]) -> str:
    statement = (
        f"An estimated {_share_with_interval(finding)} of the reports of {_outcome(finding, names, codes)} by "
        f"{_agent(finding, names)} are false. The estimate compares those cases' "
        f"{phrases.later_outcomes(names, downstream)} with those of its peers' cases, with and without the report."
    )
    if finding.status in CROSSED:
        return f"{statement} It is significantly above zero."
    if finding.status == "ok":
        return f"{statement} It is too small to account for the agent's excess."
    return f"{statement} Allowing for the number of agents tested, it is not significantly above zero."


@TEMPLATES.add
def false_reports_not_found(finding: Finding, names: Names, *, codes: str | None, downstream: Sequence[str]) -> str:
    return (
        f"The {phrases.later_outcomes(names, downstream)} of the cases in which {_agent(finding, names)} reports "
        f"{_outcome(finding, names, codes)} are unlike those of its peers' cases. But a review found nothing overpaid, "
        "in enough of them to rule out false reports as the cause."
    )


@TEMPLATES.add
def misreporting_unknown(
    finding: Finding,
    names: Names,
    *,
    codes: str | None,
    downstream: Sequence[str],
    reason: str,
) -> str:
    why = phrases.WHY_NO_SHARE[NoShare(reason)]
    return (
        f"The {phrases.later_outcomes(names, downstream)} cannot show whether the excess on "
        f"{_outcome(finding, names, codes)} is false reports or genuine ones: {why}."
    )


# What the reviewers found.


@TEMPLATES.add
def reviewed(finding: Finding, names: Names, *, codes: str | None, n_reviewed: int, n_overpaid: int) -> str:
    opening = f"The review of {_agent(finding, names)} on {_outcome(finding, names, codes)} found"
    cases = counted(n_reviewed, "sampled case")
    if not n_overpaid:
        return f"{opening} no overpayment in {cases}."
    return f"{opening} an overpayment in {n_overpaid:,} of {cases}."


@TEMPLATES.add
def extrapolated(finding: Finding, names: Names, *, currency: str | None) -> str:
    assert finding.low is not None
    amount = f"at least {show_money(finding.low, currency, down=True)} with 90% confidence"
    if finding.value is not None:
        amount = f"about {show_money(finding.value, currency)}, and {amount}"
    return f"Over all its {count(finding.n)} such cases, the overpayment is {amount}."


@TEMPLATES.add
def extrapolated_cases(finding: Finding, names: Names, *, n_overpaid_low: int | None) -> str:
    return (
        f"Of all its {count(finding.n)} such cases, at least {count(n_overpaid_low)} were overpaid, with 90% "
        "confidence. Verdicts of yes and no set no lower bound on the money here, so enter amounts in their place."
    )


@TEMPLATES.add
def more_cases(finding: Finding, names: Names, *, n_more: int, precision: float, span: list[str] | None) -> str:
    """`span` is the first and the last period of the sample, where there are several samples."""
    cases = counted(n_more, "more case")
    if span:
        return (
            f"About {cases} of {phrases.periods(*span)} would lift that sample's lower bound to within "
            f"{precision:.0%} of its estimate."
        )
    return f"About {cases} would lift the lower bound to within {precision:.0%} of the estimate."


@TEMPLATES.add
def more_cases_drawn(finding: Finding, names: Names) -> str:
    return (
        "They are in this run's review.csv, where “has_verdict” is false. "
        "Put both filled-in copies in one folder, and name that in gaming.verdicts."
    )


@TEMPLATES.add
def draw_more_cases(finding: Finding, names: Names, *, n_cases: int) -> str:
    return (
        f"To draw them, repeat the run that drew the sample, with gaming.cases = {n_cases}. "
        "That sample keeps the cases that were reviewed."
    )


@TEMPLATES.add
def larger_sample(finding: Finding, names: Names, *, n_cases: int, precision: float) -> str:
    return (
        f"A new sample of about {n_cases:,} cases (gaming.cases) would have a lower bound within {precision:.0%} of "
        "its estimate."
    )


@TEMPLATES.add
def offset_by_underpayments(finding: Finding, names: Names) -> str:
    return "Once the underpayments are set against that, the sample does not show a net overpayment."


@TEMPLATES.add
def strata_not_reviewed(finding: Finding, names: Names, *, strata: Sequence[int]) -> str:
    return f"The review is not complete: {phrases.missing_verdicts(strata, 0)}."


@TEMPLATES.add
def cases_not_reviewed(finding: Finding, names: Names, *, n_cases: int) -> str:
    return f"The review is not complete: {phrases.missing_verdicts((), n_cases)}."


@TEMPLATES.add
def sampled_periods(finding: Finding, names: Names, *, spans: list[list[str]]) -> str:
    """Each sample's first period and its last."""
    periods = joined([phrases.periods(first, last) for first, last in spans])
    if len(spans) == 1:
        return f"The sample is of its cases of {periods}."
    return f"That is the total of the samples of {periods}."


@TEMPLATES.add
def overlapping_samples(finding: Finding, names: Names, *, n_samples: int) -> str:
    return f"It leaves out {counted(n_samples, 'further sample')} that may be of the same cases."


@TEMPLATES.add
def flags_confirmed(finding: Finding, names: Names, *, n_confirmed: int, n_flags: int) -> str:
    flags = counted(n_flags, "reviewed flag")
    return f"Reviews confirmed an overpayment for {n_confirmed:,} of {flags}: {_share_with_interval(finding)}."


@TEMPLATES.add
def samples_waiting(finding: Finding, names: Names, *, n_waiting: int, n_samples: int) -> str:
    samples = counted(n_samples, "sample")
    return f"There is no verdict yet for {n_waiting:,} of {samples}. Fill in the column “overpaid”."


# Where nobody stands out.


@TEMPLATES.add
def nobody_stands_out(finding: Finding, names: Names, *, n_agents: int) -> str:
    return f"None of {n_agents:,} agents stands out from the rest on {_outcome(finding, names)}."


@TEMPLATES.add
def no_code_stands_out(finding: Finding, names: Names, *, counts_cost: bool, but_for_levels: bool = False) -> str:
    others = ", other than the levels," if but_for_levels else ""
    costly = " at a cost to the payer" if counts_cost else ""
    return (
        f"No agent stands out from its peers on any code of {_outcome(finding, names)}{others}{costly}".rstrip(",")
        + "."
    )


@TEMPLATES.add
def only_cheaper_stands_out(finding: Finding, names: Names, *, n_agents: int) -> str:
    agents = "1 agent is" if n_agents == 1 else f"{n_agents:,} agents are"
    return (
        f"No agent is flagged on {_outcome(finding, names)}. {agents} high only on a report that pays less than "
        "the one it replaces."
    )


@TEMPLATES.add
def detection_threshold(
    finding: Finding,
    names: Names,
    *,
    by_code: bool,
    in_largest_group: bool,
    binary: bool,
    critical_rate: float | None,
    peer_rate: float | None,
) -> str:
    """The rates are None if no rate would have been flagged."""
    agent = "An agent of typical size"
    if by_code:
        agent = "On the most common code, an agent of typical size"
    elif in_largest_group:
        agent = "In the largest peer group, an agent of typical size"
    if critical_rate is None or peer_rate is None:
        return f"{agent} could not have been flagged, whatever it reported."
    return (
        f"{agent} would have had to report {show_rate(critical_rate, binary)} to be flagged, "
        f"where its peers report {show_rate(peer_rate, binary)}."
    )


@TEMPLATES.add
def power_coverage(finding: Finding, names: Names, *, by_code: bool, share: float) -> str:
    parts = "codes" if by_code else "peer groups"
    if not share:
        return f"There was not enough data to rule out a material excess in any of the {parts}."
    return f"There was enough data to detect a material excess in the {parts} that hold {share:.0%} of the reports."


@TEMPLATES.add
def groups_not_covered(finding: Finding, names: Names) -> str:
    return "A material excess is not ruled out in the groups of codes."


@TEMPLATES.add
def not_ruled_out(finding: Finding, names: Names, *, n_agents: int, excess: float, binary: bool) -> str:
    return f"For {counted(n_agents, 'agent')}, an excess of {show_excess(excess, binary)} is not ruled out."


@TEMPLATES.add
def too_few_agents(finding: Finding, names: Names, *, needed: int) -> str:
    return f"It takes {needed} agents to say how much agents normally differ."


@TEMPLATES.add
def near_a_flag(finding: Finding, names: Names, *, n_near: int, by_code: bool) -> str:
    if by_code:
        return f"An agent came close to a flag on a code {counted(n_near, 'time')}."
    return f"{counted(n_near, 'agent')} came close to a flag."


@TEMPLATES.add
def nothing_compared(finding: Finding, names: Names) -> str:
    return f"No two agents could be compared on {_outcome(finding, names)}."


@TEMPLATES.add
def no_common_code(finding: Finding, names: Names) -> str:
    return "No code is common enough."


# Who was left out, and how the table was read.


@TEMPLATES.add
def unranked(finding: Finding, names: Names, *, n_agents: int, n_tested: int) -> str:
    opening = f"{count(finding.value)} of {n_agents:,} agents could not be ranked on {_outcome(finding, names)}"
    if n_tested:
        return f"{opening}, though {n_tested:,} of them could be tested on their own cases."
    return f"{opening}, so nothing is known of them."


@TEMPLATES.add
def commonest_reason(
    finding: Finding,
    names: Names,
    *,
    reason: str,
    min_rows: int,
    counts_people: bool,
    peers: str | None,
) -> str:
    rules = phrases.RankingRules(min_rows, counts_people, peers and names.column(peers))
    why = phrases.why_unranked(Unranked(reason), rules)
    return f"The most common reason to leave an agent out: {why}."


@TEMPLATES.add
def peers_as_covariate(finding: Finding, names: Names) -> str:
    return (
        f"{_column(finding, names)} varies within agents, so it describes the case. All agents were compared with "
        "each other, and the comparison adjusts for it."
    )


@TEMPLATES.add
def several_peer_groups(finding: Finding, names: Names) -> str:
    return (
        f"Some agents have several values of {_column(finding, names)}, and each was compared on the cases of its "
        "most frequent. Nothing is known of its other cases. To compare them all, name the column in "
        "gaming.covariates instead."
    )


@TEMPLATES.add
def read_as_claims(finding: Finding, names: Names, *, columns: Sequence[str]) -> str:
    return f"Each row was read as a claim, with the codes in {joined(columns)}."


@TEMPLATES.add
def spellings_merged(finding: Finding, names: Names) -> str:
    spellings = counted(round(finding.value or 0), "spelling")
    return (
        f"Codes of {_column(finding, names)} that differ only in dots, hyphens, spaces or lost zeros were read as "
        f"one. That merged {spellings}."
    )


@TEMPLATES.add
def fitted_on_a_sample(finding: Finding, names: Names, *, n_rows: int) -> str:
    return (
        f"The models were fitted on a seeded sample of {count(finding.value)} rows, and then applied to all "
        f"{n_rows:,}. Other estimators, and the ranks by period and without a covariate, rest on the sample alone."
    )


@TEMPLATES.add
def untraceable(finding: Finding, names: Names) -> str:
    return "The cases to review cannot be traced to lines of this source. Name their id column in data.id."


@TEMPLATES.add
def no_cases_to_draw(finding: Finding, names: Names) -> str:
    return (
        "No cases were drawn for review, since a row of this source is a count of cases. "
        "For a sample to review, audit a table with one row a case."
    )
