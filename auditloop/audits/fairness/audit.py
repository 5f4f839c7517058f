"""The fairness audit, from decisions or scores to tables."""

from typing import Any

import numpy as np
import pandas as pd

from auditloop.audits.fairness import tables
from auditloop.audits.fairness.config import LIMITS, FairnessConfig
from auditloop.audits.fairness.rates import MAX_UNLABELLED, Row, error_rows, group_rows
from auditloop.audits.registry import require_known_limits
from auditloop.core import values
from auditloop.core.errors import InputError, require_columns, suggest
from auditloop.core.findings import About, Findings, Limits
from auditloop.core.result import AuditResult
from auditloop.core.roles import JOIN, Roles, labels_follow_decisions
from auditloop.models.decider import decider


def audit_fairness(
    frame: pd.DataFrame,
    config: FairnessConfig | None = None,
    *,
    roles: Roles,
    model: Any = None,
    limits: Limits | None = None,
    selective_labels: bool = False,
) -> AuditResult:
    """Compare how often each group gets the favourable decision.

    Args:
        frame: One row a decision.
        config: The keys of `[fairness]`.
        roles: The protected columns, and the decision or score.
        model: An object with `predict(frame)`, or a `Model`. It is audited where there is no logged decision.
        limits: By check, such as `{"fairness.impact_ratio": Limit(min=0.9)}`.
        selective_labels: Whether refused rows lack a true label, which leaves the error rates null.

    Returns:
        The findings and the `fairness_` tables.

    Example:
        >>> result = audit_fairness(loans, roles=Roles(protected=["sex"], decision="approved", favourable=1))
        >>> result["findings"][["group", "status"]].values.tolist()
        [['female', 'warn']]
    """
    require_known_limits(limits)
    config = config or FairnessConfig()
    attributes = _attributes(config, roles)
    basis = config.basis_for(roles, model is not None)
    favoured, meaning = _favoured(frame, basis, roles, model)
    weight = values.numbers(frame[roles.weight]) if roles.weight else np.ones(len(frame))
    if not (weight >= 0).all():
        raise InputError(f"data.weight: {roles.weight!r} must be a number of at least 0 in every row.")
    label = roles.is_favourable(frame, "label") if roles.label and basis != "score" else None
    if label is not None:
        refused = label[favoured == 0]
        selective_labels |= np.isnan(refused).sum() > MAX_UNLABELLED * len(refused)
        selective_labels |= basis == "decision" and labels_follow_decisions(label, favoured)

    findings = Findings("fairness", LIMITS, limits)
    rates, errors = [], []
    for attribute in attributes:
        groups = roles.groups(frame, attribute)
        rows = group_rows(attribute, groups, favoured, weight, config)
        _report(
            findings,
            attribute,
            rows,
            "scores better than the median" if basis == "score" else "gets the favourable decision",
        )
        rates += [row | {"basis": basis, "favourable": meaning} for row in rows]
        if label is not None:
            errors += error_rows(attribute, groups, favoured, label, weight, selective_labels)
    return AuditResult.of(findings, {tables.GROUPS: rates, tables.ERRORS: errors})


def check_fairness(frame: pd.DataFrame, config: FairnessConfig, *, roles: Roles, has_model: bool) -> str:
    """Raise what can be known to go wrong, and describe the work."""
    basis = config.basis_for(roles, has_model)
    favoured = np.zeros(len(frame)) if basis == "model" and has_model else _favoured(frame, basis, roles, None)[0]
    attributes = _attributes(config, roles)
    rows = [group_rows(each, roles.groups(frame, each), favoured, np.ones(len(frame)), config) for each in attributes]
    return f"{sum(map(len, rows))} groups of {', '.join(attributes)}, by {basis}"


def _attributes(config: FairnessConfig, roles: Roles) -> list[str]:
    default = list(dict.fromkeys([*roles.protected, JOIN.join(roles.protected)]))
    attributes = roles.attributes("fairness", config.attributes or default)
    for name in config.reference:
        if name not in attributes:
            raise InputError(f"fairness.reference names {name!r}, which is not audited. {suggest(name, attributes)}")
    return attributes


def _favoured(frame: pd.DataFrame, basis: str, roles: Roles, model: Any) -> tuple[np.ndarray, str]:
    """1.0, 0.0 or NaN for each row, and what 1.0 stands for."""
    if basis == "decision":
        return roles.is_favourable(frame, "decision"), f"{roles.decision} = {values.show(roles.wanted('decision'))}"
    if basis == "model" and model is not None:
        model = decider(model, frame, roles)
        return model.decide(frame).astype(float), f"the model answers {values.show(model.wanted)}"
    if basis == "model" or roles.score is None:
        raise InputError("[fairness] has nothing to audit: set data.decision or data.score, or add a [model].")
    name, high = roles.score.column, roles.score.favourable == "high"
    require_columns(frame, [name], "data.score")
    if not values.is_numeric(frame[name]) or frame[name].isna().all():
        raise InputError(f"data.score: {name!r} must hold numbers.")
    scores = values.numbers(frame[name])
    median = float(np.nanmedian(scores))
    favoured = np.where(np.isnan(scores), np.nan, scores > median if high else scores < median)
    return favoured, f"{name} {'above' if high else 'below'} the median of {median:g}"


def _report(findings: Findings, attribute: str, rows: list[Row], outcome: str) -> None:
    known = [row for row in rows if row["group"] is not None]
    reference = next((row for row in known if row["group"] == row.get("reference_group")), None)
    if reference is None:
        why = max(known, key=lambda row: row["n"])["reason"] if known else "every row's group is unknown"
        message = f"No impact ratio can be given for {attribute}: {why}."
        findings.add("impact_ratio", About.column(attribute), message, None)
        return
    for row in sorted((row for row in known if "impact_ratio" in row), key=lambda row: row["impact_ratio"]):
        if row is not reference:
            message = (
                f"By {attribute}, the group {values.quoted(row['group'])} {outcome} {row['rate']:.1%} of the time, "
                f"against {reference['rate']:.1%} for {values.quoted(reference['group'])}: "
                f"an impact ratio of {row['impact_ratio']:.2f}."
            )
            figures = row["impact_ratio"], row["ratio_low"], row["ratio_high"]
            counts = {"n": min(row["n"], reference["n"]), "affected": row["n"] - row["n_favourable"]}
            findings.judge("impact_ratio", About.one_group(attribute, row["group"]), message, *figures, **counts)
    if left_out := sum("impact_ratio" not in row for row in known):
        verb = "is" if left_out == 1 else "are"
        message = f"{left_out} of {len(known)} {attribute} groups {verb} too small for an impact ratio."
        findings.add("small_groups", About.column(attribute), message, None, value=left_out)
