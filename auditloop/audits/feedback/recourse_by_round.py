"""The recourse audit, run on each round's model: how the gap between groups moves as the model feeds on itself."""

from collections import defaultdict

from auditloop.audits.feedback.inputs.history import CaseHistory
from auditloop.audits.feedback.methods.replay import ReplayRound
from auditloop.audits.feedback.report.reasons import explain
from auditloop.audits.feedback.rows.columns import Row, round_columns
from auditloop.audits.recourse import RecourseConfig, audit_recourse
from auditloop.core.progress import counted
from auditloop.core.result import AuditResult
from auditloop.core.roles import Roles
from auditloop.stats.proportions import wilson_columns

_COPIED_COLUMNS = ("attribute", "group", "n", "n_affected", "reason")


def recourse_rows(
    history: CaseHistory, rounds: list[ReplayRound], config: RecourseConfig, roles: Roles, seed: int
) -> list[Row]:
    """Bins are those of the first period decided, so that the trend is the model's and not the bins'."""
    baseline = history.frame.take(history.rows(rounds[0].period))
    table = []
    with_models = [played for played in rounds if played.model is not None]
    for played in counted(with_models, "models searched"):
        frame = history.frame.take(history.rows(played.period))
        result = audit_recourse(
            frame,
            config,
            roles=roles,
            model=played.model,
            seed=seed,
            baseline=baseline,
            reasons=False,
        )
        key = round_columns(played, history.periods[played.period])
        rows = _group_rows(result)
        gaps = _gaps(rows)
        for row in rows:
            gap = gaps.get(row["attribute"])
            table.append({**key, **row, "gap": gap})
    return table


def _group_rows(result: AuditResult) -> list[Row]:
    n_significant = {}
    for search in result.tables["recourse_search"].to_pylist():
        n_significant[search["attribute"]] = search["n_significant"]
    rows = []
    for group in result.tables["recourse_groups"].to_pylist():
        row = {name: group[name] for name in _COPIED_COLUMNS}
        row["n_significant"] = n_significant.get(group["attribute"])
        if group["n_tried"]:
            row |= wilson_columns("with_recourse", group["n_with_recourse"], group["n_tried"])
        elif group["compared"]:
            row["reason"] = explain("no_action")
        rows.append(row)
    return rows


def _gaps(rows: list[Row]) -> dict[str, float]:
    """By attribute, the highest share with recourse less the lowest."""
    shares = defaultdict(list)
    for row in rows:
        if "with_recourse" in row:
            shares[row["attribute"]].append(row["with_recourse"])
    gaps = {}
    for attribute, group_shares in shares.items():
        if len(group_shares) > 1:
            gaps[attribute] = max(group_shares) - min(group_shares)
    return gaps
