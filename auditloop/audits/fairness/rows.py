"""From the methods' results to the rows of the tables."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from auditloop.audits.fairness import tables
from auditloop.audits.fairness.methods.adjusted_gap import AdjustedGap, odds_from_log
from auditloop.audits.fairness.methods.calibration import CalibrationBand
from auditloop.audits.fairness.methods.contrast import GroupContrast
from auditloop.audits.fairness.methods.cutoff_sweep import RateAtCutoff
from auditloop.audits.fairness.methods.error_rates import GroupErrorRates
from auditloop.audits.fairness.methods.hausman import CheckedEffect, EffectScale
from auditloop.audits.fairness.methods.impact_ratio import FOUR_FIFTHS, RateComparison
from auditloop.audits.fairness.methods.proxy_estimators import ProxiedComparison
from auditloop.audits.fairness.methods.shapley import ExplainedGroup, GapDecomposition
from auditloop.audits.fairness.report import cells
from auditloop.core.findings import Finding
from auditloop.core.result import Table
from auditloop.stats.estimate import ALPHA, Estimate
from auditloop.stats.proportions import share

Row = dict[str, Any]
RowsByTable = dict[Table, list[Row]]

_RATIO = ("impact_ratio", "ratio_low", "ratio_high")
# By check and table, the figures that its finding is made from.
_FIGURES_OF_CHECK: dict[str, dict[Table, tuple[str, ...]]] = {
    "impact_ratio": {
        tables.GROUPS: (*_RATIO, "below_four_fifths", "significant", "p_value"),
        tables.PROXIED: _RATIO,
    },
    "adjusted_odds_ratio": {
        tables.ADJUSTED: ("raw", "estimate", "ci_low", "ci_high", "q_value", "flexible", "agrees"),
    },
}


def extend(by_table: RowsByTable, further: RowsByTable) -> None:
    for table, rows in further.items():
        by_table.setdefault(table, []).extend(rows)


def group_rows(comparison: RateComparison, basis: str, favourable: str, min_share: float) -> list[Row]:
    rows = []
    for rate in comparison.rates:
        row = {
            "attribute": comparison.attribute,
            "group": rate.group,
            "n": rate.n,
            "n_favourable": rate.n_favourable,
            "n_undecided": rate.n_undecided,
            "effective_n": rate.effective_n,
            **_columns(rate.rate, "rate", "ci"),
            "basis": basis,
            "favourable": favourable,
            "reason": cells.reason(rate.left_out, min_share),
        }
        if rate.left_out is None:
            assert comparison.reference and rate.ratio and rate.p_value is not None
            row |= _columns(rate.ratio, "impact_ratio", "ratio")
            row["reference_group"] = comparison.reference.group
            row["below_four_fifths"] = bool(rate.ratio.value < FOUR_FIFTHS)
            row["significant"] = bool(rate.p_value <= ALPHA)
            row["p_value"] = rate.p_value
        rows.append(row)
    return rows


def error_rows(attribute: str, groups: list[GroupErrorRates]) -> list[Row]:
    rows = []
    for errors in groups:
        row: Row = {
            "attribute": attribute,
            "group": errors.group,
            "n": errors.n,
            "reason": cells.reason(errors.reason),
        }
        for error, measured in errors.by_error.items():
            row |= _columns(measured.rate, error, error)
            row[tables.AT_RISK[error]] = measured.n
            row[f"{error}_effective_n"] = measured.effective_n
        rows.append(row)
    return rows


def adjusted_rows(gap: AdjustedGap, q_value: float) -> list[Row]:
    """An amount has one row. A decision has its odds ratio, and then its difference in rates."""
    shared: Row = {
        "attribute": gap.contrast.attribute,
        "group": gap.side.group,
        "reference_group": gap.reference.group,
        "outcome": gap.outcome.column,
        "n": gap.side.n,
        "reference_n": gap.reference.n,
        "q_value": q_value,
        "agrees": gap.effect.agrees if gap.effect else None,
        "overlap": gap.overlap,
        "reason": cells.reason(gap.reason),
    }
    difference = shared | {"measure": "difference", "raw": gap.raw_difference}
    differences = _effect_figures(gap.effect, "difference")
    if not gap.outcome.is_binary:
        difference |= _effect_columns(differences)
        difference["raw_standardised"] = float(share(gap.raw_difference, gap.standard_deviation))
        difference["standardised"] = float(share(difference["estimate"], gap.standard_deviation))
        difference["mean"] = gap.side.mean
        difference["raw_p_value"] = gap.raw_p_value
        return [difference]
    difference |= _effect_columns(differences.clip(-1, 1))
    odds_ratio = shared | {"measure": "odds_ratio", "raw": gap.raw_odds_ratio}
    log_odds = _effect_figures(gap.effect, "coefficient")
    odds_ratio |= _effect_columns(odds_from_log(log_odds))
    return [odds_ratio, difference]


def cutoff_rows(attribute: str, rates: list[RateAtCutoff]) -> list[Row]:
    rows = []
    for rate in rates:
        row = {
            "attribute": attribute,
            "group": rate.group,
            "n": rate.n,
            "cutoff": rate.cutoff,
            "overall_rate": rate.overall_rate,
            "rate": rate.rate,
            **_columns(rate.ratio, "impact_ratio", "ratio"),
        }
        rows.append(row)
    return rows


def calibration_rows(attribute: str, bands: list[CalibrationBand]) -> list[Row]:
    rows = []
    for band in bands:
        row = {
            "attribute": attribute,
            "group": band.group,
            "n": band.n,
            "band": band.band,
            "mean_score": band.mean_score,
            **_columns(band.rate, "rate", "rate"),
        }
        rows.append(row)
    return rows


def driver_rows(contrast: GroupContrast, group: ExplainedGroup, decomposition: GapDecomposition) -> list[Row]:
    is_significant = decomposition.p_value * len(contrast.others) <= ALPHA
    rows = []
    for feature, contribution in decomposition.contributions.items():
        row = {
            **_against_reference(contrast, contrast.names[group.code]),
            "n": len(group.rows),
            "feature": feature,
            **_columns(contribution, "contribution", "ci"),
            "share": contribution.value / (decomposition.gap or np.nan),
            "gap": decomposition.gap,
            "gap_significant": is_significant,
            "scale": decomposition.scale,
            "method": decomposition.method,
        }
        rows.append(row)
    return rows


def predictability_row(contrast: GroupContrast, group: ExplainedGroup, auc: Estimate | None) -> Row:
    return {
        **_against_reference(contrast, contrast.names[group.code]),
        "n": len(group.rows),
        **_columns(auc, "auc", "ci"),
    }


def proxied_rows(attribute: str, comparison: ProxiedComparison) -> list[Row]:
    rows = []
    for proxied in comparison.groups:
        by_estimator = {
            "weighted": proxied.weighted,
            "linear": proxied.linear,
        }
        for estimator, estimate in by_estimator.items():
            row = {
                "attribute": attribute,
                "group": proxied.group,
                "reference_group": comparison.reference,
                "estimator": estimator,
                "n": proxied.n,
                "n_left_out": comparison.n_left_out,
                **_columns(estimate.rate, "rate", "ci"),
                **_columns(estimate.ratio, "impact_ratio", "ratio"),
                "reason": cells.reason(estimate.reason),
            }
            rows.append(row)
    return rows


def blank_disputed(by_table: RowsByTable, disputed: Iterable[Finding], score: str) -> None:
    """Take out the figures of the findings that turn on the ties at the median."""
    for finding in disputed:
        figures = _FIGURES_OF_CHECK.get(finding.check, {})
        for table, columns in figures.items():
            for row in by_table[table]:
                is_its_group = row["attribute"] == finding.attribute and row["group"] == finding.group
                is_of_the_score = row.get("outcome", score) == score
                if is_its_group and is_of_the_score:
                    row |= dict.fromkeys(columns)
                    row["reason"] = cells.reason("median_ties")


def _columns(estimate: Estimate | None, name: str, interval: str) -> Row:
    if estimate is None:
        return {}
    return {
        name: float(estimate.value),
        f"{interval}_low": float(estimate.low),
        f"{interval}_high": float(estimate.high),
    }


def _against_reference(contrast: GroupContrast, group: str) -> Row:
    return {
        "attribute": contrast.attribute,
        "group": group,
        "reference_group": contrast.reference_name,
    }


def _effect_figures(effect: CheckedEffect | None, scale: EffectScale) -> np.ndarray:
    """The regression's estimate, the ends of the interval, and the doubly robust estimate."""
    if effect is None:
        return np.full(4, np.nan)
    return np.array([*effect.interval(scale), effect.doubly_robust_value(scale)])


def _effect_columns(figures: np.ndarray) -> Row:
    names = ("estimate", "ci_low", "ci_high", "flexible")
    return dict(zip(names, figures, strict=True))
