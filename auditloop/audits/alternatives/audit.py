"""The alternatives audit, from a frame and a model to a finding, tables and stored models."""

from typing import Any

from auditloop.audits.alternatives import rows, tables
from auditloop.audits.alternatives.config import LIMITS, AlternativesConfig, impact_ratio_limit
from auditloop.audits.alternatives.findings import add_no_search, add_search
from auditloop.audits.alternatives.inputs import prepare_search, searched_attribute
from auditloop.audits.alternatives.methods.search_data import SearchData
from auditloop.audits.alternatives.methods.selection import select_model
from auditloop.audits.alternatives.model_files import model_texts
from auditloop.audits.registry import require_known_limits
from auditloop.core.findings import Findings, Limits
from auditloop.core.result import AuditResult
from auditloop.core.roles import Roles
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
    attribute = searched_attribute(config, roles)
    champion = decider(model, frame, roles)
    n_rows = len(frame)
    if training is not None:
        n_rows += len(training)
    findings = Findings("alternatives", LIMITS, limits, n_rows=n_rows)

    data = prepare_search(frame, training, attribute, roles, champion, seed)
    if not isinstance(data, SearchData):
        add_no_search(findings, attribute, obstacle=data)
        empty = dict.fromkeys(tables.TABLES, ())
        return AuditResult.of([*findings, *interpreted.findings], empty)

    selection = select_model(data, config.max_candidates, config.max_auc_loss, seed)
    add_search(findings, data, selection, config.max_auc_loss, impact_ratio_limit(limits))
    models = model_texts(selection, champion)
    filled = {
        tables.SEARCH: [rows.search_row(data, selection)],
        tables.FRONTIER: rows.frontier_rows(data, selection, stored=models),
        tables.GROUPS: rows.group_rows(data, selection),
    }
    return AuditResult.of([*findings, *interpreted.findings], filled, models)
