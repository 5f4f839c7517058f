"""The pieces of sentences that the findings, the pages and the tables' `reason` columns share. It draws nothing."""

from collections.abc import Sequence
from dataclasses import dataclass

from auditloop.audits.gaming.config import codes_name
from auditloop.audits.gaming.inputs.encoding import CaseEncoder
from auditloop.audits.gaming.inputs.families import LEVELS
from auditloop.audits.gaming.methods.common_population.overlap import MIN_EFFECTIVE_N, Unranked
from auditloop.audits.gaming.methods.levels.shift_test import Untested
from auditloop.audits.gaming.methods.misreporting import NoShare
from auditloop.audits.gaming.methods.own_cases.observed_expected import MIN_AGENTS
from auditloop.audits.gaming.methods.robustness.attributes import NoCorrelation
from auditloop.core.values import quoted, show_money
from auditloop.core.wording.names import Names, joined

NO_INTERVAL = "only doubly_robust has intervals"
NO_ADJUSTMENT = "a baseline adjusts nothing"
NO_VERDICT = "no case has a verdict yet"
WHY_NO_SHARE = {
    NoShare.AMOUNT: "the outcome is an amount, and not yes or no",
    NoShare.TOO_FEW_PEER_CASES: "its peers have too few cases to show what the report leads to",
    NoShare.NO_EFFECT: "the report has no clear effect on the later outcomes",
    NoShare.TOO_FEW_REPORTS: "the agent has too few such cases",
}
WHY_NO_CORRELATION = {
    NoCorrelation.TOO_MANY_LEVELS: "too many different values",
    NoCorrelation.ALL_MISSING: "no ranked agent has it",
    NoCorrelation.NO_VARIATION: "too few agents differ in it",
}
_WHY_UNRANKED = {
    Unranked.NO_OVERLAP: "too little overlap: it seldom sees the kinds of case that its peers do",
    Unranked.SMALL_EFFECTIVE_SAMPLE: f"its effective sample size is under {MIN_EFFECTIVE_N} after weighting",
    Unranked.IMBALANCE: "too little overlap: weighting cannot make its cases resemble its peers'",
    Unranked.NO_OTHER_AGENT: "no other agent can be compared with it",
}
_WHY_UNTESTED = {
    Untested.NO_CASES: "no row has a code that gaming.levels lists",
    Untested.NO_PEER_GROUP: "it has no peer group",
    Untested.NO_COMPARABLE_FAMILY: "too few of its peers bill the same families, or their levels all pay the same",
    Untested.TOO_FEW_AGENTS: f"fewer than {MIN_AGENTS} agents of its kind have enough cases",
}
_RELATIONS = {
    "missing": "is missing",
    "equals": "is {}",
    "under": "is under {}",
    "at least": "is {} or more",
}


@dataclass(frozen=True)
class RankingRules:
    """The settings that the reasons for having no rank speak of."""

    min_rows: int
    counts_people: bool
    peers: str | None

    @classmethod
    def of(cls, encoder: CaseEncoder) -> "RankingRules":
        config = encoder.config
        return cls(config.min_rows, encoder.counts_people, config.peers)


def why_unranked(reason: Unranked, rules: RankingRules) -> str:
    if reason == Unranked.TOO_FEW_CASES:
        unit = "patients" if rules.counts_people else "rows"
        return f"fewer than {rules.min_rows} {unit}"
    if reason == Unranked.NO_PEER_GROUP:
        return f"it has no value of {rules.peers}"
    return _WHY_UNRANKED[reason]


def why_untested(reason: Untested, min_rows: int, counts_people: bool) -> str:
    if reason == Untested.TOO_FEW_CASES:
        return f"fewer than {min_rows} {'patients' if counts_people else 'cases'}"
    return _WHY_UNTESTED[reason]


def level_shift(onset: str | None, excess: float, raised_share: float, in_money: bool) -> str:
    """How far an agent's levels are above the expected ones, as a sentence."""
    opening = f"Since {onset}, its" if onset else "Its"
    measure = "levels are worth" if in_money else "mean level is"
    raised = f"{raised_share:.0%} of its cases had been raised by one level"
    if raised_share > 1:
        raised = f"each of its cases had been raised by {raised_share:.1f} levels"
    return f"{opening} {measure} {excess:.1%} more than its peers would bill for the same cases, as if {raised}."


def missing_verdicts(strata: Sequence[int], n_cases: int) -> str:
    """What a review lacks: some strata altogether, or else so many cases."""
    if strata:
        numbers = ", ".join(map(str, strata))
        return f"no case of stratum {numbers} has a verdict"
    if n_cases == 1:
        return "1 case has no verdict, and counts as not overpaid in the lower bound"
    return f"{n_cases:,} cases have no verdict, and count as not overpaid in the lower bound"


def condition(covariate: str, relation: str, value: str | None) -> str:
    """Such as "age is under 70"."""
    predicate = _RELATIONS[relation].format(value)
    return f"{covariate} {predicate}"


def named_condition(names: Names, covariate: str, relation: str, value: str | None) -> str:
    if relation == "equals":
        value = quoted(names.value(covariate, value))
    return condition(names.column(covariate), relation, value)


def outcome_name(names: Names, codes: str | list[str] | None, outcome: str) -> str:
    """`codes` is `gaming.codes` or its name, if the outcome is one of them."""
    if codes and outcome == LEVELS:
        return "the levels billed"
    if codes:
        return names.who(codes_name(codes), outcome)
    return names.column(outcome)


def quoted_outcome(names: Names, codes: str | list[str] | None, outcome: str) -> str:
    """In a sentence."""
    name = outcome_name(names, codes, outcome)
    return name if codes and outcome == LEVELS else quoted(name)


def later_outcomes(names: Names, downstream: Sequence[str]) -> str:
    columns = map(names.column, downstream)
    return f"later outcomes ({joined(columns)})"


def counted(n: int, noun: str) -> str:
    """Such as "1 agent" or "2 agents"."""
    if n == 1:
        return f"1 {noun}"
    return f"{n:,} {noun}s"


def periods(first: str, last: str) -> str:
    if first == last:
        return first
    return f"{first} to {last}"


def show_rate(value: float, binary: bool) -> str:
    if binary:
        decimals = 2 if 0 < value < 0.01 else 1
        return f"{value:.{decimals}%}"
    if abs(value) >= 1000:
        return f"{value:,.0f}"
    return f"{value:.4g}"


def whole_percent(share: float) -> str:
    return f"{share:.0%}"


def show_excess(value: float, binary: bool) -> str:
    """A difference of two rates."""
    if not binary:
        return show_rate(value, binary)
    decimals = 2 if value < 0.01 else 1
    return f"{100 * value:.{decimals}f} points"


def money_with_interval(amount: float, low: float, high: float, currency: str | None) -> str:
    shown_low = show_money(max(low, 0))
    shown_high = show_money(max(high, 0))
    return f"{show_money(amount, currency)} (95% confidence interval {shown_low} to {shown_high})"
