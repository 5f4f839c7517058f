"""The alternatives audit, from a frame and a model to a finding, tables and stored models."""

from typing import Any

from auditloop.audits.alternatives import handover_rows, rows, tables
from auditloop.audits.alternatives.config import LIMITS, AlternativesConfig, impact_ratio_limit
from auditloop.audits.alternatives.findings import about_search, add_no_search, add_search, told_price
from auditloop.audits.alternatives.inputs import prepare_search, searched_attributes
from auditloop.audits.alternatives.methods.replacement import replacements
from auditloop.audits.alternatives.methods.search_data import SearchData
from auditloop.audits.alternatives.methods.selection import select_model
from auditloop.audits.alternatives.model_files import stored_models
from auditloop.audits.registry import require_known_limits
from auditloop.core.findings import Findings, Limits
from auditloop.core.result import AuditResult, Table
from auditloop.core.roles import Roles
from auditloop.core.trades import infer_trade
from auditloop.data.given_tables import GivenTable, as_pandas
from auditloop.data.quality.interpretation import interpret
from auditloop.models.decider import decider
from auditloop.models.fitting.threads import one_thread_each


@one_thread_each()
def audit_alternatives(
    frame: GivenTable,
    config: AlternativesConfig | None = None,
    *,
    roles: Roles,
    model: Any,
    limits: Limits | None = None,
    seed: int = 0,
    training: GivenTable | None = None,
    trade: str | None = None,
) -> AuditResult:
    """Search for a model about as accurate as the audited one, with a higher impact ratio at its approval rate.

    Args:
        frame: One row a person, with the model's features and the label. A pandas, Polars or Arrow table.
        config: The keys of `[alternatives]`.
        roles: The protected columns and the label.
        model: An object with `predict(frame)`, or a `Model`.
        limits: By check, such as `{"alternatives.gain": Limit(max=0.05)}`.
        seed: The same seed gives the same tables.
        training: The rows that the model was trained on, if `frame` has none of them. Candidates are fitted on these.
        trade: Whose words the price is told in, as `feedback.trade`. By default, what the roles suggest.

    Returns:
        The findings, the `alternatives_` tables, and in `models` the text of each candidate on the frontier.

    Example:
        >>> roles = Roles(protected=["sex"], label="repaid", favourable=1)
        >>> result = audit_alternatives(loans, AlternativesConfig(max_candidates=3), roles=roles, model=classifier)
        >>> result["alternatives_frontier"]["candidate"][0]
        'champion'
    """
    require_known_limits(limits)
    frame = as_pandas(frame, "frame")
    training = as_pandas(training, "training")
    config = config or AlternativesConfig()
    interpreted = interpret(frame, roles)
    frame = interpreted.table
    roles = interpreted.roles
    attributes = searched_attributes(config, roles)
    about = about_search(attributes)
    trade = trade or infer_trade(roles)
    champion = decider(model, frame, roles)
    n_rows = len(frame)
    if training is not None:
        n_rows += len(training)
    findings = Findings("alternatives", LIMITS, limits, n_rows=n_rows)

    data = prepare_search(frame, training, attributes, roles, champion, seed)
    if not isinstance(data, SearchData):
        add_no_search(findings, about, obstacle=data)
        empty = dict.fromkeys(tables.TABLES, ())
        return AuditResult.of([*findings, *interpreted.findings], empty)

    selection = select_model(data, config.max_candidates, config.max_auc_loss, seed)
    files = stored_models(selection, champion)
    replaced = replacements(data, [selection.candidates[name] for name in files])
    ratio_limit = impact_ratio_limit(limits)
    filled: dict[Table, Any] = {
        tables.SEARCH: [rows.search_row(data, selection, champion, trade)],
        tables.FRONTIER: rows.frontier_rows(data, selection, files, replaced, ratio_limit),
        tables.GROUPS: rows.group_rows(data, selection, replaced),
        tables.GAPS: rows.gap_rows(data, replaced),
        tables.FEATURES: handover_rows.feature_rows(data, champion, frame),
        tables.LEVELS: handover_rows.level_rows(data),
        tables.TEST_ROWS: handover_rows.held_out_columns(data, frame, roles),
    }
    price = told_price(filled, selection.recommended, trade)
    add_search(findings, about, data, selection, config.max_auc_loss, ratio_limit, price)
    models = {name: file.text for name, file in files.items()}
    return AuditResult.of([*findings, *interpreted.findings], filled, models)
