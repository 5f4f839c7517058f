"""From the refusals' reasons to the rows of `recourse_reasons`, and of the tables that count them."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from auditloop.audits.recourse import tables
from auditloop.audits.recourse.methods.reasons.explain import ACCEPTED, PAST_LIMIT, STATUSES, Refusals
from auditloop.audits.recourse.methods.reasons.principal import ENOUGH, KINDS, PrincipalReasons
from auditloop.audits.recourse.methods.reasons.reference import ReferenceGroup


def _reason_rows(refusals: Refusals, features: list[str]) -> pa.Table:
    """In order of row and rank. A refusal that has no reasons has one row, with its status."""
    is_bare = ~np.isin(refusals.status, (ACCEPTED, PAST_LIMIT))
    rows = []
    parts = []
    reasons = refusals.reasons
    if reasons is not None:
        is_bare[reasons.row] = False
        rows.append(reasons.row)
        parts.append(_whose(refusals, reasons.row) | _reason_columns(reasons, features))
    bare = np.flatnonzero(is_bare)
    rows.append(bare)
    parts.append(_whose(refusals, bare))
    order = np.argsort(np.concatenate(rows), kind="stable")
    return tables.REASONS.stack(parts).take(order)


def _whose(refusals: Refusals, rows: np.ndarray) -> dict[str, Any]:
    columns = {
        "row": refusals.position[rows],
        "status": _named(STATUSES, refusals.status[rows]),
    }
    if refusals.id is not None:
        columns["id"] = refusals.id[rows]
    return columns


def _reason_columns(reasons: PrincipalReasons, features: list[str]) -> dict[str, Any]:
    return {
        "rank": reasons.rank,
        "feature": _named(features, reasons.column),
        "value": reasons.value,
        "needed": reasons.needed,
        "enough": _named(ENOUGH, reasons.enough),
        "action": reasons.action,
        "kind": _named(KINDS, reasons.kind),
        "points": reasons.points,
    }


def _named(names: Sequence[str], codes: np.ndarray) -> pa.Array:
    return pa.array(names, pa.large_string()).take(codes)


class ReasonTables:
    """Takes the refusals of one partition after another, and keeps only their rows and counts."""

    def __init__(self, features: list[str]) -> None:
        self.features = features
        self.reasons: list[pa.Table] = []
        self.n = np.zeros(len(STATUSES), dtype=int)
        self.n_protected = np.zeros((len(STATUSES), len(features)), dtype=int)

    def add(self, refusals: Refusals) -> None:
        self.reasons.append(_reason_rows(refusals, self.features))
        status = refusals.status
        self.n += np.bincount(status[status != ACCEPTED], minlength=len(STATUSES))
        reasons = refusals.reasons
        if reasons is not None:
            is_protected = reasons.kind == KINDS.index("protected")
            rows = reasons.row[is_protected]
            np.add.at(self.n_protected, (status[rows], reasons.column[is_protected]), 1)

    def counts(self, reference: ReferenceGroup) -> list[dict[str, Any]]:
        rows = []
        for status in np.flatnonzero(self.n):
            protected = np.array(self.features)[self.n_protected[status] > 0]
            row = {
                "status": STATUSES[status],
                "n": self.n[status],
                "ranked_by": "decision" if reference.scale == "decision" else "score",
                "protected": json.dumps(sorted(protected.tolist())),
            }
            rows.append(row)
        return rows

    def protected_counts(self) -> list[dict[str, Any]]:
        by_feature = self.n_protected.sum(axis=0)
        return [{"attribute": self.features[column], "n": by_feature[column]} for column in np.flatnonzero(by_feature)]
