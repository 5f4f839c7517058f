"""The findings on agents that stand out."""

from collections.abc import Sequence

import numpy as np
from scipy.stats import norm

from auditloop.audits.gaming.config import GamingConfig
from auditloop.audits.gaming.findings.about import about_agent
from auditloop.audits.gaming.inputs.families import LEVELS
from auditloop.audits.gaming.methods.analysis import GamingAnalysis
from auditloop.audits.gaming.methods.flags import cells_where
from auditloop.audits.gaming.methods.intervals import max_rate
from auditloop.audits.gaming.methods.levels.analysis import LevelAnalysis
from auditloop.audits.gaming.methods.results import ScopeResult
from auditloop.audits.gaming.methods.suspects import Flag, total_payment
from auditloop.audits.gaming.methods.withholding import Crowd
from auditloop.audits.gaming.report import level_messages, messages
from auditloop.core.findings import CROSSED, About, FigureUnit, Findings
from auditloop.core.wording.templates import Message
from auditloop.stats.estimate import ALPHA


def add_flags(findings: Findings, analysis: GamingAnalysis, currency: str | None) -> None:
    """Most at stake first, under their sum."""
    config = analysis.table.encoder.config
    z = _simultaneous_z(analysis)
    start = len(findings)
    priced = []
    for flag in analysis.flags:
        _add_flag(findings, flag, _flag_message(flag, analysis, currency), config, z)
        is_crossed = findings[-1].status in CROSSED
        if is_crossed and not np.isnan(flag.payment.value):
            priced.append(flag)
    if len(priced) > 1:
        _add_total(findings, priced, config, currency)
        findings.insert(start, findings.pop())


def _simultaneous_z(analysis: GamingAnalysis) -> float:
    """A flag is picked from all that were tested, so its interval is at Bonferroni's level."""
    n_tested = 0
    if isinstance(analysis.levels, LevelAnalysis):
        n_tested += analysis.levels.test.is_tested.sum()
    for result in analysis.scopes:
        n_tested += np.sum(~np.isnan(result.flags.q_value))
    alpha = ALPHA / max(1, n_tested)
    return norm.isf(alpha / 2)


def _flag_message(flag: Flag, analysis: GamingAnalysis, currency: str | None) -> Message:
    config = analysis.table.encoder.config
    if flag.outcome == LEVELS and isinstance(analysis.levels, LevelAnalysis):
        message = _on_levels(flag, config, analysis.levels.prices.is_money)
    else:
        message = _on_an_outcome(flag, config)
    amount, low, high = flag.payment
    if amount > 0:
        message = message.then(messages.at_stake(amount=amount, low=low, high=high, currency=currency))
    return message


def _on_levels(flag: Flag, config: GamingConfig, in_money: bool) -> Message:
    return level_messages.bills_higher_levels(
        peers=config.peers,
        peer_group=flag.peer_group,
        onset=flag.onset,
        excess=flag.excess.rate - flag.excess.peer_rate,
        raised_share=flag.raised_share,
        in_money=in_money,
    )


def _on_an_outcome(flag: Flag, config: GamingConfig) -> Message:
    message = messages.stands_out(
        codes=config.codes_name,
        peers=config.peers,
        peer_group=flag.peer_group,
        binary=flag.binary,
        on_own_cases=flag.excess.on_own_cases,
        rate=flag.excess.rate,
        peer_rate=flag.excess.peer_rate,
        adjusted=bool(config.covariates),
    )
    if flag.onset:
        message = message.then(messages.began(period=flag.onset))
    if flag.niche:
        covariate, relation, value = flag.niche.condition
        message = message.then(messages.niche(covariate=covariate, relation=relation, value=value))
    return message


def _add_flag(findings: Findings, flag: Flag, message: Message, config: GamingConfig, z: float) -> None:
    about = about_agent(config.agent, flag.agent, flag.outcome)
    excess = flag.excess
    margin = z * excess.standard_error + excess.max_bias
    largest = max_rate(flag.binary) - excess.peer_rate
    unit: FigureUnit = "points" if flag.binary else "amount"
    if config.levels and flag.outcome == LEVELS:
        unit = "share"
    counts: dict = {"unit": unit, "n": flag.n, "affected": flag.n, "onset": flag.onset, "amount": flag.payment.value}
    figures: dict = counts | {
        "value": excess.value,
        "low": np.clip(excess.value - margin, 0, largest),
        "high": np.clip(excess.value + margin, 0, largest),
    }
    if flag.has_clean_review:
        findings.add("excess", about, message.then(messages.clean_review()), None, **counts)
    elif flag.is_explained:
        findings.add("excess", about, message.then(messages.explained()), None, **figures)
    elif flag.leans_true:
        findings.add("excess", about, message.then(messages.leans_true()), None, **counts)
    elif flag.is_withheld:
        findings.add("excess", about, message.then(messages.one_of_a_crowd()), None, **counts)
    else:
        findings.judge_significant("excess", about, message.then(messages.not_proof()), **figures)


def _add_total(findings: Findings, flags: Sequence[Flag], config: GamingConfig, currency: str | None) -> None:
    total = total_payment(flags)
    n_by_agent: dict[str, int] = {}
    for flag in flags:
        n_by_agent[flag.agent] = max(flag.n, n_by_agent.get(flag.agent, 0))
    findings.add(
        "at_stake",
        About.column(config.agent),
        messages.total_at_stake(n_agents=len(n_by_agent), currency=currency),
        crossed=True,
        value=total.value,
        low=total.low,
        high=total.high,
        unit="amount",
        amount=total.value,
        n=min(flag.n for flag in flags),
        affected=sum(n_by_agent.values()),
    )


def add_crowd(findings: Findings, crowd: Crowd | None, config: GamingConfig) -> None:
    if crowd is None:
        return
    message = messages.crowd(
        codes=config.codes_name,
        outcome=crowd.outcome,
        n_agents=crowd.n_agents,
    )
    about = About.column(config.agent)
    findings.add("peers", about, message, None, value=crowd.n_flagged, unit="count")


def add_coding_depth(findings: Findings, result: ScopeResult) -> None:
    """Of agents that list more codes a claim than their peers."""
    scope = result.scope
    deep = result.comparison.coding_depth
    if deep is None:
        return
    for agent, depth in zip(deep.agents, deep.depth, strict=True):
        about = about_agent(scope.config.agent, scope.names[agent], scope.column)
        findings.add(
            "coding_depth", about, messages.lists_more_codes(), None, value=depth, unit="ratio", n=scope.n[agent]
        )


def add_cheaper(findings: Findings, result: ScopeResult) -> None:
    """Of agents that stand out on a report that pays less than what it would replace."""
    scope = result.scope
    comparison = result.comparison
    names = scope.names
    for cell in cells_where(result.is_cleared):
        message = messages.cheaper(
            codes=scope.config.codes_name,
            binary=scope.binary,
            rate=comparison.observed.rate.value[cell],
            peer_rate=comparison.expected.value[cell],
        )
        is_settled = result.money.uplift.amount.high[cell] <= 0
        findings.add(
            "cheaper",
            about_agent(scope.config.agent, names[cell.agent], scope.outcomes[cell.outcome]),
            message,
            crossed=False if is_settled else None,
            n=scope.n[cell.agent],
        )
