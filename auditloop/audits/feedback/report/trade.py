"""The reader's trade: what a lender, an inspector and a fraud team each call the decisions and the outcomes.

A template that declares `trade: str = NEUTRAL` is given the run's trade by `in_trade`, and looks it up in `TRADES`.
A section or a headline gets its words from `stored.trade`.
"""

from dataclasses import dataclass, replace

from auditloop.core.findings import Finding
from auditloop.core.wording.names import capital
from auditloop.core.wording.templates import Message

NEUTRAL = "neutral"


@dataclass(frozen=True)
class Trade:
    """Each field's default is the neutral wording of it."""

    name: str = NEUTRAL
    case: str = "case"
    cases: str = "cases"
    decline: str = "decline"  # the verb, and the noun
    declines: str = "declines"  # likewise
    declined: str = "declined"
    accepted: str = "accepted"
    declined_cases: str = "declined cases"
    accepted_cases: str = "accepted cases"
    released: str = "let through"
    stops: str = "stops"
    stopped: str = "stopped"
    good_case: str = "good case"
    bad_case: str = "bad case"
    good_cases: str = "good cases"
    bad_cases: str = "bad cases"
    good: str = "good"  # these two follow "is", "were" and "count as"
    bad: str = "bad"
    bad_outcomes: str = "bad outcomes"
    hit: str = "were bad"  # follows "12% of the declined cases"

    @property
    def good_declined(self) -> str:
        """The heading of a false positive rate."""
        return self._heading(self.good_cases, self.declined)

    @property
    def bad_declined(self) -> str:
        return self._heading(self.bad_cases, self.declined)

    @property
    def bad_stopped(self) -> str:
        return self._heading(self.bad_cases, self.stopped)

    def _heading(self, cases: str, participle: str) -> str:
        if len(cases.split()) > 2:
            return capital(f"{cases}: share {participle}")
        return capital(f"{cases} {participle}")


_LENDING = Trade(
    name="lending",
    case="applicant",
    cases="applicants",
    accepted="approved",
    declined_cases="declined applicants",
    accepted_cases="approved applicants",
    released="approved anyway",
    stops="declines",
    stopped="declined",
    good_case="applicant who would repay",
    bad_case="applicant who would default",
    good_cases="applicants who would repay",
    bad_cases="applicants who would default",
    good="repaid",
    bad="defaulted",
    bad_outcomes="defaults",
    hit="would have defaulted",
)
_INSPECTION = Trade(
    name="inspection",
    decline="search",
    declines="searches",
    declined="searched",
    accepted="not searched",
    declined_cases="searched cases",
    accepted_cases="unsearched cases",
    stops="finds",
    stopped="found",
    good_case="case with nothing to find",
    bad_case="case with something to find",
    good_cases="cases with nothing to find",
    bad_cases="cases with something to find",
    good="clear",
    bad="a hit",
    bad_outcomes="finds",
    hit="found something",
)
_FRAUD = Trade(
    name="fraud",
    decline="block",
    declines="blocks",
    declined="blocked",
    accepted="allowed",
    declined_cases="blocked cases",
    accepted_cases="allowed cases",
    good_case="legitimate case",
    bad_case="fraud case",
    good_cases="legitimate cases",
    bad_cases="fraud cases",
    good="legitimate",
    bad="fraud",
    bad_outcomes="fraud cases",
    hit="were fraud",
)
TRADES = {trade.name: trade for trade in (Trade(), _LENDING, _INSPECTION, _FRAUD)}


def in_trade(finding: Finding, trade: str) -> Finding:
    """The finding, with the trade among the parameters of each of its messages that takes one."""
    return replace(finding, says=_with_trade(finding.says, trade))


def _with_trade(message: Message, trade: str) -> Message:
    params = dict(message.params)
    if "trade" in message.template.signature.parameters:
        params["trade"] = trade
    sequels = tuple(_with_trade(sequel, trade) for sequel in message.sequels)
    return Message(message.template, params, sequels)
