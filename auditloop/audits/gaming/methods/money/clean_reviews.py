"""Reviews that found nothing overpaid, and how many false reports that rules out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from auditloop.audits.gaming.inputs.columns import WEIGHT
from auditloop.audits.gaming.inputs.scopes import Scope
from auditloop.audits.gaming.methods.flags import AgentOutcome
from auditloop.core.reviews import Review, by_question, most_overpaid_share
from auditloop.core.values import fold


@dataclass(frozen=True)
class CleanReviews:
    """Of one scope: agents by outcomes."""

    most_overpaid: np.ndarray  # the upper bound on the overpaid share of its reports; 1 without a clean review
    rules_out_excess: np.ndarray

    def rules_out(self, false_share: float, cell: AgentOutcome) -> bool:
        return bool(self.most_overpaid[cell] < min(false_share, 1))


def weigh_reviews(
    scope: Scope,
    reviews: Sequence[Review],
    reports: Mapping[AgentOutcome, pd.DataFrame],
    onset_step: np.ndarray,
    excess_cases: np.ndarray,
) -> CleanReviews:
    """Only a sample of the audited rows since the onset counts. `reports` are those of the agents to review."""
    reviewed = by_question(reviews)
    names = scope.names
    steps = scope.timeline.steps
    most_overpaid = scope.full(1.0)
    excess_share = scope.full(0.0)
    for cell, cases in reports.items():
        samples = reviewed.get((scope.outcomes[cell.outcome], fold(names[cell.agent])), [])
        if steps:
            first_step = int(np.nan_to_num(onset_step[cell]))
            samples = [review for review in samples if not review.ends_before(steps[first_step])]
        if samples and len(cases):
            n_reports = cases[WEIGHT] @ cases["reported"]
            most_overpaid[cell] = most_overpaid_share(samples)
            excess_share[cell] = min(excess_cases[cell] / n_reports, 1)
    return CleanReviews(most_overpaid, rules_out_excess=most_overpaid < excess_share)
