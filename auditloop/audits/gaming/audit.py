"""The gaming audit, from a frame to tables."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from auditloop.audits.gaming import checks, investigating, money, tables
from auditloop.audits.gaming.cases import read_outcome
from auditloop.audits.gaming.claims import MIN_CODE_LINES, Claims, Comparison
from auditloop.audits.gaming.comparing import Compared, compare, ranking
from auditloop.audits.gaming.config import LIMITS, GamingConfig
from auditloop.audits.gaming.estimators import require_feasible
from auditloop.audits.gaming.findings import Teller
from auditloop.audits.gaming.flags import date_changes, raise_flags
from auditloop.audits.gaming.misreporting import read_downstream
from auditloop.audits.gaming.reversals import read_paid
from auditloop.audits.gaming.review import review_samples
from auditloop.audits.gaming.silence import reaches
from auditloop.audits.gaming.study import Frozen, set_up
from auditloop.audits.gaming.verdicts import overpayments, read_verdicts
from auditloop.audits.registry import require_known_limits
from auditloop.core import values
from auditloop.core.errors import InputError, require_columns
from auditloop.core.findings import About, Doubts, Findings, Limits
from auditloop.core.origins import Origins
from auditloop.core.progress import advance
from auditloop.core.result import AuditResult, Table
from auditloop.core.roles import Roles
from auditloop.core.stats import q_values
from auditloop.models.design import Design
from auditloop.models.threads import one_thread_each

MAX_CORRELATED = 10  # codes
Parts = dict[Table, list[Any]]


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
    verdicts: pd.DataFrame | None = None,
    currency: str | None = None,
    origins: Origins | None = None,
) -> AuditResult:
    """Find the agents that report more than their peers would: since when, in which cases, and for how much.

    Args:
        frame: One row a case, or with `codes`, a claim line.
        config: The keys of `[gaming]`.
        roles: The person and weight; the time, for onsets and ranks by period; and the id, for the review sample.
        limits: By check, such as `{"gaming.excess": Limit(max=0.05)}`.
        seed: The same seed gives the same tables.
        baseline: Rows that stand for the common population, so that periods can be compared.
        attributes: One row an agent, whose other columns are correlated with the ranking.
        verdicts: Rows of `gaming_review`, with `overpaid` filled in.
        currency: What money is in, such as "USD".
        origins: Each row's file and line, which a run passes on. Without them, a case is named by its position.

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
    check_gaming(frame, config, attributes=attributes, verdicts=verdicts)
    claims, frozen = _read(frame, baseline, config, roles, seed)
    comparisons, every = claims.comparisons(roles), []
    for done, comparison in enumerate(comparisons):
        if len(comparison.agents) and comparison.outcomes:
            every.append(compare(comparison, seed, frozen.get(_key(comparison))))
        advance(0.9 * (done + 1) / len(comparisons))
    level = raise_flags(every, config) if every else 1.0
    date_changes(every)

    parts: Parts = {table: [] for table in tables.TABLES}
    downstream = read_downstream(frame, config.downstream) if config.downstream else None
    for compared in every:
        _investigate(compared, downstream, seed, parts)
        _rank_and_sample(compared, roles, origins, seed, parts)
    agents = _joined([each.agents for each in every], tables.AGENTS)
    flags, shares = agents[agents["flagged"].astype(bool)], _joined(parts[tables.MISREPORTING], tables.MISREPORTING)
    shares["q_value"] = q_values(shares["p_value"])
    parts[tables.MISREPORTING], parts[tables.SUSPECTS] = [shares], [money.suspects(flags)]
    parts[tables.ROWS] = [_count_rows(claims, comparisons)]
    if attributes is not None:
        parts[tables.ATTRIBUTES] = _correlations(agents, checks.side_table(attributes, config.agent), config, seed)

    findings = Findings("gaming", LIMITS, limits, n_rows=len(frame))
    teller = Teller(findings, config, currency, {name: each.binary for each in comparisons for name in each.outcomes})
    if verdicts is not None:
        parts[tables.OVERPAYMENT] = [overpayments(read_verdicts(verdicts))]
        teller.overpayments(parts[tables.OVERPAYMENT][0])
    _tell(teller, every, agents, shares, level)
    doubts = _doubts(claims, roles, is_traceable=bool(roles.id) or origins is None or origins.are_known or flags.empty)
    return AuditResult.of([*findings, *doubts], {table: table.stack(each) for table, each in parts.items()})


