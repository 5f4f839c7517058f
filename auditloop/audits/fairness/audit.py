"""The fairness audit, from decisions or scores to tables."""

from typing import Any

import numpy as np
import pandas as pd

from auditloop.audits.fairness import tables
from auditloop.audits.fairness.config import LIMITS, FairnessConfig
from auditloop.audits.fairness.findings import report
from auditloop.audits.fairness.rates import MAX_UNLABELLED, compare, error_rows
from auditloop.audits.fairness.scores import Favoured, by_score
from auditloop.audits.registry import require_known_limits
from auditloop.core import values
from auditloop.core.errors import InputError, require_columns, suggest
from auditloop.core.findings import Doubts, Findings, Limits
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
    weight, doubts = _weights(frame, roles), roles.doubts(frame)
    outcome = _favoured(frame, basis, roles, model, weight, doubts)
    favoured = outcome.rows
    label = roles.is_favourable(frame, "label") if roles.label and basis != "score" else None
    if label is not None:
        refused = label[favoured == 0]
        selective_labels |= np.isnan(refused).sum() > MAX_UNLABELLED * len(refused)
        selective_labels |= basis == "decision" and labels_follow_decisions(label, favoured)

    findings = Findings("fairness", LIMITS, limits)
    rates, errors = [], []
    for attribute in attributes:
        groups = roles.named_groups(frame, attribute)
        comparison = compare(attribute, groups, favoured, weight, config, roles.parts(attribute))
        report(findings, attribute, comparison, outcome.verb)
        rates += [row | {"basis": basis, "favourable": outcome.meaning} for row in comparison.rows]
        if label is not None:
            errors += error_rows(attribute, groups.rows, favoured, label, weight, selective_labels)
    return AuditResult.of([*findings, *doubts], {tables.GROUPS: rates, tables.ERRORS: errors})


def check_fairness(frame: pd.DataFrame, config: FairnessConfig, *, roles: Roles, has_model: bool) -> str:
    """Raise what can be known to go wrong, and describe the work."""
    basis, weight = config.basis_for(roles, has_model), _weights(frame, roles)
    attributes = _attributes(config, roles)
    favoured, meaning = np.zeros(len(frame)), "the model"
    if basis != "model" or not has_model:
        outcome = _favoured(frame, basis, roles, None, weight, Doubts())
        favoured, meaning = outcome.rows, outcome.meaning
    n_groups = 0
    for attribute in attributes:
        groups = roles.named_groups(frame, attribute)
        n_groups += len(compare(attribute, groups, favoured, weight, config, roles.parts(attribute)).rows)
    return f"{n_groups} groups of {', '.join(attributes)}, by {basis}" + (f" ({meaning})" if basis == "score" else "")


def _attributes(config: FairnessConfig, roles: Roles) -> list[str]:
    default = list(dict.fromkeys([*roles.protected, JOIN.join(roles.protected)]))
    attributes = roles.attributes("fairness", config.attributes or default)
    known = list(dict.fromkeys([*attributes, *(part for each in attributes for part in roles.parts(each))]))
    for name in config.reference:
        if name not in known:
            raise InputError(f"fairness.reference names {name!r}, which is not audited. {suggest(name, known)}")
    return attributes


def _weights(frame: pd.DataFrame, roles: Roles) -> np.ndarray:
    if not roles.weight:
        return np.ones(len(frame))
    require_columns(frame, [roles.weight], "data.weight")
    if not values.is_numeric(frame[roles.weight]) or not (values.numbers(frame[roles.weight]) >= 0).all():
        raise InputError(f"data.weight: {roles.weight!r} must be a number of at least 0 in every row.")
    return values.numbers(frame[roles.weight])


def _favoured(
    frame: pd.DataFrame, basis: str, roles: Roles, model: Any, weight: np.ndarray, doubts: Doubts
) -> Favoured:
    if basis == "decision":
        wanted = " or ".join(map(values.show, roles.wanted_values("decision")))
        return Favoured(roles.is_favourable(frame, "decision"), f"{roles.decision} = {wanted}")
    if basis == "model" and model is not None:
        model = decider(model, frame, roles)
        return Favoured(model.decide(frame).astype(float), f"the model answers {values.show(model.wanted)}")
    if basis == "model" or roles.score is None:
        raise InputError("[fairness] has nothing to audit: set data.decision or data.score, or add a [model].")
    return by_score(frame, roles.score, weight, doubts)
