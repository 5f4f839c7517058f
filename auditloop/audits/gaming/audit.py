"""The gaming audit, from a frame to tables."""

import pandas as pd

from auditloop.audits.gaming.config import LIMITS, GamingConfig
from auditloop.audits.gaming.findings import add_findings, untraceable_findings
from auditloop.audits.gaming.inputs.lists import CodeLists
from auditloop.audits.gaming.inputs.table import EncodedTable
from auditloop.audits.gaming.inputs.validation import validate
from auditloop.audits.gaming.methods.analysis import analyse
from auditloop.audits.gaming.methods.baseline import BaselinePopulations
from auditloop.audits.gaming.rows import gaming_tables
from auditloop.audits.registry import require_known_limits
from auditloop.core.findings import Findings, Limits
from auditloop.core.result import AuditResult
from auditloop.core.roles import Roles
from auditloop.data.engine.origins import Origins
from auditloop.data.engine.partitions import Rows
from auditloop.data.given_tables import GivenTable, as_pandas
from auditloop.data.quality.interpretation import interpret
from auditloop.models.fitting.threads import one_thread_each


@one_thread_each()
def audit_gaming(
    frame: GivenTable | Rows,
    config: GamingConfig,
    *,
    roles: Roles | None = None,
    limits: Limits | None = None,
    seed: int = 0,
    baseline: GivenTable | None = None,
    attributes: GivenTable | None = None,
    verdicts: GivenTable | None = None,
    levels: GivenTable | None = None,
    prices: GivenTable | None = None,
    code_groups: GivenTable | None = None,
    currency: str | None = None,
    origins: Origins | None = None,
) -> AuditResult:
    """Find the agents that report more than their peers would: since when, in which cases, and for how much.

    Args:
        frame: One row a case, or with `codes`, a claim line or a claim. A pandas, Polars or Arrow table.
        config: The keys of `[gaming]`.
        roles: The person and weight; the time, for onsets and ranks by period; and the id, for the review sample.
        limits: By check, such as `{"gaming.excess": Limit(max=0.05)}`.
        seed: The same seed gives the same tables.
        baseline: Rows that stand for the common population, so that periods can be compared.
        attributes: One row an agent, whose other columns are correlated with the ranking.
        verdicts: Rows of `gaming_review`, with `overpaid` filled in.
        levels: The rows of the file that `gaming.levels` names, if it names one.
        prices: Those of `gaming.prices`.
        code_groups: Those of `gaming.code_groups`.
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
    if origins and origins.are_counts:  # nobody could pull such a case
        config = config.model_copy(update={"cases": 0})
    frame = as_pandas(frame, "frame")
    baseline = as_pandas(baseline, "baseline")
    attributes = as_pandas(attributes, "attributes")
    verdicts = as_pandas(verdicts, "verdicts")
    lists = CodeLists.of(
        config, as_pandas(levels, "levels"), as_pandas(prices, "prices"), as_pandas(code_groups, "code_groups")
    )
    interpreted = interpret(frame, roles or Roles(), config.columns + config.covariates)
    rows = Rows.of(frame)
    inputs = validate(rows, config, interpreted.roles, lists, attributes, verdicts, origins)
    table = EncodedTable.of(rows, inputs.encoder, seed)
    findings = Findings("gaming", LIMITS, limits, n_rows=len(rows))
    analysis = analyse(
        table,
        inputs,
        baseline=BaselinePopulations.fit(baseline, table, seed),
        limit=findings.limits["excess"].bound,
        seed=seed,
    )
    add_findings(findings, analysis, stated_peers=config.peers, currency=currency)
    findings += untraceable_findings(analysis, origins)
    findings += interpreted.findings
    return AuditResult.of(findings, gaming_tables(analysis, origins))


def check_gaming(
    rows: Rows,
    config: GamingConfig,
    *,
    roles: Roles,
    lists: CodeLists,
    attributes: pd.DataFrame | None,
    verdicts: pd.DataFrame | None,
    origins: Origins | None,
) -> str:
    """Raise what can be known to go wrong, and describe the work."""
    encoder = validate(rows, config, roles, lists, attributes, verdicts, origins).encoder
    described = f"{encoder.n_agents:,} agents"
    if encoder.peers:
        n_groups = len(encoder.peer_group.categories)
        described += f" in {n_groups:,} peer groups"
    if encoder.codes:
        described += f", {len(encoder.codes.names):,} codes"
    if encoder.codes and config.has_several_code_columns:
        described += f" in {len(encoder.codes.columns):,} columns"
    if encoder.families:
        described += f", of which {encoder.families.is_member.sum():,} are levels of a family"
    estimators = ", ".join(config.estimators)
    return f"{described}, by {estimators}"
