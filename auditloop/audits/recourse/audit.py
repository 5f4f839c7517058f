"""The recourse audit, from a frame and a model to tables."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from joblib import cpu_count

from auditloop.audits.recourse import burden, tables
from auditloop.audits.recourse.cheapest import Cheapest
from auditloop.audits.recourse.config import LIMITS, RecourseConfig
from auditloop.audits.recourse.counting import count
from auditloop.audits.recourse.definitions import score
from auditloop.audits.recourse.engines import BATCH, Engine, choose_engine
from auditloop.audits.recourse.features import Feature, describe_features
from auditloop.audits.recourse.findings import explain_silence, report
from auditloop.audits.recourse.plan import Plan, make_plan, min_group
from auditloop.audits.recourse.stories import Stories, tell
from auditloop.audits.registry import require_known_limits
from auditloop.core.doubting import doubt_repeated_people
from auditloop.core.errors import InputError, suggest
from auditloop.core.findings import About, Doubts, Findings, Limits
from auditloop.core.result import AuditResult, Table
from auditloop.core.roles import Roles
from auditloop.core.stats import generator
from auditloop.models.decider import Decider, decider
from auditloop.models.threads import one_thread_each, side_by_side


@dataclass(frozen=True)
class _Work:
    frame: pd.DataFrame  # with one refused row for each person
    rows: np.ndarray  # their positions among those given
    repeats: dict[str, pd.Categorical]  # by attribute, the groups of the other refused rows
    favoured: np.ndarray
    features: list[Feature]
    groups: dict[str, pd.Categorical]
    plans: dict[str, Plan]


@one_thread_each()
def audit_recourse(
    frame: pd.DataFrame,
    config: RecourseConfig | None = None,
    *,
    roles: Roles,
    model: Any,
    limits: Limits | None = None,
    seed: int = 0,
    baseline: pd.DataFrame | None = None,
) -> AuditResult:
    """Find the subgroups in which one protected group has a harder way past the model's refusal.

    Args:
        frame: One row a person, with the model's features.
        config: The keys of `[recourse]`.
        roles: The protected columns, and the model's favourable answer.
        model: An object with `predict(frame)`, or a `Model`.
        limits: By check, such as `{"recourse.gap": Limit(max=0.1)}`.
        seed: The same seed gives the same tables.
        baseline: Rows to fit the bins and typical values to, so that periods can be compared.

    Returns:
        The findings and the `recourse_` tables.

    Example:
        >>> result = audit_recourse(loans, roles=Roles(protected=["sex"], favourable=1), model=classifier)
        >>> result["recourse_groups"]["group"].tolist()
        ['female', 'male']
    """
    require_known_limits(limits)
    config = config or RecourseConfig()
    model = decider(model, frame, roles)
    work = _lay_out(frame, config, roles, model, seed, baseline)
    doubts = Doubts()
    doubt_repeated_people(frame, roles, doubts)
    findings = Findings("recourse", LIMITS, limits, n_rows=len(frame))
    frame = work.frame
    weight = roles.sampling(frame).weight
    engine = choose_engine(frame, work.favoured, model, work.features, list(work.plans.values()), config.workers, seed)
    cheapest = Cheapest(engine, work.favoured, config.min_support)
    parts: dict[Table, list[Any]] = {table: [] for table in tables.TABLES}
    parts[tables.FEATURES].append(tables.feature_rows(work.features))
    with ThreadPoolExecutor(1) as spare_thread:  # writes out the long tables while the model is being asked
        details = []
        for attribute, groups in work.groups.items():
            plan, counts = work.plans.pop(attribute, None), None
            if plan is None:
                explain_silence(findings, attribute, work.favoured, config)
            else:
                flips = engine.flips(plan)
                cheapest.start_from(plan, flips)
                counts = count(plan, flips)
                scores = score(plan.pairs, counts, config)
                stories = tell(plan, flips, counts, scores, config.false_discovery_rate)
                details.append(spare_thread.submit(tables.detail, plan, counts, scores))
                parts[tables.STORIES].append(tables.STORIES.build(tables.story_columns(plan, scores, stories)))
                parts[tables.SEARCH].append([_search_row(plan, stories, engine, config)])
                report(findings, plan, counts, scores, parts[tables.STORIES][-1], config.top)
            rows = tables.group_rows(
                attribute, groups, work.favoured, plan, counts, min_group(config), work.repeats[attribute]
            )
            parts[tables.GROUPS].append(rows)
        cheapest.search()
    for detail in details:
        for table, built in detail.result().items():
            parts[table].append(built)
    for attribute, groups in work.groups.items():
        rows = burden.burden_rows(attribute, groups, weight, cheapest)
        burden.report(findings, attribute, rows, min_group(config))
        parts[tables.BURDEN].append(rows)
    if config.people:
        parts[tables.PEOPLE].append(
            burden.people_columns(frame, roles, cheapest) | {"row": work.rows[cheapest.refused]}
        )
    if roles.weight:
        message = (
            "The search of subgroups counts each person once, so its gaps describe the rows and not the weighted "
            "population. The cost of recourse, and the share who have any, are weighted."
        )
        findings.add("weights", About(roles.weight), message, None)
    return AuditResult.of([*findings, *doubts], {table: table.stack(each) for table, each in parts.items()})


def check_recourse(frame: pd.DataFrame, config: RecourseConfig, *, roles: Roles, model: Decider | None) -> str:
    """Raise what can be known to go wrong, and describe the work."""
    _attributes(config, roles)
    if model is None:
        for name in (*config.fixed, *config.features):
            if name not in frame:
                raise InputError(f"[recourse] names {name!r}, which is no feature. {suggest(name, frame)}")
        return "on the replay's last model; the work is estimated once that is trained"
    plans = _lay_out(frame, config, roles, model, 0, None).plans.values()
    return (
        f"{sum(len(plan.pairs.subgroups) for plan in plans):,} subgroups, "
        f"{sum(len(plan.pairs.cost) for plan in plans):,} subgroup-action pairs, "
        f"at most {sum(plan.n_counterfactuals for plan in plans):,} rows for the model to score"
    )


def _search_row(plan: Plan, stories: Stories, engine: Engine, config: RecourseConfig) -> dict[str, Any]:
    return {
        "attribute": plan.attribute,
        "n_frequent": plan.n_frequent,
        "n_subgroups": len(plan.pairs.subgroups),
        "n_pairs": len(plan.pairs.cost),
        "n_significant": len(stories.told_by),
        "n_stories": len(np.unique(stories.told_by)),
        "max_rows": config.max_rows,
        "engine": engine.name,
        "engine_reason": engine.reason,
    }


def _attributes(config: RecourseConfig, roles: Roles) -> list[str]:
    return roles.attributes("recourse", config.attributes or roles.protected)


def _decide(frame: pd.DataFrame, model: Decider, workers: int) -> np.ndarray:
    starts = range(0, max(1, len(frame)), BATCH)
    return np.concatenate(side_by_side(lambda start: model.decide(frame.iloc[start : start + BATCH]), starts, workers))


def _lay_out(
    frame: pd.DataFrame, config: RecourseConfig, roles: Roles, model: Decider, seed: int, baseline: pd.DataFrame | None
) -> _Work:
    groups = {attribute: roles.groups(frame, attribute) for attribute in _attributes(config, roles)}
    favoured = _decide(frame, model, config.workers or cpu_count())
    # The tests are exact for independent people. Accepted rows only suggest actions, so they all stay.
    kept = favoured.copy()
    kept[roles.sampling(frame).one_each(np.flatnonzero(~favoured), generator(seed, "people"))] = True
    repeats = {attribute: each[~kept] for attribute, each in groups.items()}
    if not kept.all():
        frame, favoured = frame[kept].reset_index(drop=True), favoured[kept]
        groups = {attribute: each[kept] for attribute, each in groups.items()}
    features = sorted(describe_features(frame, favoured, config, roles, model, baseline), key=lambda each: each.name)
    order = generator(seed, "recourse").permutation(len(frame))
    plans = {}
    for attribute in groups:
        usable = [feature for feature in features if feature.name not in roles.parts(attribute)]
        if plan := make_plan(attribute, groups[attribute], favoured, usable, config, order):
            plans[attribute] = plan
    return _Work(frame, np.flatnonzero(kept), repeats, favoured, features, groups, plans)
