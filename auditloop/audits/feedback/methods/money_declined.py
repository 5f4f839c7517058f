"""The good business among the declined: bounds, or an estimate from a random holdout.

Every declined case's amount is known, and only its label is not. So the cases are post-stratified by amount, and by
propensity e. A stratum's share of good money is that of its released cases, each weighted by w a (1 - e) / e, so that
they stand for those that stayed declined. Its Clopper-Pearson interval has the effective size 1 / (1/n + 1/N), with
Kish's sizes of the released and of the others, since it predicts the share among the latter. The strata's margins add
in squares. A stratum with no released case may be anything, so a few large amounts never pass for being like the small.
"""

from dataclasses import dataclass

import numpy as np

from auditloop.audits.feedback.inputs.history import GOOD
from auditloop.audits.feedback.inputs.log import DecisionLog
from auditloop.audits.feedback.methods.inverse_probability import STRATUM_WIDTH
from auditloop.stats.estimate import Estimate
from auditloop.stats.proportions import clopper_pearson

AMOUNT_WIDTH = 4  # a stratum's amounts are within this factor
MIN_LABELLED = 0.98  # of the holdout's money, for a point estimate
_NO_PROPENSITY = 1  # the level of cases that could not have been released; the others' are 0 or less
StratumKey = tuple[int, int]  # the levels of the propensity and of the amount


@dataclass(frozen=True)
class MoneyStratum:
    """Sums of money. Those of partitions and of periods add up."""

    kept: float  # of the cases that stayed declined
    kept_squares: float  # by person
    kept_good: float
    kept_unlabelled: float
    holdout: float  # of the released, weighted as above
    holdout_squares: float
    holdout_good: float
    holdout_unlabelled: float

    @classmethod
    def of(cls, declined: DecisionLog, amounts: np.ndarray) -> "MoneyStratum":
        money = declined.sampling.weight * amounts
        kept = money * ~declined.released
        propensity = np.where(declined.propensity > 0, declined.propensity, 1)
        holdout = money * declined.released * (1 - propensity) / propensity
        is_good = declined.bad == GOOD
        is_unlabelled = np.isnan(declined.bad)
        return cls(
            kept=kept.sum(),
            kept_squares=np.square(declined.sampling.totals(kept)).sum(),
            kept_good=kept @ is_good,
            kept_unlabelled=kept @ is_unlabelled,
            holdout=holdout.sum(),
            holdout_squares=np.square(declined.sampling.totals(holdout)).sum(),
            holdout_good=holdout @ is_good,
            holdout_unlabelled=holdout @ is_unlabelled,
        )

    def good_money(self, good_in_holdout: float) -> Estimate:
        """Within what its own labels allow."""
        inverse_size = self.holdout_squares / self.holdout**2 + self.kept_squares / self.kept**2
        share = min(good_in_holdout / self.holdout, 1)
        interval = clopper_pearson(share / inverse_size, 1 / inverse_size)
        money = self.kept * np.array(interval, dtype=float)
        return Estimate(*money.clip(self.kept_good, self.kept_good + self.kept_unlabelled))


def money_strata(declined: DecisionLog, amounts: np.ndarray) -> dict[StratumKey, MoneyStratum]:
    has_money = amounts > 0
    declined = declined.where(has_money)
    amounts = amounts[has_money]
    has_propensity = declined.propensity > 0
    propensity_level = np.full(len(amounts), _NO_PROPENSITY)
    propensity_level[has_propensity] = _level(declined.propensity[has_propensity], STRATUM_WIDTH)
    levels = np.column_stack([propensity_level, _level(amounts, AMOUNT_WIDTH)])
    strata = {}
    for key in np.unique(levels, axis=0):
        is_in = (levels == key).all(axis=1)
        strata[int(key[0]), int(key[1])] = MoneyStratum.of(declined.where(is_in), amounts[is_in])
    return strata


def good_money_declined(strata: dict[StratumKey, MoneyStratum]) -> Estimate:
    """With no value where it is only bounded."""
    overall_share = _overall_share(list(strata.values()))
    value = least = most = 0.0
    lower_margins = []
    upper_margins = []
    for key, stratum in strata.items():
        if stratum.holdout and stratum.kept_unlabelled:
            if_bad = stratum.good_money(stratum.holdout_good)
            if_good = stratum.good_money(stratum.holdout_good + stratum.holdout_unlabelled)
            value += if_bad.value + overall_share * (if_good.value - if_bad.value)
            least += if_bad.value
            most += if_good.value
            lower_margins.append(if_bad.value - if_bad.low)
            upper_margins.append(if_good.high - if_good.value)
            continue
        value += stratum.kept_good
        least += stratum.kept_good
        most += stratum.kept_good + stratum.kept_unlabelled
        if stratum.kept_unlabelled:
            value += _nearest_share(key, strata) * stratum.kept_unlabelled
    low = least - np.linalg.norm(lower_margins)
    high = most + np.linalg.norm(upper_margins)
    is_known = least == most and not lower_margins
    if np.isnan(overall_share) and not is_known:
        value = np.nan
    return Estimate(float(value), float(low), float(high))


def _nearest_share(key: StratumKey, strata: dict[StratumKey, MoneyStratum]) -> float:
    """For a stratum with no released case: the good share of the one most like it that has some, or else NaN."""
    propensity_level, amount_level = key
    if propensity_level == _NO_PROPENSITY:
        return np.nan
    candidates = []
    for (other_propensity, other_amount), other in strata.items():
        labelled = other.holdout - other.holdout_unlabelled
        if labelled > 0:
            distance = abs(other_propensity - propensity_level), abs(other_amount - amount_level)
            candidates.append((distance, other.holdout_good / labelled))
    if not candidates:
        return np.nan
    _, share = min(candidates)
    return share


def _overall_share(strata: list[MoneyStratum]) -> float:
    """Of good money in the holdout, or NaN if too little of that has a label."""
    holdout = sum(stratum.holdout for stratum in strata)
    labelled = holdout - sum(stratum.holdout_unlabelled for stratum in strata)
    if not holdout or labelled < MIN_LABELLED * holdout:
        return np.nan
    return sum(stratum.holdout_good for stratum in strata) / labelled


def _level(positive: np.ndarray, width: float) -> np.ndarray:
    return np.floor(np.log(positive) / np.log(width)).astype(int)
