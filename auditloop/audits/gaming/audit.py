"""The gaming audit, from a frame to tables."""

from typing import Any, get_args

import numpy as np
import pandas as pd

from auditloop.audits.gaming import checks, profiles, tables
from auditloop.audits.gaming.cases import Cases, read_cases, read_outcome
from auditloop.audits.gaming.config import LIMITS, Causal, GamingConfig
from auditloop.audits.gaming.doubly_robust import estimate_rates
from auditloop.audits.gaming.estimators import ESTIMATORS, require_feasible
from auditloop.audits.gaming.findings import report
from auditloop.audits.gaming.ranking import flag, ranks
from auditloop.audits.gaming.study import Frozen, Study, set_up
from auditloop.audits.registry import require_known_limits
from auditloop.core import values
from auditloop.core.errors import InputError, require_columns
from auditloop.core.findings import Doubts, Findings, Limits
from auditloop.core.progress import advance
from auditloop.core.result import AuditResult, Table
from auditloop.core.roles import Roles
from auditloop.core.stats import effective_size
from auditloop.models.design import Design
from auditloop.models.threads import one_thread_each


@one_thread_each()
def audit_gaming(
    frame: pd.DataFrame,
    config: GamingConfig,
    *,
    roles: Roles | None = None,
    limits: Limits | None = None,
    seed: int = 0,
    baseline: pd.DataFrame | None = None,
    attributes: pd.DataFrame | None = None,
) -> AuditResult:
    """Rank agents by what each would report on one common population.

    Args:
        frame: One row a case.
        config: The keys of `[gaming]`.
        roles: The person and weight; the time, for ranks by period; and the id, for the review sample.
        limits: By check, such as `{"gaming.excess": Limit(max=0.05)}`.
        seed: The same seed gives the same tables.
        baseline: Rows that stand for the common population, so that periods can be compared.
        attributes: One row an agent, whose other columns are correlated with the ranking.

    Returns:
        The findings and the `gaming_` tables.

    Example:
        >>> result = audit_gaming(loans, GamingConfig(agent="branch", outcome="waived", covariates=["income"]))
        >>> len(result["gaming_agents"])
        6
    """
    require_known_limits(limits)
    roles = roles or Roles()
    config = config.model_copy(update={"patient": config.patient or roles.person or None})
    check_gaming(frame, config, attributes=attributes)
    both = frame[config.covariates] if baseline is None else pd.concat([frame, baseline])[config.covariates]
    design = Design.of(both, config.covariates, "gaming.covariates")
    periods = roles.periods(frame) if roles.time else None
    findings = Findings("gaming", LIMITS, limits, n_rows=len(frame))
    parts: dict[Table, list[Any]] = {table: [] for table in tables.TABLES}
    for done, outcome in enumerate(config.outcomes):
        frozen, own = None, design
        if baseline is not None:
            own = design.take(np.arange(len(frame)))
            frozen = _freeze(baseline, design.take(np.arange(len(frame), len(both))), outcome, config, roles, seed)
        cases, names = read_cases(frame, own, outcome, config, roles)
        out = _rank(cases, names, set_up(cases, config, seed, frozen), outcome, periods, config, findings)
        out[tables.SUMMARY][0]["n_skipped"] = len(frame) - len(cases)
        if attributes is not None and "rank" in out[tables.AGENTS]:
            ranked = out[tables.AGENTS].dropna(subset="rank")
            out[tables.ATTRIBUTES] = checks.correlations(ranked, checks.side_table(attributes, config.agent), seed)
        for case in out.get(tables.REVIEW, ()):
            name = frame[column].iloc[case["row"]] if (column := roles.id or config.patient) else None
            period = None if periods is None else periods[case["row"]]
            case |= {"id": None if pd.isna(name) else values.show(name), "period": period}
        for table, rows in out.items():
            parts[table].append(pd.DataFrame(rows).assign(outcome=outcome))
        advance((done + 1) / len(config.outcomes))
    doubts = Doubts()
    if not config.patient:
        roles.doubt_repeated_people(frame.drop(columns=config.agent), doubts)
    return AuditResult.of([*findings, *doubts], {table: table.stack(each) for table, each in parts.items()})


