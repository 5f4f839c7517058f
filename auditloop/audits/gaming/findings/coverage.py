"""The findings on what the audit could see: its power where it flags nobody, whom it left out, and how it read."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from auditloop.audits.gaming.findings.about import about_outcome
from auditloop.audits.gaming.inputs.codes import CodeColumns
from auditloop.audits.gaming.inputs.encoding import CaseEncoder
from auditloop.audits.gaming.inputs.scopes import audited_columns
from auditloop.audits.gaming.inputs.table import EncodedTable
from auditloop.audits.gaming.methods.analysis import GamingAnalysis
from auditloop.audits.gaming.methods.common_population.overlap import Unranked
from auditloop.audits.gaming.methods.own_cases.observed_expected import MIN_AGENTS
from auditloop.audits.gaming.methods.power import PowerAnalysis
from auditloop.audits.gaming.methods.results import ScopeResult
from auditloop.audits.gaming.report import messages
from auditloop.audits.gaming.report.phrases import RankingRules
from auditloop.core.findings import About, Findings
from auditloop.core.wording.templates import Message
from auditloop.data.engine.origins import Origins


def add_coverage(findings: Findings, analysis: GamingAnalysis) -> None:
    encoder = analysis.table.encoder
    if encoder.families and not analysis.scopes:
        return
    for column in audited_columns(encoder.config):
        about = about_outcome(encoder.config.agent, column)
        results = [result for result in analysis.scopes if result.scope.column == column]
        power = analysis.power.get(column)
        if power and power.effects:
            _add_no_flag(findings, about, power, results)
        elif power:
            findings.add("excess", about, _nothing_compared(results, encoder), None)
        _add_unranked(findings, about, results, encoder)


def _add_no_flag(findings: Findings, about: About, power: PowerAnalysis, results: Sequence[ScopeResult]) -> None:
    result = results[0]
    config = result.scope.config
    binary = result.scope.binary
    largest = power.largest
    has_several = len(power.effects) > 1
    n_cleared = sum(int(of_scope.is_cleared.any(axis=1).sum()) for of_scope in results)
    if n_cleared:
        message = messages.only_cheaper_stands_out(n_agents=n_cleared)
    elif config.codes:
        message = messages.no_code_stands_out(counts_cost=config.has_payments, but_for_levels=bool(config.levels))
    else:
        message = messages.nobody_stands_out(n_agents=power.n_agents)
    is_reachable = not (binary and largest.critical_rate > 1)
    threshold = messages.detection_threshold(
        by_code=bool(config.codes),
        in_largest_group=has_several,
        binary=binary,
        critical_rate=largest.critical_rate if is_reachable else None,
        peer_rate=largest.null_rate if is_reachable else None,
    )
    message = message.then(threshold)
    if has_several:
        message = message.then(messages.power_coverage(by_code=bool(config.codes), share=power.share_covered))

    if power.is_adequate:
        if largest.n_not_ruled_out and not has_several:
            caveat = messages.not_ruled_out(
                n_agents=largest.n_not_ruled_out,
                excess=largest.material_excess,
                binary=binary,
            )
            message = message.then(caveat)
    elif largest.n_agents < MIN_AGENTS:
        message = message.then(messages.too_few_agents(needed=MIN_AGENTS))
    else:
        if power.n_near_a_flag:
            message = message.then(messages.near_a_flag(n_near=power.n_near_a_flag, by_code=bool(config.codes)))
        elif not power.covers_code_groups:
            message = message.then(messages.groups_not_covered())
        message = message.then(findings.to_settle(power.required_sample_multiple))
    findings.add("excess", about, message, False if power.is_adequate else None)


def _nothing_compared(results: Sequence[ScopeResult], encoder: CaseEncoder) -> Message:
    message = messages.nothing_compared()
    reasons = _unranked_reasons(results)
    if reasons:
        return message.then(_commonest_reason(reasons, encoder))
    if encoder.codes:
        return message.then(messages.no_common_code())
    return message


def _add_unranked(findings: Findings, about: About, results: Sequence[ScopeResult], encoder: CaseEncoder) -> None:
    n_agents = 0
    n_tested = 0
    n_unranked_but_tested = 0
    for result in results:
        is_tested = ~np.isnan(result.flags.q_value[:, 0])
        is_ranked = result.comparison.common.is_ranked
        n_agents += result.scope.n_agents
        n_tested += is_tested.sum()
        n_unranked_but_tested += (is_tested & ~is_ranked).sum()
    reasons = _unranked_reasons(results)
    if reasons and n_tested:
        message = messages.unranked(n_agents=n_agents, n_tested=n_unranked_but_tested)
        message = message.then(_commonest_reason(reasons, encoder))
        findings.add("unranked", about, message, None, value=reasons.total(), unit="count")


def _unranked_reasons(results: Sequence[ScopeResult]) -> Counter[Unranked]:
    reasons: Counter[Unranked] = Counter()
    for result in results:
        reasons.update(filter(None, result.comparison.unranked))
    return reasons


def _commonest_reason(reasons: Counter[Unranked], encoder: CaseEncoder) -> Message:
    reason = max(reasons, key=reasons.__getitem__)
    rules = RankingRules.of(encoder)
    return messages.commonest_reason(
        reason=reason.value,
        min_rows=rules.min_rows,
        counts_people=rules.counts_people,
        peers=rules.peers,
    )


def add_readings(findings: Findings, table: EncodedTable, stated_peers: str | None) -> None:
    """How the peer groups, the codes and the rows were taken, where that is not just as they stand."""
    encoder = table.encoder
    config = encoder.config
    if stated_peers:
        about = About.column(stated_peers)
        if not config.peers:
            findings.add("mixed_peers", about, messages.peers_as_covariate(), False)
        elif table.set_aside.n_in_other_peer_group:
            findings.add("mixed_peers", about, messages.several_peer_groups(), None)
    if encoder.codes:
        _add_reading_of_codes(findings, encoder.codes, About.column(str(config.codes_name)))
    n_sampled = len(table.sample)
    n_rows = len(table.rows)
    if n_sampled < n_rows:
        findings.add(
            "sample",
            About("the sample"),
            messages.fitted_on_a_sample(n_rows=n_rows),
            crossed=False,
            value=n_sampled,
            unit="count",
        )


def _add_reading_of_codes(findings: Findings, codes: CodeColumns, about: About) -> None:
    if codes.are_claims:
        findings.add("claims", about, messages.read_as_claims(columns=codes.columns), crossed=False)
    if codes.n_merged_spellings:
        message = messages.spellings_merged()
        findings.add("spellings", about, message, crossed=False, value=codes.n_merged_spellings, unit="count")


def untraceable_findings(analysis: GamingAnalysis, origins: Origins | None) -> Findings:
    """A finding on the data, if there are cases to review and nothing by which to find them."""
    findings = Findings("data", {})
    has_ids = analysis.table.encoder.roles.id
    has_lines = origins is None or origins.are_known
    if analysis.flags and origins and origins.are_counts:  # nothing is in doubt: each flag's next step is a review
        findings.add("untraceable", About("the source"), messages.no_cases_to_draw(), False)
    elif analysis.review and not (has_ids or has_lines):
        findings.add("untraceable", About("the source"), messages.untraceable(), None)
    return findings
