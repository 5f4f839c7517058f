"""Flags on levels that may well be honest, by the rules of `withholding.py` and `money/clean_reviews.py`."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from auditloop.audits.gaming.inputs.encoding import CaseEncoder
from auditloop.audits.gaming.inputs.families import LEVELS
from auditloop.audits.gaming.methods.levels.shift_test import ShiftTest
from auditloop.audits.gaming.methods.levels.sums import ScoreTotals
from auditloop.audits.gaming.methods.withholding import CROWD_AGENTS, CROWD_SHARE, OF_THE_EXCESS, Z_ONE_SIDED_90, Crowd
from auditloop.core.reviews import Review, by_question, most_overpaid_share
from auditloop.core.values import fold
from auditloop.stats.estimate import Z
from auditloop.stats.proportions import share


@dataclass(frozen=True)
class Innocence:
    """By agent. Only a flagged one has a `false_share`."""

    false_share: np.ndarray  # of its excess
    false_error: np.ndarray
    is_explained: np.ndarray
    leans_true: np.ndarray
    has_clean_review: np.ndarray
    is_withheld: np.ndarray
    crowd: Crowd | None


def weigh_innocence(
    encoder: CaseEncoder,
    test: ShiftTest,
    since_onset: ScoreTotals,
    false_levels: tuple[np.ndarray, np.ndarray],
    reviews: Sequence[Review],
) -> Innocence:
    """`false_levels` are those of one case, and their standard error."""
    excess_levels = np.where(test.is_flagged, since_onset.levels_per_case, np.nan)
    false_share, false_error = share(np.array(false_levels), excess_levels)
    may_all_be_true = false_share <= Z * false_error
    is_explained = may_all_be_true & (false_share + Z * false_error < OF_THE_EXCESS)
    leans_true = may_all_be_true & (false_share < OF_THE_EXCESS) & (false_share + Z_ONE_SIDED_90 * false_error < 1)
    has_clean_review = _has_clean_review(encoder, test, since_onset, reviews)
    is_withheld = is_explained | leans_true | has_clean_review
    crowd = _crowd(encoder, test)
    if crowd:
        is_shown_false = false_share > Z * false_error
        is_withheld |= test.is_flagged & ~is_shown_false
    return Innocence(false_share, false_error, is_explained, leans_true, has_clean_review, is_withheld, crowd)


def _crowd(encoder: CaseEncoder, test: ShiftTest) -> Crowd | None:
    n_flagged = int(test.is_flagged.sum())
    n_agents = int(test.is_tested.sum())
    if encoder.peers or n_flagged < max(CROWD_AGENTS, CROWD_SHARE * n_agents):
        return None
    return Crowd(LEVELS, n_flagged, n_agents)


def _has_clean_review(
    encoder: CaseEncoder, test: ShiftTest, since_onset: ScoreTotals, reviews: Sequence[Review]
) -> np.ndarray:
    """Only a sample of the audited rows since the onset counts."""
    reviewed = by_question(reviews)
    steps = encoder.timeline.steps
    is_clean = np.zeros(encoder.n_agents, dtype=bool)
    for agent in np.flatnonzero(test.is_flagged):
        samples = reviewed.get((LEVELS, fold(encoder.agents.names[agent])), [])
        if steps:
            first_step = int(np.nan_to_num(test.onset_step[agent]))
            samples = [review for review in samples if not review.ends_before(steps[first_step])]
        if samples:
            is_clean[agent] = most_overpaid_share(samples) < since_onset.raised_share[agent]
    return is_clean
