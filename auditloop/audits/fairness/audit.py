"""The fairness audit, from decisions or scores to findings and tables."""

from dataclasses import dataclass
from typing import Any

from auditloop.audits.fairness import explanations
from auditloop.audits.fairness.config import LIMITS, FairnessConfig
from auditloop.audits.fairness.decision_tables import SHORTLIST
from auditloop.audits.fairness.disparities import audit_rates
from auditloop.audits.fairness.findings import notes
from auditloop.audits.fairness.findings.median_ties import withhold_disputed
from auditloop.audits.fairness.findings.scores import note_unjudged_score_limits
from auditloop.audits.fairness.inputs.attributes import audited_attributes, needed_columns
from auditloop.audits.fairness.inputs.favourable import FavourableRule, favourable_rule
from auditloop.audits.fairness.inputs.model_amount import amount_model, with_model_output
from auditloop.audits.fairness.inputs.request import FairnessRequest
from auditloop.audits.fairness.inputs.scores import ScoreColumn
from auditloop.audits.fairness.inputs.shortlist import read_shortlist
from auditloop.audits.fairness.inputs.training_rows import find_in_sample_fit
from auditloop.audits.fairness.methods.contrast import GroupContrast
from auditloop.audits.fairness.review.summary import summary_rows
from auditloop.audits.fairness.review.tables import SUMMARY
from auditloop.audits.fairness.rows import RowsByTable, blank_disputed, extend
from auditloop.audits.fairness.shortlist import audit_shortlist
from auditloop.audits.fairness.tables import TABLES
from auditloop.audits.registry import require_known_limits
from auditloop.core.findings import Findings, Limits
from auditloop.core.result import AuditResult
from auditloop.core.roles import Roles
from auditloop.core.score_baseline import ScoreBaseline
from auditloop.core.trades import infer_trade
from auditloop.data.engine.partitions import Rows
from auditloop.data.given_tables import GivenTable, as_pandas
from auditloop.data.quality.interpretation import interpret
from auditloop.models.decider import Decider, decider


