"""The rows of the alternatives tables."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from auditloop.audits.alternatives.config import meets_limit
from auditloop.audits.alternatives.methods.candidates import NARROW, CandidateSpec
from auditloop.audits.alternatives.methods.paired_comparison import GroupRatioChange, PairedComparison
from auditloop.audits.alternatives.methods.price import Price
from auditloop.audits.alternatives.methods.replacement import Replacement
from auditloop.audits.alternatives.methods.search_data import SearchData
from auditloop.audits.alternatives.methods.selection import CHAMPION, ModelSelection
from auditloop.audits.alternatives.model_files import StoredFile
from auditloop.core.findings import About
from auditloop.core.values import show
from auditloop.models.decider import Decider
from auditloop.stats.estimate import Estimate

Row = dict[str, Any]
_TARGETS = {
    "distilled": "on the labels and the champion's scores",
    "labels": "on the labels",
}


def search_row(data: SearchData, selection: ModelSelection, champion: Decider, trade: str) -> Row:
    test_labels = data.label[data.test]
    scale = None
    if data.champion_has_score:
        scale = champion.scorer.scale or "unknown"
    return {
        "attribute": selection.champion.gains[None].worst_pair.attribute,
        "features": ", ".join(data.features),
        "approval_rate": data.approval_rate,
        "n_candidates": len(selection.candidates),
        "n_fit": len(data.train),
        "n_choose": len(data.validation),
        "n_test": len(data.test),
        "n_unlabelled": np.isnan(test_labels).sum(),
        "labels_are_selective": data.labels_are_selective,
        "champion_may_have_seen": data.champion_may_have_seen,
        "attributes": json.dumps(data.attributes, ensure_ascii=False),
        "raised_attribute": selection.scope,
        "leaves_out_groups": data.leaves_out_groups,
        "scored_class": show(champion.classes[-1]),
        "high_is_favourable": champion.high_is_favourable,
        "champion_scale": scale,
        "constraints": data.monotonicity.source,
        "trade": trade,
    }


def frontier_rows(
    data: SearchData,
    selection: ModelSelection,
    files: Mapping[str, StoredFile],
    replacements: Mapping[str, Replacement],
    ratio_limit: float,
) -> list[Row]:
    """The champion's comes first. `files` and `replacements` are of the candidates that are stored."""
    rows = []
    for name, comparison in _all_comparisons(selection).items():
        row = {
            "candidate": name,
            "on_frontier": name in selection.frontier,
            "recommended": name == selection.recommended,
            "meets_limit": meets_limit(comparison.impact_ratio.low, comparison.impact_ratio.high, ratio_limit),
            **_figures(data, comparison),
        }
        if name == CHAMPION:
            row["method"] = CHAMPION
            row |= _with_interval("ratio_change", Estimate(0, 0, 0))
        else:
            candidate = selection.candidates[name]
            row["target"] = candidate.target
            row |= _training_columns(candidate.spec, data.features)
        if name in files:
            row |= _stored_columns(data, name, files[name], replacements[name])
        rows.append(row)
    return rows


def group_rows(data: SearchData, selection: ModelSelection, replacements: Mapping[str, Replacement]) -> list[Row]:
    rows = []
    for name, comparison in _all_comparisons(selection).items():
        for group in comparison.groups:
            row = {
                "candidate": name,
                "attribute": group.attribute,
                "group": _group_name(data, group),
                "n": group.n,
                "rate": group.approval_rate,
                "impact_ratio": group.impact_ratio,
                "worse_off": group.is_worse_off,
                **_with_interval("ratio_change", group.change),
            }
            if name in replacements:
                row |= _price_columns(data, replacements[name].by_group[group.attribute, group.code])
            rows.append(row)
    return rows


def gap_rows(data: SearchData, replacements: Mapping[str, Replacement]) -> list[Row]:
    """Counts are rounded, or a group's few rows with one label would follow from its others."""
    rows = []
    for name, replacement in replacements.items():
        for gap in replacement.gaps:
            groups = data.groups[gap.pair.attribute].categories
            row = {
                "candidate": name,
                "attribute": gap.pair.attribute,
                "group": groups[gap.pair.group],
                "reference_group": groups[gap.pair.reference],
                "measure": gap.measure,
                "n": gap.n - gap.n % 10,
                "reference_n": gap.reference_n - gap.reference_n % 10,
                "champion_gap": gap.champion_gap,
                "gap": gap.gap,
                "is_wider": gap.is_wider,
                **_with_interval("widening", gap.widening),
            }
            rows.append(row)
    return rows


