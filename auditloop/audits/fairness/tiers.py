"""An ordered decision: the gap at each step, from sums over every row."""

from auditloop.audits.fairness.findings.tiers import judge_step
from auditloop.audits.fairness.inputs.attributes import reference_choice
from auditloop.audits.fairness.inputs.counting import count_decisions
from auditloop.audits.fairness.inputs.request import FairnessRequest
from auditloop.audits.fairness.inputs.tiers import TierStep
from auditloop.audits.fairness.methods.impact_ratio import RateComparison, compare_rates
from auditloop.audits.fairness.rows import Row, group_rows
from auditloop.core.findings import Findings
from auditloop.data.engine.partitions import Rows


def audit_tiers(rows: Rows, request: FairnessRequest, steps: list[TierStep], findings: Findings) -> list[Row]:
    """The rows of `fairness_tiers`. A denial is the worst tier, so the last step gives the denial rate ratio."""
    has_limit = "fairness.refusal_ratio" in request.limits
    table = []
    for step in steps:
        for comparison in _compare_step(rows, request, step, len(steps)):
            is_one_column = len(request.roles.parts(comparison.attribute)) == 1
            with_shortfalls = is_one_column and (has_limit or _is_mostly_reached(comparison))
            judge_step(findings, request, step, comparison, with_shortfalls)
            table += _tier_rows(step, comparison, request.config.min_share)
    return table


def _compare_step(rows: Rows, request: FairnessRequest, step: TierStep, n_steps: int) -> list[RateComparison]:
    """By attribute."""
    roles = request.roles
    groups_of, sums = count_decisions(rows, roles, request.attributes, step.reached, has_labels=False)
    comparisons = []
    for attribute, counted in sums.by_attribute.items():
        groups = groups_of[attribute]
        comparison = compare_rates(
            attribute=attribute,
            groups=groups,
            tally=counted.favoured.tally(),
            weight=counted.favoured.weight,
            undecided=counted.undecided,
            choice=reference_choice(attribute, groups, request.config, roles),
            min_share=request.config.min_share,
            n_steps=n_steps,
        )
        comparisons.append(comparison)
    return comparisons


def _is_mostly_reached(comparison: RateComparison) -> bool:
    """By over two thirds, where the impact ratio can hide a large gap in falling short."""
    reached = sum(rate.weight * rate.rate.value for rate in comparison.rates if rate.weight)
    total = sum(rate.weight for rate in comparison.rates)
    return 3 * reached > 2 * total


def _tier_rows(step: TierStep, comparison: RateComparison, min_share: float) -> list[Row]:
    rows = group_rows(comparison, basis="decision", favourable=step.tier, min_share=min_share)
    for row in rows:
        del row["basis"]
        row["tier"] = row.pop("favourable")
        row["step"] = step.position + 1
        row["is_plain"] = step.is_plain
    return rows
