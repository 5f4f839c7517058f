"""Label maturity: how long a case must be followed before its label can be taken as final.

A loan reads as repaid until its default is reported. Where one outcome is reported later than the other, the labels of
young cases are a biased sample, and so all of them are treated as unknown.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from auditloop.imports import ONE_AT_A_TIME

IMMATURE = "not yet mature"  # the reason under which such labels are counted
REPORTED = 0.98  # of the delays, that must have passed for a label to be mature
MOST_UNREPORTED = 0.2  # of a group's delays, that a stated maturity may fall short of
FOLLOW_UP_SHARE = 0.75  # a delay beyond this share of the follow-up may be cut short by the end of the extract
MIN_DELAYS = 5  # for a group's own distribution
MIN_EXPECTED_REPORTS = 10  # in a group that has none yet, for their absence to be evidence
MIN_KS_DISTANCE = 0.2  # between the two outcomes' delays, so that sample size alone does not decide
KS_ALPHA = 0.01


@dataclass(frozen=True)
class FollowUp:
    """The labelled cases of an extract, in whole days."""

    favourable: np.ndarray
    age: np.ndarray  # at the extract's date
    delay: np.ndarray  # until the label was reported; 0 if it has no later date
    strata: list[np.ndarray]  # masks: all the cases, and then each protected group

    @classmethod
    def of(
        cls,
        favourable: np.ndarray,
        times: pd.Series,
        label_times: pd.Series,
        groups: Sequence[pd.Categorical],
        as_of: pd.Timestamp,
    ) -> "FollowUp":
        """`favourable` is 1, 0 or NaN. Labels that were reported after `as_of` are left out."""
        age = _days(as_of - times)
        delay = _days(label_times - times)
        delay = np.fmax(delay, 0)  # also where the label has no date
        is_known = ~np.isnan(favourable) & (delay <= age)
        everyone = np.ones(is_known.sum(), dtype=bool)
        strata = [everyone]
        for attribute in groups:
            codes = attribute.codes[is_known]
            for code in np.unique(codes):
                if code >= 0:
                    strata.append(codes == code)
        return cls(
            favourable=favourable[is_known] == 1,
            age=age[is_known].astype(int),
            delay=delay[is_known].astype(int),
            strata=strata,
        )


def maturity_days(cases: FollowUp, stated: int | None = None) -> int | None:
    """The age from which labels are final; None if the `stated` maturity, or none at all, will do.

    It is the longest of the groups' 98th percentiles of delay. If the extract is too short to show where the delays
    end, it is more than any case's age.
    """
    if not _delay_depends_on_outcome(cases):
        return None
    distributions = _delay_distributions(cases)
    if stated is not None and _is_long_enough(stated, distributions):
        return None
    days = 0
    for cdf in distributions:
        percentile = int(np.searchsorted(cdf, REPORTED))
        days = max(days, percentile)
    follow_up = np.quantile(cases.age, 0.95)
    if days > FOLLOW_UP_SHARE * follow_up or _has_unreported_group(cases):
        return int(cases.age.max()) + 1
    return days


def lynden_bell(delay: np.ndarray, age: np.ndarray) -> np.ndarray:
    """The distribution function of right-truncated delays, by day (Lynden-Bell, 1971).

    A delay is seen only if it is no longer than its case's age. With `d(t)` the delays of `t` days and `r(t)` the cases
    with `delay <= t <= age`, `F(x)` is the product over `t > x` of `1 - d(t) / r(t)`.

    Example:
        >>> lynden_bell(np.array([0, 0, 2]), np.array([0, 2, 2])).tolist()
        [0.5, 0.5, 1.0]
    """
    reported = np.bincount(delay)
    days = np.arange(len(reported))
    too_young = np.searchsorted(np.sort(age), days)
    at_risk = reported.cumsum() - too_young
    reverse_hazard = reported / np.maximum(at_risk, 1)
    latest_first = np.flip(1 - reverse_hazard)
    from_day_on = np.flip(latest_first.cumprod())
    return np.append(from_day_on[1:], 1.0)


def _days(intervals: pd.Series) -> np.ndarray:
    return intervals.dt.days.to_numpy(dtype=float)


def _delay_distributions(cases: FollowUp) -> list[np.ndarray]:
    """For each outcome, that of all the cases and of each group that has enough."""
    distributions = []
    for stratum in cases.strata:
        min_delays = 1 if stratum.all() else MIN_DELAYS
        for outcome in (True, False):
            rows = stratum & (cases.favourable == outcome)
            if rows.sum() >= min_delays:
                cdf = lynden_bell(cases.delay[rows], cases.age[rows])
                distributions.append(cdf)
    return distributions


def _is_long_enough(days: int, distributions: list[np.ndarray]) -> bool:
    for cdf in distributions:
        reported = cdf.take(days, mode="clip")
        if 1 - reported > MOST_UNREPORTED:
            return False
    return True


def _delay_depends_on_outcome(cases: FollowUp) -> bool:
    """By a two-sample Kolmogorov-Smirnov test, or because only the unfavourable outcome is reported later."""
    of_favourable = cases.delay[cases.favourable]
    of_unfavourable = cases.delay[~cases.favourable]
    if not of_favourable.size or not of_unfavourable.size:
        return False
    if of_unfavourable.all() and not of_favourable.any():
        return True
    with ONE_AT_A_TIME:
        from scipy.stats import ks_2samp

    test = ks_2samp(of_favourable, of_unfavourable, method="asymp")
    is_large = test.statistic > MIN_KS_DISTANCE
    is_significant = test.pvalue < KS_ALPHA
    return bool(is_large and is_significant)


def _has_unreported_group(cases: FollowUp) -> bool:
    """Whether a group has had no late report at all, where the others' rate would have given it many."""
    is_late = cases.delay > 0
    late_rate = is_late.mean()
    for stratum in cases.strata:
        expected = late_rate * stratum.sum()
        if expected >= MIN_EXPECTED_REPORTS and not is_late[stratum].any():
            return True
    return False
