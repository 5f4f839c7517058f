"""The fairness audit, from decisions or scores to tables."""

from typing import Any

import numpy as np
import pandas as pd

from auditloop.audits.fairness import explaining, gaps, proxied, tables
from auditloop.audits.fairness.adjusted import Outcome
from auditloop.audits.fairness.calibration import Scores
from auditloop.audits.fairness.config import LIMITS, FairnessConfig
from auditloop.audits.fairness.explaining import Asked, Tables
from auditloop.audits.fairness.findings import report
from auditloop.audits.fairness.rates import MAX_UNLABELLED, Contrast, Row, compare, error_rows
from auditloop.audits.fairness.scores import Favoured, by_score
from auditloop.audits.registry import require_known_limits
from auditloop.core import values
from auditloop.core.errors import InputError, ModelFailedError, require_columns, suggest
from auditloop.core.findings import About, Doubts, Findings, Limits
from auditloop.core.result import AuditResult, Table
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
    seed: int = 0,
    model_rows: pd.DataFrame | None = None,
) -> AuditResult:
    """Compare how often each group gets the favourable decision, and look for why.

    Args:
        frame: One row a decision.
        config: The keys of `[fairness]`.
        roles: The protected columns, and the decision or score.
        model: An object with `predict(frame)`, or a `Model`. It is audited where there is no logged decision,
            and its drivers are found in either case.
        limits: By check, such as `{"fairness.impact_ratio": Limit(min=0.9)}`.
        selective_labels: Whether refused rows lack a true label, which leaves the error rates null.
        seed: The same seed gives the same tables.
        model_rows: The rows on which the model is explained, if not those of `frame`.

    Returns:
        The findings and the `fairness_` tables.

    Example:
        >>> result = audit_fairness(loans, roles=Roles(protected=["sex"], decision="approved", favourable=1))
        >>> result["findings"][["check", "group", "status"]].values.tolist()[0]
        ['impact_ratio', 'female', 'warn']
    """
    require_known_limits(limits)
    config = config or FairnessConfig()
    attributes = _attributes(frame, config, roles)
    model_rows = frame if model_rows is None else model_rows
    basis = config.basis_for(roles, model is not None)
    sampling, doubts = roles.sampling(frame), roles.doubts(frame)
    outcome = _favoured(frame, basis, config, roles, model, sampling.weight, doubts)
    findings = Findings("fairness", LIMITS, limits, [*gaps.ERRORS, "calibration"], n_rows=len(frame))
    out: dict[Table, list[Row]] = {table: [] for table in tables.TABLES}

    favoured = np.ones(len(frame)) if outcome is None else outcome.rows
    label = roles.is_favourable(frame, "label") if roles.label and basis != "score" else None
    lacks_labels = label is not None and (selective_labels or _lacks_labels(label, favoured, basis))
    # Where many are refused, the ratio of refusals only says less clearly what the impact ratio does.
    refusals_matter = (favoured == 1).sum() > 2 * (favoured == 0).sum() or "fairness.refusal_ratio" in (limits or {})
    contrasts = []
    for attribute in attributes:
        groups, is_one_column = roles.named_groups(frame, attribute), len(roles.parts(attribute)) == 1
        comparison = compare(attribute, groups, favoured, sampling, config, roles.parts(attribute))
        if is_one_column and (contrast := Contrast.of(attribute, groups, comparison)):
            contrasts.append(contrast)
        if outcome is None:
            continue
        report(findings, attribute, comparison, outcome.verb)
        errors = [] if label is None else error_rows(attribute, groups.rows, favoured, label, sampling, lacks_labels)
        out[tables.GROUPS] += [row | {"basis": basis, "favourable": outcome.meaning} for row in comparison.rows]
        out[tables.ERRORS] += errors
        if is_one_column and refusals_matter:
            gaps.report_refusals(findings, attribute, comparison)
        if is_one_column:
            gaps.report_errors(findings, attribute, comparison, errors)
    for attribute, columns in roles.proxies.items() if outcome else ():
        chances, named = proxied.chances_of(frame, attribute, columns), config.reference.get(attribute)
        out[tables.PROXIED] += proxied.proxied_rows(findings, attribute, chances, favoured, sampling, named)

    asked = Asked(config, roles, contrasts, findings, seed)
    if contrasts and (config.controls or config.amounts):
        column = {"decision": roles.decision, "score": roles.score and roles.score.column}.get(basis) or "model"
        out |= explaining.after_controls(asked, frame, Outcome(str(column), favoured) if outcome else None)
    if contrasts and (scores := _logged_scores(frame, roles)):
        out |= explaining.of_score(asked, frame, scores, not selective_labels)
    if contrasts and model is not None:
        out |= _of_model(asked, model_rows, model, basis, not selective_labels)
    return AuditResult.of([*findings, *doubts], out)


