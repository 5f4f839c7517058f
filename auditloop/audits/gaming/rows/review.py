"""`gaming_review`, which is review.csv, and `gaming_overpayment`, which is what came back."""

import hashlib
from collections.abc import Sequence

import numpy as np
import pandas as pd

from auditloop.audits.gaming.inputs.columns import PERIOD
from auditloop.audits.gaming.inputs.verdicts import UNTIL
from auditloop.audits.gaming.methods.analysis import GamingAnalysis
from auditloop.audits.gaming.methods.money.overpayment import Overpayment
from auditloop.audits.gaming.methods.money.review_sample import ReviewSample
from auditloop.audits.gaming.methods.results import ScopeResult
from auditloop.audits.gaming.report import phrases
from auditloop.audits.gaming.rows.columns import Row, text_array
from auditloop.core import values
from auditloop.core.reviews import by_question, without_overlap
from auditloop.data.engine.draws import DRAW
from auditloop.data.engine.origins import Origins

_IDENTIFYING = ["outcome", "agent", "period", "id", "stratum_size", "paid"]


def reviewed_ids(analysis: GamingAnalysis) -> dict[int, str]:
    """By row of a review sample: its id or else its person, if it has one."""
    table = analysis.table
    column = table.encoder.roles.id or table.encoder.roles.person
    rows = [sample.cases.index for result in analysis.scopes for sample in result.review]
    if not (column and rows):
        return {}
    cells = table.source.cells_at(np.concatenate(rows), column)
    return {row: values.show(cell) for row, cell in cells.dropna().items()}


def review_frames(result: ScopeResult, id_of_row: dict[int, str], origins: Origins | None) -> list[pd.DataFrame]:
    scope = result.scope
    names = scope.names
    periods = text_array([*scope.timeline.periods, None])
    has_ids = bool(scope.encoder.roles.id)
    frames = []
    for sample in result.review:
        cell = sample.cell
        cases = sample.cases
        ids = [id_of_row.get(row) for row in cases.index]
        frame = sample.strata.assign(
            outcome=scope.outcomes[cell.outcome],
            agent=names[cell.agent],
            rank=result.robustness.headline.rank[cell],
            flagged=result.flags.is_flagged[cell],
            row=cases.index,
            id=ids,
            source=ids if has_ids else _lines(cases.index, origins),
            period=periods[cases[PERIOD]],
            periods=_periods(sample),
            reported=cases["reported"].to_numpy(),
            paid=sample.paid,
            uplift=sample.uplift,
            uplift_low=sample.uplift_low,
        )
        frames.append(frame.assign(sample=_sample_name(frame, sample)))
    return frames


def _periods(sample: ReviewSample) -> str | None:
    if not sample.periods:
        return None
    return sample.periods[0] + UNTIL + sample.periods[-1]


def _lines(rows: pd.Index, origins: Origins | None) -> list[str]:
    if origins and origins.are_known:
        return origins.of(rows.to_numpy())
    return [f"row {row}" for row in rows]


def _sample_name(frame: pd.DataFrame, sample: ReviewSample) -> str:
    """The same for the same draw, so that the verdicts on several periods' samples can be given back together."""
    draws = sample.cases[DRAW].to_numpy()
    content = frame[_IDENTIFYING].assign(draw=draws).to_csv(index=False)
    digest = hashlib.sha256(content.encode()).hexdigest()
    return f"sample-{digest[:8]}"


def overpayment_rows(samples: Sequence[Overpayment]) -> list[Row]:
    in_totals: set[str] = set()
    for of_question in by_question(samples).values():
        in_totals.update(review.sample for review in without_overlap(of_question))
    rows = []
    for sample in samples:
        row = {
            "outcome": sample.outcome,
            "agent": sample.agent,
            "sample": sample.sample,
            "flagged": sample.flagged,
            "n": sample.n,
            "n_drawn": sample.n_drawn,
            "n_reviewed": sample.n_reviewed,
            "n_overpaid": sample.n_overpaid,
            "n_overpaid_low": sample.n_overpaid_low,
            "paid": sample.paid,
            "found": sample.found,
            "estimate": sample.estimate,
            "lower_bound": sample.lower_bound,
            "confirmed": sample.confirmed,
            "reason": _what_is_lacking(sample),
            "drawn_from": sample.drawn_from,
            "drawn_to": sample.drawn_to,
            "in_total": sample.sample in in_totals,
            "least_estimate": sample.least_estimate,
            "sampling_fraction": sample.sampling_fraction,
        }
        rows.append(row)
    return rows


def _what_is_lacking(sample: Overpayment) -> str | None:
    if not sample.n_reviewed:
        return phrases.NO_VERDICT
    if sample.is_complete:
        return None
    return phrases.missing_verdicts(sample.strata_without_verdict, sample.n_without_verdict)
