"""Is there a gap? Selection rates, denial rates and error rates, from sums over every row."""

from auditloop.audits.fairness import tables
from auditloop.audits.fairness.decision_tables import TIERS
from auditloop.audits.fairness.findings.notes import note_no_labels
from auditloop.audits.fairness.findings.rates import judge_denial_ratios, judge_error_gaps, judge_impact_ratios
from auditloop.audits.fairness.findings.unknown_rows import withhold_tipped
from auditloop.audits.fairness.inputs.attributes import reference_choice
from auditloop.audits.fairness.inputs.counting import DecisionSums, count_decisions
from auditloop.audits.fairness.inputs.favourable import FavourableRule
from auditloop.audits.fairness.inputs.request import FairnessRequest
from auditloop.audits.fairness.inputs.tiers import tier_steps
from auditloop.audits.fairness.methods.contrast import GroupContrast
from auditloop.audits.fairness.methods.error_rates import ERRORS, NoErrorRateReason, error_rates
from auditloop.audits.fairness.methods.impact_ratio import compare_rates
from auditloop.audits.fairness.methods.rate_gaps import denial_ratios, error_rate_gaps
from auditloop.audits.fairness.methods.unknown_rows import denial_ratio, error_rate_gap, selection_ratio
from auditloop.audits.fairness.rows import RowsByTable, error_rows, group_rows
from auditloop.audits.fairness.tiers import audit_tiers
from auditloop.core.findings import Findings
from auditloop.data.engine.partitions import Rows


def audit_rates(
    rows: Rows, request: FairnessRequest, rule: FavourableRule | None, findings: Findings
) -> tuple[list[GroupContrast], RowsByTable]:
    """Also gives the groups of each attribute to explain that can be compared. With no `rule`, it gives only those."""
    config = request.config
    roles = request.roles
    has_labels = bool(roles.label) and request.basis != "score"
    favoured_of = rule.of if rule else None
    groups_of, sums = count_decisions(rows, roles, request.attributes, favoured_of, has_labels)
    if rule and _has_no_label_yet(sums):
        note_no_labels(findings)
    no_error_rates = _why_no_error_rates(sums, request)

    steps = tier_steps(roles, request.basis)
    contrasts = []
    by_table: RowsByTable = {tables.GROUPS: [], tables.ERRORS: []}
    for attribute, counted in sums.by_attribute.items():
        groups = groups_of[attribute]
        comparison = compare_rates(
            attribute=attribute,
            groups=groups,
            tally=counted.favoured.tally(),
            weight=counted.favoured.weight,
            undecided=counted.undecided,
            choice=reference_choice(attribute, groups, config, roles),
            min_share=config.min_share,
            n_steps=len(steps) or 1,
        )
        is_explained = len(roles.parts(attribute)) == 1 or attribute in config.reference
        contrast = GroupContrast.of(groups, comparison) if is_explained else None
        if contrast:
            contrasts.append(contrast)
        if rule is None:
            continue

        by_table[tables.GROUPS] += group_rows(comparison, request.basis, rule.meaning, config.min_share)
        judge_impact_ratios(findings, comparison, rule.event, config.min_share)
        withhold_tipped(findings, "impact_ratio", comparison, selection_ratio(comparison), "ratio")
        if is_explained and not steps and _denials_matter(sums, request):
            judge_denial_ratios(findings, attribute, denial_ratios(comparison), request.trade)
            withhold_tipped(findings, "refusal_ratio", comparison, denial_ratio(comparison), "ratio")
        if counted.errors is None:
            continue

        errors = error_rates(groups.rows.categories, counted.favoured.n, counted.errors, no_error_rates)
        by_table[tables.ERRORS] += error_rows(attribute, errors)
        if is_explained:
            for error in ERRORS:
                gaps = error_rate_gaps(comparison, errors, error)
                judge_error_gaps(findings, attribute, error, gaps)
                withhold_tipped(findings, error, comparison, error_rate_gap(comparison, errors, error), "points")
    by_table[TIERS] = audit_tiers(rows, request, steps, findings)
    return contrasts, by_table


def _denials_matter(sums: DecisionSums, request: FairnessRequest) -> bool:
    """Where many are refused, the ratio of denial rates only says less clearly what the impact ratio does."""
    are_rare = sums.n_favoured > 2 * sums.n_refused
    return are_rare or "fairness.refusal_ratio" in request.limits


def _has_no_label_yet(sums: DecisionSums) -> bool:
    labels = sums.labels
    if labels is None:
        return False
    return labels.refused.labelled + labels.accepted.labelled == 0


def _why_no_error_rates(sums: DecisionSums, request: FairnessRequest) -> NoErrorRateReason | None:
    if request.in_sample.decisions:
        return "training_rows"
    side = sums.labels.side_without_labels if sums.labels else None
    if side == "accepted":
        return "accepted_lack_labels"
    if side == "refused" or request.selective_labels:
        return "refused_lack_labels"
    return None
