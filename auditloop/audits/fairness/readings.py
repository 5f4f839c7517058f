"""From the regressions' results to the rows of `fairness_readings`, which the monitor pools."""

from typing import Any

from auditloop.audits.fairness.methods.adjusted_gap import AdjustedGap
from auditloop.audits.fairness.methods.calibration import CalibrationGap
from auditloop.audits.fairness.methods.contrast import GroupContrast
from auditloop.audits.fairness.methods.proxy_estimators import ProxiedComparison
from auditloop.audits.fairness.methods.quasi_variances import quasi_error, reference_error

Row = dict[str, Any]


def adjusted_readings(gaps: list[AdjustedGap]) -> list[Row]:
    """Of one attribute and outcome. A gap with too little overlap for a verdict has none."""
    effects = [(gap, gap.effect) for gap in gaps if gap.effect and not gap.has_little_overlap]
    if not effects:
        return []
    first = gaps[0]
    shared: Row = {
        "check": "adjusted_odds_ratio",
        "attribute": first.contrast.attribute,
        "n_groups": len(first.contrast.compared),
    }
    if not first.outcome.is_binary:
        shared.update(check="amount_gap", amount=first.outcome.column, standard_deviation=first.standard_deviation)
    of_reference = reference_error((effect.regression.coefficient, effect.regression.shared) for _, effect in effects)
    rows = [shared | _reading(first.reference.group, first.reference.n, 0, of_reference, is_reference=True)]
    for gap, effect in effects:
        judged = effect.regression
        if effect.doubly_robust and not effect.agrees:
            judged = effect.doubly_robust
        error = quasi_error(judged.coefficient, of_reference)
        row = shared | _reading(gap.side.group, gap.side.n, judged.coefficient.value, error)
        if effect.doubly_robust:
            row["flexible"] = effect.doubly_robust.coefficient.value
            row["flexible_error"] = quasi_error(effect.doubly_robust.coefficient, of_reference)
        rows.append(row)
    return rows


def calibration_readings(contrast: GroupContrast, gaps: list[CalibrationGap]) -> list[Row]:
    effects = [(gap, gap.effect) for gap in gaps if gap.effect]
    if not effects:
        return []
    shared = {
        "check": "calibration",
        "attribute": contrast.attribute,
        "n_groups": len(contrast.compared),
    }
    of_reference = reference_error((effect.difference, effect.shared) for _, effect in effects)
    rows = [shared | _reading(gaps[0].reference, gaps[0].reference_n, 0, of_reference, is_reference=True)]
    for gap, effect in effects:
        error = quasi_error(effect.difference, of_reference)
        rows.append(shared | _reading(gap.group, gap.n, effect.difference.value, error))
    return rows


def proxied_readings(attribute: str, comparison: ProxiedComparison) -> list[Row]:
    shared = {
        "check": "impact_ratio",
        "attribute": attribute,
        "n_groups": len(comparison.groups),
    }
    rows = []
    for proxied in comparison.groups:
        if proxied.poolable:
            is_reference = proxied.group == comparison.reference
            rows.append(shared | _reading(proxied.group, proxied.n, *proxied.poolable, is_reference))
    return rows


def _reading(group: str, n: int, value: float, standard_error: float, is_reference: bool = False) -> Row:
    return {
        "group": group,
        "n": n,
        "is_reference": is_reference,
        "value": float(value),
        "standard_error": float(standard_error),
    }
