"""The findings on levels, besides the flags: the test's power where it flags nobody, and whom it left out."""

from collections import Counter

from auditloop.audits.gaming.config import GamingConfig
from auditloop.audits.gaming.findings.about import about_outcome
from auditloop.audits.gaming.inputs.families import LEVELS
from auditloop.audits.gaming.methods.levels.analysis import LevelAnalysis, NoLevels
from auditloop.audits.gaming.methods.levels.shift_test import Untested
from auditloop.audits.gaming.methods.power import PowerAnalysis
from auditloop.audits.gaming.report import level_messages, messages
from auditloop.core.findings import About, Findings
from auditloop.core.wording.templates import Message


def add_level_coverage(findings: Findings, levels: LevelAnalysis | NoLevels, config: GamingConfig) -> None:
    about = about_outcome(config.agent, LEVELS)
    if isinstance(levels, NoLevels):
        reason = Untested.NO_COMPARABLE_FAMILY if levels.has_cases else Untested.NO_CASES
        message = level_messages.no_levels_compared().then(_why(reason, config, counts_people=False))
        findings.add("excess", about, message, None)
        return
    reasons = Counter(reason for reason in levels.test.untested if reason)
    del reasons[Untested.NO_CASES]
    why = [_why(reason, config, levels.encoder.counts_people) for reason, _ in reasons.most_common(1)]
    n_tested = int(levels.test.is_tested.sum())
    if not n_tested:
        findings.add("excess", about, level_messages.no_levels_compared().then(*why), None)
        return
    if levels.power:
        _add_no_flag(findings, about, levels.power, is_suppressed=bool(levels.encoder.suppressed))
    if reasons:
        message = level_messages.levels_untested(n_agents=n_tested + reasons.total()).then(*why)
        findings.add("unranked", about, message, None, value=reasons.total(), unit="count")


def _why(reason: Untested, config: GamingConfig, counts_people: bool) -> Message:
    return level_messages.why_untested(reason=reason.value, min_rows=config.min_rows, counts_people=counts_people)


def _add_no_flag(findings: Findings, about: About, power: PowerAnalysis, is_suppressed: bool) -> None:
    largest = power.largest
    has_several = len(power.effects) > 1
    message = level_messages.no_higher_levels(
        n_agents=power.n_agents,
        in_largest_group=has_several,
        critical_excess=largest.critical_rate - 1,
        material_excess=largest.material_excess,
    )
    if has_several:
        message = message.then(messages.power_coverage(by_code=False, share=power.share_covered))
    if power.is_adequate:
        n_not_ruled_out = sum(effect.n_not_ruled_out for effect in power.effects)
        if n_not_ruled_out:
            message = message.then(level_messages.levels_not_ruled_out(n_agents=n_not_ruled_out))
    else:
        if power.n_near_a_flag:
            message = message.then(messages.near_a_flag(n_near=power.n_near_a_flag, by_code=False))
        if is_suppressed:
            message = message.then(level_messages.full_counts_would_settle())
        else:
            message = message.then(findings.to_settle(power.required_sample_multiple))
    findings.add("excess", about, message, False if power.is_adequate else None)