def _lacks_labels(label: np.ndarray, favoured: np.ndarray, basis: str) -> bool:
    """Whether the refused have no true labels."""
    refused = label[favoured == 0]
    is_missing = np.isnan(refused).sum() > MAX_UNLABELLED * len(refused)
    return bool(is_missing or (basis == "decision" and labels_follow_decisions(label, favoured)))


def _logged_scores(frame: pd.DataFrame, roles: Roles) -> Scores | None:
    if roles.score is None or roles.score.column not in frame:
        return None
    column = frame[roles.score.column]
    is_usable = values.is_numeric(column) and column.notna().any()
    return Scores(values.numbers(column), roles.score.favourable == "high") if is_usable else None


def _of_model(asked: Asked, rows: pd.DataFrame, model: Any, basis: str, refused_labels_are_true: bool) -> Tables:
    """A model that is not what is audited may fail without taking the rest with it."""
    try:
        bound = decider(model, rows, asked.roles)
        out = explaining.of_model(asked, rows, bound)
        score = None if asked.roles.score else bound.score(rows)
    except (InputError, ModelFailedError) as error:
        if basis == "model":
            raise
        asked.findings.add("drivers", About("the model"), f"What carries the gaps could not be found. {error}", None)
        return {}
    if score is None:
        return out
    return out | explaining.of_score(asked, rows, Scores(score, bound.high_is_favourable), refused_labels_are_true)


def check_fairness(frame: pd.DataFrame, config: FairnessConfig, *, roles: Roles, has_model: bool) -> str:
    """Raise what can be known to go wrong, and describe the work."""
    basis, sampling = config.basis_for(roles, has_model), roles.sampling(frame)
    attributes = _attributes(frame, config, roles)
    favoured, meaning = np.zeros(len(frame)), "the model"
    if basis != "model" or not has_model:
        outcome = _favoured(frame, basis, config, roles, None, sampling.weight, Doubts())
        if outcome is None:
            return f"the amounts {', '.join(config.amounts)}, by {', '.join(attributes)}"
        favoured, meaning = outcome.rows, outcome.meaning
    for attribute, columns in roles.proxies.items():
        proxied.reference_of(attribute, proxied.chances_of(frame, attribute, columns), config.reference.get(attribute))
    n_groups = 0
    for attribute in attributes:
        groups = roles.named_groups(frame, attribute)
        n_groups += len(compare(attribute, groups, favoured, sampling, config, roles.parts(attribute)).rows)
    n_groups += sum(map(len, roles.proxies.values()))
    return f"{n_groups} groups of {', '.join([*attributes, *roles.proxies])}, by {basis}" + (
        f" ({meaning})" if basis == "score" else ""
    )


def _require_controls_and_amounts(frame: pd.DataFrame, config: FairnessConfig, roles: Roles) -> None:
    require_columns(frame, config.controls, "fairness.controls")
    require_columns(frame, config.amounts, "fairness.amounts")
    for name in config.controls:
        if name in (*roles.protected, roles.decision, roles.id, roles.person):
            raise InputError(f"fairness.controls names {name!r}, which is protected, the decision or an id.")
    for name in config.amounts:
        if not values.is_numeric(frame[name]) and frame[name].notna().any():
            raise InputError(f"fairness.amounts: {name!r} must hold numbers.")


def _attributes(frame: pd.DataFrame, config: FairnessConfig, roles: Roles) -> list[str]:
    """Those that are audited, once all that the config names is known to be there."""
    _require_controls_and_amounts(frame, config, roles)
    attributes = []
    if roles.protected or not roles.proxies or config.controls or config.amounts:
        default = list(dict.fromkeys([*roles.protected, JOIN.join(roles.protected)]))
        attributes = roles.attributes("fairness", config.attributes or default)
    known = list(
        dict.fromkeys([*roles.proxies, *attributes, *(part for each in attributes for part in roles.parts(each))])
    )
    for name in config.reference:
        if name not in known:
            raise InputError(f"fairness.reference names {name!r}, which is not audited. {suggest(name, known)}")
    return attributes


def _favoured(
    frame: pd.DataFrame,
    basis: str,
    config: FairnessConfig,
    roles: Roles,
    model: Any,
    weight: np.ndarray,
    doubts: Doubts,
) -> Favoured | None:
    """None where there are only amounts to audit."""
    if basis == "decision":
        wanted = " or ".join(map(values.show, roles.wanted_values("decision")))
        return Favoured(roles.is_favourable(frame, "decision"), f"{roles.decision} = {wanted}")
    if basis == "model" and model is not None:
        model = decider(model, frame, roles)
        return Favoured(model.decide(frame).astype(float), f"the model answers {values.show(model.wanted)}")
    if config.amounts and config.basis is None and roles.score is None:
        return None
    if basis == "model" or roles.score is None:
        raise InputError("[fairness] has nothing to audit: set data.decision or data.score, or add a [model].")
    return by_score(frame, roles.score, weight, doubts)
