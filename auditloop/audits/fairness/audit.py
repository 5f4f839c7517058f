"""The fairness audit, from decisions or scores to tables."""

from typing import Any

import numpy as np
import pandas as pd

from auditloop.audits.fairness import gaps, tables
from auditloop.audits.fairness.config import LIMITS, FairnessConfig
from auditloop.audits.fairness.findings import report
from auditloop.audits.fairness.rates import MAX_UNLABELLED, compare, error_rows
from auditloop.audits.fairness.scores import Favoured, by_score
from auditloop.audits.registry import require_known_limits
from auditloop.core import values
from auditloop.core.errors import InputError, suggest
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
        >>> result["findings"][["check", "group", "status"]].values.tolist()[0]
        ['impact_ratio', 'female', 'warn']
    """
    require_known_limits(limits)
    config = config or FairnessConfig()
    attributes = _attributes(config, roles)
    basis = config.basis_for(roles, model is not None)
    sampling, doubts = roles.sampling(frame), roles.doubts(frame)
    outcome = _favoured(frame, basis, roles, model, sampling.weight, doubts)
    favoured = outcome.rows
    label = roles.is_favourable(frame, "label") if roles.label and basis != "score" else None
    if label is not None:
        refused = label[favoured == 0]
        selective_labels |= np.isnan(refused).sum() > MAX_UNLABELLED * len(refused)
        selective_labels |= basis == "decision" and labels_follow_decisions(label, favoured)

    findings = Findings("fairness", LIMITS, limits, gaps.ERRORS, n_rows=len(frame))
    # Where many are refused, the ratio of refusals only says less clearly what the impact ratio does.
    refusals_matter = (favoured == 1).sum() > 2 * (favoured == 0).sum() or "fairness.refusal_ratio" in (limits or {})
    rates, errors = [], []
    for attribute in attributes:
        groups = roles.named_groups(frame, attribute)
        comparison = compare(attribute, groups, favoured, sampling, config, roles.parts(attribute))
        report(findings, attribute, comparison, outcome.verb)
        rates += [row | {"basis": basis, "favourable": outcome.meaning} for row in comparison.rows]
        own_errors = []
        if label is not None:
            own_errors = error_rows(attribute, groups.rows, favoured, label, sampling, selective_labels)
        errors += own_errors
        if len(roles.parts(attribute)) == 1:
            references = comparison.eligible, comparison.is_fixed
            if refusals_matter:
                gaps.report_refusals(findings, attribute, comparison.rows, *references)
            gaps.report_errors(findings, attribute, own_errors, gaps.comparable(comparison.rows), *references)
    return AuditResult.of([*findings, *doubts], {tables.GROUPS: rates, tables.ERRORS: errors})


def check_fairness(frame: pd.DataFrame, config: FairnessConfig, *, roles: Roles, has_model: bool) -> str:
    """Raise what can be known to go wrong, and describe the work."""
    basis, sampling = config.basis_for(roles, has_model), roles.sampling(frame)
    attributes = _attributes(config, roles)
    favoured, meaning = np.zeros(len(frame)), "the model"
    if basis != "model" or not has_model:
        outcome = _favoured(frame, basis, roles, None, sampling.weight, Doubts())
        favoured, meaning = outcome.rows, outcome.meaning
    n_groups = 0
    for attribute in attributes:
        groups = roles.named_groups(frame, attribute)
        n_groups += len(compare(attribute, groups, favoured, sampling, config, roles.parts(attribute)).rows)
    return f"{n_groups} groups of {', '.join(attributes)}, by {basis}" + (f" ({meaning})" if basis == "score" else "")


def _attributes(config: FairnessConfig, roles: Roles) -> list[str]:
    default = list(dict.fromkeys([*roles.protected, JOIN.join(roles.protected)]))
    attributes = roles.attributes("fairness", config.attributes or default)
    known = list(dict.fromkeys([*attributes, *(part for each in attributes for part in roles.parts(each))]))
    for name in config.reference:
        if name not in known:
            raise InputError(f"fairness.reference names {name!r}, which is not audited. {suggest(name, known)}")
    return attributes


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