def check_gaming(
    frame: pd.DataFrame, config: GamingConfig, *, attributes: pd.DataFrame | None, verdicts: pd.DataFrame | None
) -> str:
    """Raise what can be known to go wrong, and describe the work."""
    require_columns(frame, [*config.columns, *config.covariates], "[gaming]")
    is_reversal = read_paid(frame, config) < 0
    for outcome in config.outcomes:
        read_outcome(frame[outcome][~is_reversal], config)
    if config.downstream:
        read_downstream(frame, config.downstream)
    if attributes is not None:
        checks.side_table(attributes, config.agent)
    if verdicts is not None:
        read_verdicts(verdicts)
    n_agents, n_codes = frame[config.agent].nunique(), frame[config.codes].nunique() if config.codes else 1
    require_feasible(list(config.estimators), len(frame), n_agents, n_codes)
    described = f"{n_agents:,} agents" + (f" in {frame[config.peers].nunique():,} peer groups" if config.peers else "")
    return described + f", {n_codes:,} codes" * bool(config.codes) + f", by {', '.join(config.estimators)}"


def _read(
    frame: pd.DataFrame, baseline: pd.DataFrame | None, config: GamingConfig, roles: Roles, seed: int
) -> tuple[Claims, dict[tuple[str, str], Frozen]]:
    """The claims, and the baseline's population for each comparison that it has."""
    if baseline is None:
        return Claims.read(frame, Design.of(frame, config.covariates, "gaming.covariates"), config, roles), {}
    both = pd.concat([frame[config.covariates], baseline[config.covariates]])
    design, frozen = Design.of(both, config.covariates, "gaming.covariates"), {}
    earlier = Claims.read(baseline, design.take(np.arange(len(frame), len(both))), config, roles)
    for comparison in earlier.comparisons(roles):
        if len(comparison.agents) and (study := set_up(comparison.cases(), config, seed)):
            frozen[_key(comparison)] = study.freeze()
    if not frozen:
        raise InputError(f"The baseline period has no two agents with {config.min_rows} rows. Choose another.")
    return Claims.read(frame, design.take(np.arange(len(frame))), config, roles), frozen


def _key(comparison: Comparison) -> tuple[str, str]:
    return values.fold(comparison.peer_group), comparison.claims.config.codes or comparison.outcomes[0]


def _investigate(compared: Compared, downstream: np.ndarray | None, seed: int, parts: Parts) -> None:
    money.count_excess(compared)
    compared.agents["explained"] = False
    if downstream is not None:
        parts[tables.MISREPORTING] += investigating.misreporting(compared, downstream, seed)
    investigating.add_niches(compared, seed)
    parts[tables.TRENDS].append(investigating.trends(compared))
    parts[tables.SUMMARY].append(compared.summaries)
    stored = compared.agents.reindex(columns=list(tables.AGENTS.columns))
    parts[tables.AGENTS].append(_in_order(stored, compared))
    for table, rows in compared.tables.items():
        parts[table].append(rows)


def _rank_and_sample(compared: Compared, roles: Roles, origins: Origins | None, seed: int, parts: Parts) -> None:
    claims = compared.comparison.claims
    rankings: dict[str, pd.DataFrame] = {name: ranking(compared, name) for name in claims.config.estimators}
    parts[tables.RANKING] += [_in_order(each, compared) for each in rankings.values()]
    parts[tables.AGREEMENT].append(checks.agreements(rankings, compared.agents, claims.config.review))
    source_of = partial(_sources, claims.frame[roles.id] if roles.id else None, origins)
    headline = rankings[claims.config.estimators[0]]["rank"]
    parts[tables.REVIEW] += review_samples(compared, headline, source_of, roles.id or claims.config.patient, seed)


