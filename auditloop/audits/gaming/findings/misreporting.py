"""The findings on the share of an agent's reports that are false."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from auditloop.audits.gaming.config import GamingConfig
from auditloop.audits.gaming.findings.about import about_agent, about_outcome
from auditloop.audits.gaming.methods.flags import AgentOutcome
from auditloop.audits.gaming.methods.intervals import pick
from auditloop.audits.gaming.methods.misreporting import MisreportedShares, NoShare
from auditloop.audits.gaming.methods.results import ScopeResult
from auditloop.audits.gaming.report import messages
from auditloop.core.findings import Findings
from auditloop.stats.estimate import ALPHA, Estimate


@dataclass(frozen=True)
class _AgentShare:
    agent: str
    outcome: str
    n: int
    share: Estimate
    crossed: bool | None
    has_clean_review: bool


def add_misreporting(findings: Findings, results: Sequence[ScopeResult], config: GamingConfig) -> None:
    """Of the flagged agents, and of any other whose share is significant. The largest share comes first."""
    for outcome, reason in _unknown_for_a_flag(results).items():
        message = messages.misreporting_unknown(
            codes=config.codes_name,
            downstream=config.downstream,
            reason=reason.value,
        )
        findings.add("misreporting", about_outcome(config.agent, outcome), message, None)
    shares: list[_AgentShare] = []
    for result in results:
        for position, of_outcome in result.downstream.shares.items():
            if isinstance(of_outcome, MisreportedShares):
                shares += _of_interest(result, position, of_outcome)
    shares.sort(key=lambda of_agent: -of_agent.share.value)
    for of_agent in shares:
        message = messages.misreported_share(codes=config.codes_name, downstream=config.downstream)
        if of_agent.has_clean_review:
            message = messages.false_reports_not_found(codes=config.codes_name, downstream=config.downstream)
        findings.add(
            "misreporting",
            about_agent(config.agent, of_agent.agent, of_agent.outcome),
            message,
            of_agent.crossed,
            value=of_agent.share.value,
            low=of_agent.share.low,
            high=of_agent.share.high,
            unit="share",
            n=of_agent.n,
            affected=of_agent.n,
        )


def _unknown_for_a_flag(results: Sequence[ScopeResult]) -> dict[str, NoShare]:
    """By outcome on which a flagged agent has no share: why not."""
    reasons: dict[str, NoShare] = {}
    for result in results:
        for position, shares in result.downstream.shares.items():
            outcome = result.scope.outcomes[position]
            is_flagged = result.downstream.is_flagged[:, position]
            if not is_flagged.any():
                continue
            if isinstance(shares, NoShare):
                reasons.setdefault(outcome, shares)
            elif np.isnan(shares.estimate[is_flagged]).any():
                reasons.setdefault(outcome, NoShare.TOO_FEW_REPORTS)
    return reasons


def _of_interest(result: ScopeResult, outcome: int, shares: MisreportedShares) -> Iterator[_AgentShare]:
    evidence = result.downstream
    names = result.scope.names
    is_significant = result.misreporting_q_value[:, outcome] <= ALPHA
    is_known_flag = evidence.is_flagged[:, outcome] & ~np.isnan(shares.estimate)
    for agent in np.flatnonzero(is_significant | is_known_flag):
        has_clean_review = result.clean_reviews.rules_out(shares.estimate[agent], AgentOutcome(int(agent), outcome))
        crossed = None
        if is_significant[agent] and not has_clean_review:
            crossed = True
        elif evidence.is_explained[agent, outcome]:
            crossed = False
        yield _AgentShare(
            agent=names[agent],
            outcome=result.scope.outcomes[outcome],
            n=shares.n[agent],
            share=pick(shares.share, (agent,)),
            crossed=crossed,
            has_clean_review=has_clean_review,
        )
