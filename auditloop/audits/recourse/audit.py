"""The recourse audit, from a frame and a model to tables."""

from collections import defaultdict
from typing import Any

import pandas as pd

from auditloop.audits.recourse import rows, tables
from auditloop.audits.recourse.config import LIMITS, RecourseConfig, min_group
from auditloop.audits.recourse.findings import add_burden, add_gaps, add_not_compared, add_sample_note, add_weight_note
from auditloop.audits.recourse.inputs.partitions import decided_partitions
from auditloop.audits.recourse.methods.burden.group_bounds import burden_by_group
from auditloop.audits.recourse.methods.evaluate import evaluate_actions
from auditloop.audits.recourse.methods.facts.comparison import compare_subgroups
from auditloop.audits.recourse.methods.facts.search_space import SearchSpace
from auditloop.audits.recourse.methods.facts.space_generation import generate_space
from auditloop.audits.recourse.methods.reasons.explain import Explainer
from auditloop.audits.recourse.reason_rows import ReasonTables
from auditloop.audits.registry import require_known_limits
from auditloop.core.errors import InputError, suggest
from auditloop.core.findings import Findings, Limits
from auditloop.core.result import AuditResult, Table
from auditloop.core.roles import Roles
from auditloop.data.engine.partitions import Rows
from auditloop.data.given_tables import GivenTable, as_pandas
from auditloop.data.quality.interpretation import interpret
from auditloop.models.decider import Decider, decider
from auditloop.models.fitting.threads import one_thread_each


@one_thread_each()
def audit_recourse(
    frame: GivenTable | Rows,
    config: RecourseConfig | None = None,
    *,
    roles: Roles,
    model: Any,
    limits: Limits | None = None,
    seed: int = 0,
    baseline: GivenTable | None = None,
    reasons: bool = True,
) -> AuditResult:
    """Find the subgroups in which one protected group has less recourse than another, and compare burdens.

    Args:
        frame: One row a person, with the model's features. A pandas, Polars or Arrow table.
        config: The keys of `[recourse]`.
        roles: The protected columns, and the model's favourable answer.
        model: An object with `predict(frame)`, or a `Model`.
        limits: By check, such as `{"recourse.gap": Limit(max=0.1)}`.
        seed: The same seed gives the same tables.
        baseline: Rows to fit the bins and typical values to, so that periods can be compared.
        reasons: Whether to give each refusal its principal reasons.

    Returns:
        The findings and the `recourse_` tables.

    Example:
        >>> result = audit_recourse(loans, roles=Roles(protected=["sex"], favourable=1), model=classifier)
        >>> result["recourse_groups"]["group"].tolist()
        ['female', 'male']
    """
    require_known_limits(limits)
    frame = as_pandas(frame, "frame")
    baseline = as_pandas(baseline, "baseline")
    config = config or RecourseConfig()
    data = Rows.of(frame)
    model = decider(model, frame if isinstance(frame, pd.DataFrame) else data.head, roles)
    interpreted = interpret(data, roles, model.features)
    roles = interpreted.roles
    attributes = _attributes(config, roles)
    partitions = decided_partitions(data, attributes, config, roles, model, seed, baseline)
    spaces = _search_spaces(partitions, attributes, config, roles)
    explainer = Explainer.of(partitions, model, config, roles, seed) if reasons else None
    explained = ReasonTables(model.features)
    evaluation = evaluate_actions(
        partitions, list(spaces.values()), config, roles, model, seed, explainer, explained.add
    )
    evaluated = evaluation.rows
    min_affected = min_group(config)

    findings = Findings("recourse", LIMITS, limits, n_rows=len(data))
    pieces: dict[Table, list[Any]] = defaultdict(list)
    for attribute in evaluated.groups:
        comparison = None
        if attribute in spaces:
            # Each attribute's bitmaps are let go as soon as they have been used.
            comparison = compare_subgroups(spaces[attribute], evaluation.spaces.pop(attribute), config)
            built = rows.comparison_tables(comparison, evaluation, config.max_rows)
            add_gaps(findings, comparison, built[tables.STORIES], config.top)
            for table, piece in built.items():
                pieces[table].append(piece)
        else:
            other_features = set(model.features).difference(roles.parts(attribute))
            add_not_compared(findings, attribute, evaluated.unaffected, bool(other_features), min_affected)
        pieces[tables.GROUPS].append(rows.group_rows(attribute, evaluated, comparison, min_affected))

    for attribute in evaluated.groups:
        burdens = burden_by_group(
            groups=evaluated.affected_groups(attribute),
            weight=evaluated.weight,
            costs=evaluated.costs,
            is_checked=evaluated.is_checked[attribute],
        )
        add_burden(findings, attribute, burdens, min_affected)
        pieces[tables.BURDEN].append(rows.burden_rows(attribute, burdens))

    first = partitions.first()
    if len(partitions.parts) > 1:
        add_sample_note(findings, n_rows=len(data), n_sampled=len(first.frame))
    if roles.weight:
        add_weight_note(findings, roles.weight)
    pieces[tables.FEATURES].append(rows.feature_rows(first.features))
    pieces[tables.PEOPLE].extend(map(rows.people_columns, evaluation.individuals))
    if explainer is not None:
        pieces[tables.REASONS] = explained.reasons
        pieces[tables.REFUSALS].append(explained.counts(explainer.reference))
        pieces[tables.PROTECTED_REASONS].append(explained.protected_counts())
    stacked = {table: table.stack(pieces[table]) for table in tables.TABLES}
    return AuditResult.of([*findings, *interpreted.findings], stacked)


def check_recourse(frame: pd.DataFrame | Rows, config: RecourseConfig, *, roles: Roles, model: Decider | None) -> str:
    """Raise what can be known to go wrong, and describe the work."""
    attributes = _attributes(config, roles)
    data = Rows.of(frame)
    if model is None:
        for name in (*config.fixed, *config.features):
            if name not in data.head:
                hint = suggest(name, data.head)
                raise InputError(f"[recourse] names {name!r}, which is no feature. {hint}")
        return "on the replay's last model; the work is estimated once that is trained"
    partitions = decided_partitions(data, attributes, config, roles, model, seed=0, baseline=None)
    spaces = _search_spaces(partitions, attributes, config, roles)
    n_subgroups = 0
    n_pairs = 0
    n_counterfactuals = 0
    for space in spaces.values():
        n_subgroups += space.actions.n_subgroups
        n_pairs += space.actions.n_pairs
        n_counterfactuals += space.n_counterfactuals
    return (
        f"{n_subgroups:,} subgroups, {n_pairs:,} subgroup-action pairs, "
        f"at most {n_counterfactuals:,} rows for the model to score"
    )


def _attributes(config: RecourseConfig, roles: Roles) -> list[str]:
    return roles.attributes("recourse", config.attributes or roles.protected)


def _search_spaces(
    partitions: Rows,
    attributes: list[str],
    config: RecourseConfig,
    roles: Roles,
) -> dict[str, SearchSpace]:
    """Of the attributes that have groups to compare."""
    spaces = {}
    for attribute in attributes:
        space = generate_space(attribute, partitions, roles.parts(attribute), config)
        if space is not None:
            spaces[attribute] = space
    return spaces
