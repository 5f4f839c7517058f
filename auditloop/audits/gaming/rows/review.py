"""`gaming_review`, which is review.csv, its `gaming_samples`, and `gaming_overpayment`, which is what came back."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from auditloop.audits.gaming.inputs.columns import PERIOD
from auditloop.audits.gaming.inputs.verdicts import UNTIL
from auditloop.audits.gaming.methods.analysis import GamingAnalysis
from auditloop.audits.gaming.methods.money.overpayment import Overpayment
from auditloop.audits.gaming.methods.money.review_sample import ReviewSample
from auditloop.audits.gaming.report import phrases
from auditloop.audits.gaming.rows.columns import Row, text_array
from auditloop.core import values
from auditloop.core.reviews import by_question, without_overlap
from auditloop.data.engine.origins import Origins


def review_frames(analysis: GamingAnalysis, origins: Origins | None) -> list[pd.DataFrame]:
    encoder = analysis.table.encoder
    id_of_row = _reviewed_ids(analysis)
    periods = text_array([*encoder.timeline.periods, None])
    parts = []
    for sample in analysis.review:
        frame = sample.frame
        cases = sample.cases
        drawn = sample.strata.index
        ids = [id_of_row.get(row) for row in cases.index]
        part = sample.strata.assign(
            outcome=frame.outcome,
            agent=frame.agent,
            rank=frame.rank,
            flagged=frame.is_flagged,
            sample=sample.name,
            row=cases.index,
            id=ids,
            source=ids if encoder.roles.id else _lines(cases.index, origins),
            period=periods[cases[PERIOD]],
            periods=_periods(sample),
            reported=cases["reported"].to_numpy(),
            paid=frame.paid[drawn],
            uplift=frame.uplift[drawn],
            uplift_low=frame.uplift_low[drawn],
            has_verdict=sample.has_verdict,
        )
        for name in cases.columns.intersection(["code", "prices"]):  # of a flag on levels
            part[name] = cases[name].to_numpy()
        parts.append(part)
    return parts


def _reviewed_ids(analysis: GamingAnalysis) -> dict[int, str]:
    """By row of a review sample: its id or else its person, if it has one."""
    table = analysis.table
    column = table.encoder.roles.id or table.encoder.roles.person
    rows = [sample.cases.index for sample in analysis.review]
    if not (column and rows):
        return {}
    cells = table.source.cells_at(np.concatenate(rows), column)
    return {row: values.show(cell) for row, cell in cells.dropna().items()}


def _periods(sample: ReviewSample) -> str | None:
    if not sample.periods:
        return None
    return sample.periods[0] + UNTIL + sample.periods[-1]


def _lines(rows: pd.Index, origins: Origins | None) -> list[str]:
    if origins and origins.are_known:
        return origins.of(rows.to_numpy())
    return [f"row {row}" for row in rows]


def sample_rows(samples: Sequence[ReviewSample]) -> list[Row]:
    rows = []
    for sample in samples:
        row = {
            "outcome": sample.frame.outcome,
            "agent": sample.frame.agent,
            "sample": sample.name,
            "n": len(sample.frame.cases),
            "n_drawn": len(sample.strata),
            "n_reviewed": sample.has_verdict.sum(),
            "precision": sample.precision,
        }
        rows.append(row)
    return rows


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
            "precision": sample.precision,
            "n_more": sample.n_more,
        }
        rows.append(row)
    return rows


def _what_is_lacking(sample: Overpayment) -> str | None:
    if not sample.n_reviewed:
        return phrases.NO_VERDICT
    if sample.is_complete:
        return None
    return phrases.missing_verdicts(sample.strata_without_verdict, sample.n_without_verdict)