def audit_fairness(
    frame: GivenTable | Rows,
    config: FairnessConfig | None = None,
    *,
    roles: Roles,
    model: Any = None,
    limits: Limits | None = None,
    selective_labels: bool = False,
    seed: int = 0,
    model_rows: GivenTable | None = None,
    trade: str | None = None,
    baseline: GivenTable | ScoreBaseline | None = None,
) -> AuditResult:
    """Compare how often each group gets the favourable decision, and look for why.

    Args:
        frame: One row a decision. A pandas, Polars or Arrow table.
        config: The keys of `[fairness]`.
        roles: The protected columns, and the decision or score.
        model: An object with `predict(frame)`, or a `Model`. It is audited where there is no logged decision,
            and its drivers are found in either case.
        limits: By check, such as `{"fairness.impact_ratio": Limit(min=0.9)}`.
        selective_labels: Whether refused rows lack a true label, which leaves the error rates null.
        seed: The same seed gives the same tables.
        model_rows: The rows on which the model is explained, if not those of `frame`.
        trade: Whose words the findings use, as in `feedback.trade`. By default it is read from `roles`.
        baseline: Earlier rows, from which the score's drift is measured.

    Returns:
        The findings and the `fairness_` tables.

    Example:
        >>> result = audit_fairness(loans, roles=Roles(protected=["sex"], decision="approved", favourable=1))
        >>> result["findings"][["check", "group", "status"]].values.tolist()[0]
        ['impact_ratio', 'female', 'warn']
    """
    require_known_limits(limits)
    frame = as_pandas(frame, "frame")
    explained = as_pandas(model_rows, "model_rows")
    config = config or FairnessConfig()
    list_columns = config.shortlist.columns if config.shortlist else []
    interpreted = interpret(frame, roles, [*config.controls, *config.amounts, *list_columns])
    rows = Rows.of(interpreted.table)
    roles = interpreted.roles
    doubts = Findings("data", {})
    doubts += interpreted.findings
    if amounts_from := amount_model(rows, config, roles, model):
        model = amounts_from
        rows = with_model_output(rows, model)
    elif config.shortlist and model is not None and not isinstance(model, Decider):
        model = decider(model, rows.whole(), roles)
    attributes = audited_attributes(rows, config, roles)
    basis = config.basis_for(roles, model is not None)
    rule = favourable_rule(rows, basis, config, roles, model, doubts)
    if model is not None and explained is None:
        explained = rows.whole()
    in_sample = find_in_sample_fit(rows, roles, model, explained, basis, seed)
    request = FairnessRequest(
        config=config,
        roles=roles,
        limits=limits or {},
        attributes=attributes,
        basis=basis,
        selective_labels=selective_labels,
        in_sample=in_sample,
        seed=seed,
        trade=trade or infer_trade(roles),
        has_model_amount=amounts_from is not None,
        baseline=_as_baseline(baseline),
    )

    audited = _audit_rule(rows, request, rule)
    findings = audited.findings
    by_table = audited.by_table
    if rule and rule.with_ties and roles.score:
        with_ties = _audit_rule(rows, request, rule.with_ties)
        disputed = withhold_disputed(findings, with_ties.findings, roles.score.column)
        blank_disputed(by_table, disputed, roles.score.column)
    if config.shortlist:
        shortlisted = read_shortlist(rows, config.shortlist, roles, model)
        by_table[SHORTLIST] = audit_shortlist(shortlisted, config.shortlist, request, findings)
    _note_score_codes(findings, rows, request)
    notes.note_training_rows(findings, error_rates=in_sample.decisions, calibration=in_sample.score)
    if audited.contrasts and model is not None and explained is not None:
        extend(by_table, explanations.explain_from_model(explained, request, model, audited.contrasts, findings))
        if not rows.is_in_memory and len(explained) < len(rows):
            notes.note_model_sample(findings, len(explained))
    notes.note_unjudged_limits(findings, request.limits)
    note_unjudged_score_limits(findings, request.limits, request.baseline)
    by_table[SUMMARY] = summary_rows(by_table, findings, config, explanations.decision_column(request))
    return AuditResult.of([*findings, *doubts], by_table)


def _as_baseline(given: GivenTable | ScoreBaseline | None) -> ScoreBaseline:
    if given is None:
        return ScoreBaseline(reason="no_period")
    if isinstance(given, ScoreBaseline):
        return given
    return ScoreBaseline(rows=as_pandas(given, "baseline"))


@dataclass(frozen=True)
class _AuditedRule:
    findings: Findings
    by_table: RowsByTable
    contrasts: list[GroupContrast]


def _audit_rule(rows: Rows, request: FairnessRequest, rule: FavourableRule | None) -> _AuditedRule:
    """All that needs no model, under one reading of who is favoured."""
    roles = request.roles
    findings = Findings("fairness", LIMITS, request.limits, n_rows=len(rows))
    columns = needed_columns(rows, request.config, roles)
    contrasts, rates = audit_rates(rows, request, rule, findings)
    by_table: RowsByTable = {table: [] for table in TABLES}
    by_table |= rates
    if explanations.needs_rows(request, rule, contrasts):
        sample = rows.sample(columns, roles.person or None, request.seed)
        by_table |= explanations.explain_from_rows(sample, request, rule, contrasts, findings)
        if len(sample) < len(rows):
            notes.note_sample(findings, len(sample))
    return _AuditedRule(findings, by_table, contrasts)


def _note_score_codes(findings: Findings, rows: Rows, request: FairnessRequest) -> None:
    column = ScoreColumn.of(rows, request.roles)
    if column is None or not len(column.codes):
        return
    n_coded = rows.add_up(column.count_codes)
    is_audited = request.basis == "score"
    notes.note_special_codes(findings, column.name, column.codes, n_coded, "basis" if is_audited else "score")