def check_gaming(frame: pd.DataFrame, config: GamingConfig, *, attributes: pd.DataFrame | None) -> str:
    """Raise what can be known to go wrong, and describe the work."""
    require_columns(frame, [*config.role_columns, *config.covariates], "[gaming]")
    for outcome in config.outcomes:
        read_outcome(frame[outcome], config)
    if attributes is not None:
        checks.side_table(attributes, config.agent)
    n_agents = frame[config.agent].nunique()
    require_feasible(list(config.estimators), len(frame), n_agents)
    return f"{n_agents:,} agents, by {', '.join(config.estimators)}"


def _freeze(
    baseline: pd.DataFrame, design: Design, outcome: str, config: GamingConfig, roles: Roles, seed: int
) -> Frozen:
    study = set_up(read_cases(baseline, design, outcome, config, roles)[0], config, seed)
    if study is None:
        raise InputError(f"The baseline period has no two agents with {config.min_rows} rows. Choose another.")
    return study.freeze()


def _rank(
    cases: Cases,
    names: list[str],
    study: Study | None,
    outcome: str,
    periods: pd.Categorical | None,
    config: GamingConfig,
    findings: Findings,
) -> dict[Table, Any]:
    agents = profiles.observed(cases, names, config)
    summary: dict[str, Any] = {"binary": cases.binary, "n_rows": len(cases), "n_agents": len(names)}
    summary |= {"n_ranked": 0, "n_flagged": 0}
    if study is None:
        few = agents["n"] < config.min_rows
        agents["reason"] = np.where(few, f"fewer than {config.min_rows} rows", "no other agent can be compared with it")
    else:
        diagnostics = ("effective_n", "overlap", "imbalance_before", "imbalance_after")
        agents = agents.assign(reason=study.reasons, **{name: getattr(study, name) for name in diagnostics})
        summary |= {"population": study.population, "population_n": effective_size(study.target)}
    if study is None or not study.ranked.any():
        report(findings, config.agent, outcome, agents, None, cases.binary)
        bare = agents[["agent", "n", "observed_rate", "flagged", "reason"]]
        ranking = pd.concat([bare.assign(estimator=name) for name in config.estimators])
        return {tables.SUMMARY: [summary], tables.AGENTS: agents, tables.RANKING: ranking}

    rates = estimate_rates(study)
    flags = flag(rates, config)
    agents = profiles.with_ranking(agents, study, rates, flags, config)
    report(findings, config.agent, outcome, agents, flags, cases.binary)
    summary |= {"n_ranked": len(rates.agents), "n_flagged": flags.flagged.sum(), "median_rate": flags.median}
    summary |= {"spread": flags.spread, "min_excess": flags.least}
    summary["case_sd"] = np.sqrt(np.median(flags.error**2 * rates.effective_n))
    rankings = {name: _ranking(name, study, agents) for name in config.estimators}
    reference = agents["rank"].to_numpy()[rates.agents]
    return {
        tables.SUMMARY: [summary],
        tables.AGENTS: agents.sort_values("rank", kind="stable"),
        tables.RANKING: pd.concat([each.sort_values("rank", kind="stable") for each in rankings.values()]),
        tables.PAIRS: profiles.pairs(names, rates, cases.binary),
        tables.AGREEMENT: [
            {"estimator": name} | checks.agreement(each["rank"].to_numpy()[rates.agents], reference, config.review)
            for name, each in rankings.items()
            if name != "doubly_robust"
        ],
        tables.SENSITIVITY: checks.sensitivity(study, rates, names, config) if config.sensitivity else [],
        tables.PERIODS: checks.across_periods(study, periods, names, config)
        if periods is not None and config.by_period
        else [],
        tables.REVIEW: profiles.review_sample(cases, rankings[config.estimators[0]], config, study.seed),
    }


def _ranking(estimator: str, study: Study, agents: pd.DataFrame) -> pd.DataFrame:
    table = agents[["agent", "n", "observed_rate", "flagged", "reason"]].assign(estimator=estimator)
    if estimator == "doubly_robust":
        return table.join(agents[["adjusted_rate", "ci_low", "ci_high", "rank"]]).assign(score=agents["shrunk_rate"])
    score = pd.Series(ESTIMATORS[estimator](study))[study.ranked]
    table = table.assign(score=score, rank=pd.Series(ranks(score.to_numpy()), score.index))
    if estimator in get_args(Causal):
        adjusted = score.clip(0, 1 if study.cases.binary else None)
        return table.assign(adjusted_rate=adjusted, reason=table["reason"].fillna("only doubly_robust has intervals"))
    return table.assign(flagged=False, reason=table["reason"].fillna("a baseline adjusts nothing"))