def _sources(ids: pd.Series | None, origins: Origins | None, rows: np.ndarray) -> list[str]:
    if ids is not None:
        return [values.show(each) for each in ids.iloc[rows]]
    return origins.of(rows) if origins and origins.are_known else [f"row {row}" for row in rows]


def _in_order(rows: pd.DataFrame, compared: Compared) -> pd.DataFrame:
    """By outcome, and in that by rank."""
    outcome = np.arange(len(rows)) // len(compared.comparison.agents)
    return rows.iloc[np.lexsort([rows["rank"].fillna(np.inf), outcome])]


def _joined(frames: Sequence[pd.DataFrame], table: Table) -> pd.DataFrame:
    return pd.concat([pd.DataFrame(), *frames], ignore_index=True).reindex(columns=list(table.columns))


def _correlations(agents: pd.DataFrame, side: pd.DataFrame, config: GamingConfig, seed: int) -> list[pd.DataFrame]:
    ranked, found = agents.dropna(subset="rank"), []
    reports = (ranked["n"] * ranked["observed_rate"]).groupby(ranked["outcome"], sort=False).sum()
    for outcome in reports.nlargest(MAX_CORRELATED).index if config.codes and len(reports) else reports.index:
        rows = checks.correlations(ranked[ranked["outcome"] == outcome], side, seed)
        found.append(pd.DataFrame(rows).assign(outcome=outcome))
    return found


def _count_rows(claims: Claims, comparisons: Sequence[Comparison]) -> list[dict[str, Any]]:
    payments, config = claims.payments, claims.config
    counts = {
        "reversals, and the lines that they take back": (~payments.is_case & ~payments.is_refund).sum(),
        "reversals that match no line, and only lower the money": payments.is_refund.sum(),
        "with no agent, or a weight of 0": (
            payments.is_case & ((claims.agents.codes < 0) | (claims.weight <= 0))
        ).sum(),
    }
    if config.codes:
        n_lines = sum(len(each.rows) for each in comparisons)
        counts["with no code"] = len(claims.frame) - sum(counts.values()) - n_lines
        rare = f"of codes with fewer than {MIN_CODE_LINES} lines among peers, which count only in the totals"
        counts[rare] = n_lines - sum(each.reports.nnz for each in comparisons)
    return [{"what": what, "n_rows": count} for what, count in counts.items() if count]


def _tell(teller: Teller, every: Sequence[Compared], agents: pd.DataFrame, shares: pd.DataFrame, level: float) -> None:
    config, flags = teller.config, agents[agents["flagged"].astype(bool)]
    teller.flags(flags, int(agents["q_value"].notna().sum()))
    if config.downstream:
        teller.misreporting(flags, shares)
    teller.crowds(flags, agents["agent"].nunique())
    seen = reaches(every, level, teller.findings.limits["excess"].bound)
    for outcome in [config.codes] if config.codes else config.outcomes:
        own = agents if config.codes else agents[agents["outcome"] == outcome]
        if not own["flagged"].any():
            found = [reach for name, each in seen.items() if config.codes or name == outcome for reach in each]
            teller.silence(outcome, found, own["reason"].dropna())
        teller.left_out(outcome, own.drop_duplicates("agent"))


def _doubts(claims: Claims, roles: Roles, is_traceable: bool) -> Doubts:
    config, doubts = claims.config, Doubts()
    if not config.patient:
        roles.doubt_repeated_people(claims.frame.drop(columns=[config.agent, *filter(None, [config.codes])]), doubts)
    if claims.n_mixed:
        message = (
            f"{claims.n_mixed:,} agents have several values of {config.peers!r}, and each was put with its most "
            "frequent. If the column describes the case and not the agent, name it in gaming.covariates instead."
        )
        doubts.about_column("mixed_peers", str(config.peers), message)
    if not is_traceable:
        message = "The cases to review cannot be traced to lines of this source. Name their id column in data.id."
        doubts.add("untraceable", About("the source"), message, None)
    return doubts