def _stored_columns(data: SearchData, name: str, file: StoredFile, replacement: Replacement) -> Row:
    return {
        "file": f"models/{name}.txt",
        "card": f"models/{name}.html",
        "sha256": hashlib.sha256(file.text.encode()).hexdigest(),
        "threshold": file.threshold,
        "gaps_compared": len(replacement.gaps),
        "gaps_wider": sum(gap.is_wider for gap in replacement.gaps),
        **_price_columns(data, replacement.overall),
    }


def _price_columns(data: SearchData, price: Price) -> Row:
    extra_bad = price.extra_bad
    if data.labels_are_selective:
        extra_bad = Estimate(np.nan, np.nan, np.nan)
    return {
        **_with_interval("gained", price.gained),
        **_with_interval("lost", price.lost),
        **_with_interval("net", price.net),
        **_with_interval("extra_bad", extra_bad),
    }


def _all_comparisons(selection: ModelSelection) -> dict[str, PairedComparison]:
    return {CHAMPION: selection.champion, **selection.comparisons}


def _group_name(data: SearchData, group: GroupRatioChange) -> str:
    return data.groups[group.attribute].categories[group.code]


def _with_interval(name: str, estimate: Estimate) -> Row:
    return {
        name: float(estimate.value),
        f"{name}_low": float(estimate.low),
        f"{name}_high": float(estimate.high),
    }


def _figures(data: SearchData, comparison: PairedComparison) -> Row:
    worse_off = []
    for group in comparison.groups:
        if group.is_worse_off:
            about = About.one_group(group.attribute, _group_name(data, group))
            worse_off.append(about.subject)
    other_ratios = _other_ratios(comparison, data.attributes)
    return {
        "auc": comparison.auc,
        "accuracy": comparison.accuracy,
        "approval_rate": comparison.approval_rate,
        "impact_ratio": comparison.impact_ratio.value,
        "ratio_low": comparison.impact_ratio.low,
        "ratio_high": comparison.impact_ratio.high,
        **_with_interval("auc_change", comparison.auc_change),
        **_with_interval("ratio_change", comparison.ratio_change),
        "other_ratios": json.dumps(other_ratios, ensure_ascii=False),
        "worse_off": ", ".join(worse_off) or None,
    }


def _other_ratios(comparison: PairedComparison, searched: list[str]) -> dict[str, float]:
    """By protected column but one that is searched alone, its groups' lowest impact ratio."""
    lowest: dict[str, float] = {}
    for group in comparison.groups:
        if [group.attribute] != searched and not np.isnan(group.impact_ratio):
            so_far = lowest.get(group.attribute, 1)
            lowest[group.attribute] = min(so_far, round(group.impact_ratio, 4))
    return lowest


def _training_columns(spec: CandidateSpec, features: list[str]) -> Row:
    dropped = [features[column] for column in spec.dropped]
    return {
        "method": spec.method,
        "trained_for": spec.attribute,
        "detail": _detail(spec, dropped),
        "dropped_features": json.dumps(dropped, ensure_ascii=False) if dropped else None,
    }


def _detail(spec: CandidateSpec, dropped: list[str]) -> str:
    """What follows the method's name in a description of the candidate."""
    phrases = []
    if spec.target:
        phrases.append(_TARGETS[spec.target])
    if dropped:
        phrases.append(" and ".join(dropped))
    if spec.method == "reweighed":
        phrases.append("so that the label does not go with the group")
    if spec.penalty:
        phrases.append(f"towards a ratio of {spec.penalty.target_ratio:.2f}")
        phrases.append("near the threshold" if spec.penalty.bandwidth == NARROW else "broadly")
    if spec.hyperparameters:
        phrases.append(f"with another seed and {spec.hyperparameters['num_leaves']} leaves")
    return ", ".join(phrases)
