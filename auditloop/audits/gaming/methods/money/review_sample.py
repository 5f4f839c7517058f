"""Which cases to review: a stratified random sample of an agent's reports, sized for the precision of its bound."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from auditloop.audits.gaming.config import GamingConfig
from auditloop.audits.gaming.inputs.columns import PERIOD
from auditloop.audits.gaming.inputs.sample_names import sample_name, series_of
from auditloop.audits.gaming.methods.money.lower_bound import StratifiedSample
from auditloop.audits.gaming.methods.money.overpayment import Overpayment
from auditloop.audits.gaming.methods.money.sample_size import MAX_CASES, expected_sample, required_size
from auditloop.audits.gaming.methods.money.strata import MIN_CASES, Strata
from auditloop.core.reviews import by_question
from auditloop.core.values import fold
from auditloop.data.engine.draws import DRAW
from auditloop.stats.seeds import generator

MIN_FALSE_SHARE = 0.01


@dataclass(frozen=True)
class SamplingFrame:
    """The cases that one sample is drawn from. Arrays are by case, and hold NaN where nothing is known."""

    agent: str
    outcome: str
    cases: pd.DataFrame  # encoded rows, with PERIOD, DRAW and what was `reported`
    paid: np.ndarray
    uplift: np.ndarray  # what a verdict of yes counts
    uplift_low: np.ndarray  # what it counts in the lower bound
    false_share: float  # of the cases, as the excess implies
    rank: float = np.nan
    is_flagged: bool = True

    @property
    def has_money(self) -> bool:
        return not np.isnan(self.paid).all()

    @property
    def size_measure(self) -> np.ndarray:
        """What the strata are cut by."""
        if self.has_money:
            return np.nan_to_num(self.paid, nan=np.nanmedian(self.paid))
        return self.cases["reported"].to_numpy(dtype=float)

    @property
    def worth(self) -> np.ndarray:
        """What a false report is expected to be overpaid. Only the proportions matter."""
        for amounts in (self.uplift, self.uplift_low, self.size_measure):
            if amounts.sum() > 0:
                return amounts
        return np.ones(len(self.cases))


@dataclass(frozen=True)
class ReviewSample:
    name: str
    frame: SamplingFrame
    periods: list[str]  # of all the frame's cases, in order
    strata: pd.DataFrame  # as `Strata.draw` gives them, so indexed by position in the frame
    has_verdict: np.ndarray  # by case drawn
    precision: float  # that is expected; NaN for an agent that is not flagged

    @property
    def cases(self) -> pd.DataFrame:
        return self.frame.cases.iloc[self.strata.index]


def review_samples(
    frames: Sequence[SamplingFrame],
    config: GamingConfig,
    periods: Sequence[str],
    returned: Sequence[Overpayment],
    seed: int,
) -> list[ReviewSample]:
    """In the frames' order, without those that are reviewed already. `periods` are the timeline's."""
    if config.cases == 0:
        return []
    by_series: dict[str | None, list[Overpayment]] = {}
    for review in returned:
        by_series.setdefault(series_of(review.sample), []).append(review)
    samples = []
    for frame in frames:
        if frame.cases.empty:
            continue
        rng = generator(seed, "review", frame.agent, frame.outcome)
        strata = Strata.of(frame.size_measure, config.cases or MIN_CASES, rng)
        of_frame = [periods[period] for period in np.unique(frame.cases[PERIOD]) if period >= 0]
        if _is_in_a_wider_review(frame, of_frame, returned):
            continue
        series = _series(frame, strata, of_frame)
        sample = _sample(frame, strata, series, of_frame, config, by_series.get(series, []))
        if not sample.has_verdict.all():
            samples.append(sample)
    return samples


def _is_in_a_wider_review(frame: SamplingFrame, periods: list[str], returned: Sequence[Overpayment]) -> bool:
    """Whether a complete review was drawn from all of these periods and more, so that a further one would not count."""
    if not periods:
        return False
    first, last = periods[0], periods[-1]
    for review in by_question(returned).get((frame.outcome, fold(frame.agent)), []):
        is_other = review.drawn_from and (review.drawn_from, review.drawn_to) != (first, last)
        if review.is_complete and is_other and not (review.begins_after(first) or review.ends_before(last)):
            return True
    return False


def _sample(
    frame: SamplingFrame,
    strata: Strata,
    series: str,
    periods: list[str],
    config: GamingConfig,
    returned: Sequence[Overpayment],
) -> ReviewSample:
    n = config.cases or _size(frame, strata, config.precision, returned)
    drawn = strata.draw(n, frame.uplift_low)
    if not frame.has_money:
        drawn["stratum_paid"] = np.nan
    reviewed = [case for review in returned for case in review.cases_reviewed]
    return ReviewSample(
        name=sample_name(series, len(drawn)),
        frame=frame,
        periods=periods,
        strata=drawn,
        has_verdict=drawn["case"].isin(reviewed).to_numpy(),
        precision=_expected_precision(frame, strata, n, returned),
    )


def _size(frame: SamplingFrame, strata: Strata, precision: float, returned: Sequence[Overpayment]) -> int:
    """Once verdicts are back, they say how many it takes. Before, the excess does, if it raised a flag."""
    if returned:
        sizes = [review.n_drawn for review in returned]
        sizes += [review.n_needed for review in returned if review.n_needed and review.n_needed <= MAX_CASES]
        return max(sizes)
    if not frame.is_flagged:
        return MIN_CASES
    smallest = _expected(frame, strata, MIN_CASES)
    return required_size(smallest, strata.allocation, precision, MAX_CASES)


def _expected(frame: SamplingFrame, strata: Strata, n: int) -> StratifiedSample:
    false_share = np.clip(np.nan_to_num(frame.false_share), MIN_FALSE_SHARE, 1)
    return expected_sample(strata, frame.worth, false_share, n)


def _expected_precision(frame: SamplingFrame, strata: Strata, n: int, returned: Sequence[Overpayment]) -> float:
    (n_drawn,) = strata.allocation.of_sizes(np.array([n]))
    for review in returned:
        if review.moments and not np.isnan(review.precision):
            return float(review.moments.with_draws(n_drawn).precision())
    if not frame.is_flagged:
        return np.nan
    return float(_expected(frame, strata, n).precision())


def _series(frame: SamplingFrame, strata: Strata, periods: list[str]) -> str:
    """The same for the same cases in the same order of drawing, however many of them are drawn."""
    order = np.concatenate(strata.cases)
    cases = frame.cases.iloc[order]
    digest = hashlib.sha256(repr([frame.outcome, frame.agent, *periods]).encode())
    for numbers in (strata.size, cases[DRAW], strata.money[order]):
        digest.update(np.asarray(numbers, dtype="<f8").tobytes())
    return digest.hexdigest()[:8]
