"""The overpayment in all of an agent's cases, extrapolated from the verdicts on a stratified sample.

The estimate is the stratified total, Σ N_h mean_h (Cochran, 1977). Its lower bound is that of `lower_bound`.
"""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from auditloop.audits.gaming.config import PRECISION
from auditloop.audits.gaming.inputs.sample_names import series_of
from auditloop.audits.gaming.methods.money.lower_bound import StratifiedSample
from auditloop.audits.gaming.methods.money.sample_size import required_size
from auditloop.audits.gaming.methods.money.strata import MIN_CASES, Allocation
from auditloop.core.reviews import Review


@dataclass(frozen=True, kw_only=True)
class Overpayment(Review):
    """Of one sample. An amount that is not known is NaN."""

    flagged: bool
    n_drawn: int
    strata_without_verdict: tuple[int, ...] = ()
    paid: float = np.nan
    found: float = np.nan  # in the cases reviewed
    confirmed: bool | None = None  # a case was overpaid, and underpayments do not outweigh it
    cases_reviewed: tuple[int, ...] = ()
    moments: StratifiedSample | None = field(default=None, compare=False)  # of the amounts in the lower bound
    precision: float = np.nan  # of a complete review: how far the bound lies under `least_estimate`, as a share of it
    n_needed: int | None = None  # the size that would have the stated precision, where this one falls short

    @property
    def n_more(self) -> int | None:
        if self.n_needed is None:
            return None
        return self.n_needed - self.n_drawn

    @property
    def can_be_extended(self) -> bool:
        """Whether a larger sample of the same cases contains it."""
        return self.n_drawn >= MIN_CASES and series_of(self.sample) is not None

    @property
    def n_without_verdict(self) -> int:
        return self.n_drawn - self.n_reviewed

    @property
    def is_complete(self) -> bool:
        return not (self.strata_without_verdict or self.n_without_verdict)


class _Amounts(NamedTuple):
    overpaid: pd.Series  # by case
    least: pd.Series  # by case: the least that this is
    ceiling: pd.Series  # by stratum: what those would add up to, were every case overpaid


def overpayments(verdicts: pd.DataFrame, precision: float = PRECISION) -> list[Overpayment]:
    """One for each sample, the largest lower bound first. `verdicts` are as `read_verdicts` gives them."""
    samples = []
    for _, cases in verdicts.groupby("sample"):
        sample = _overpayment(cases)
        samples.append(_with_size_needed(sample, cases, precision))
    return sorted(_without_superseded(samples), key=_largest_first)


def _without_superseded(samples: list[Overpayment]) -> list[Overpayment]:
    """Of each series, the largest sample. Until that is complete, the largest complete one too."""
    kept: dict[str, list[Overpayment]] = {}
    for sample in sorted(samples, key=lambda sample: -sample.n_drawn):
        larger = kept.setdefault(series_of(sample.sample) or sample.sample, [])
        if not larger or (sample.is_complete and not larger[-1].is_complete):
            larger.append(sample)
    return [sample for of_series in kept.values() for sample in of_series]


def _with_size_needed(sample: Overpayment, cases: pd.DataFrame, precision: float) -> Overpayment:
    moments = sample.moments
    if not (moments and sample.is_complete and sample.least_estimate > 0):
        return sample
    reached = max(0, 1 - sample.lower_bound / sample.least_estimate)
    sample = replace(sample, precision=reached)
    if reached <= precision:
        return sample
    paid = cases.groupby("stratum")["stratum_paid"].first().to_numpy(dtype=float)
    money = np.where(np.isnan(paid), moments.n, paid)
    allocation = Allocation(moments.size, money, first=moments.n)
    n_needed = required_size(moments, allocation, precision, most=sample.n)
    return replace(sample, n_needed=max(n_needed, sample.n_drawn + 1))


def _largest_first(sample: Overpayment) -> tuple:
    bound = np.nan_to_num(sample.lower_bound, nan=-1)
    return -bound, sample.agent, sample.outcome, sample.sample


def _overpayment(cases: pd.DataFrame) -> Overpayment:
    first = cases.iloc[0]
    strata = cases.groupby("stratum").first()
    size = strata["stratum_size"]
    reviewed = cases.dropna(subset="overpaid")
    is_overpaid = cases["overpaid"] > 0
    counted = Overpayment(
        sample=first["sample"],
        outcome=first["outcome"],
        agent=first["agent"],
        drawn_from=first.get("drawn_from"),
        drawn_to=first.get("drawn_to"),
        flagged=bool(first["flagged"]),
        n=int(size.sum()),
        n_drawn=int(strata["stratum_drawn"].sum()),
        n_reviewed=len(reviewed),
        n_overpaid=int(is_overpaid.sum()),
        cases_reviewed=tuple(reviewed["case"].astype(int)),
    )
    if reviewed.empty:
        return counted
    n_low = _moments(is_overpaid.astype(float), cases["stratum"], strata, ceiling=size).lower_bound()
    all_strata = set(range(1, int(first["strata"]) + 1))
    without_verdict = all_strata - set(reviewed["stratum"])
    counted = replace(
        counted,
        strata_without_verdict=tuple(sorted(without_verdict)),
        n_overpaid_low=max(int(n_low), counted.n_overpaid),
        paid=strata["stratum_paid"].sum(min_count=1),
    )
    if counted.is_complete:
        fractions = strata["stratum_drawn"] / size
        counted = replace(counted, sampling_fraction=fractions.min())
    return _with_money(counted, cases, strata)


def _with_money(counted: Overpayment, cases: pd.DataFrame, strata: pd.DataFrame) -> Overpayment:
    amounts = _amounts(cases, strata)
    is_overpaid = cases["overpaid"] > 0
    stratum = cases["stratum"]
    if amounts.least[is_overpaid].isna().any():
        return replace(counted, confirmed=True)
    any_underpaid = (amounts.overpaid < 0).any()
    certain = 0 if any_underpaid else amounts.least.sum()
    moments = _moments(amounts.least, stratum, strata, amounts.ceiling)
    bound = max(float(moments.lower_bound()), certain)
    found = np.nan
    estimate = np.nan
    is_priced = amounts.overpaid[is_overpaid].notna().all()
    if is_priced:
        found = amounts.overpaid.sum()
    if is_priced and not counted.strata_without_verdict:
        means = amounts.overpaid.groupby(stratum).mean()
        total = means @ strata["stratum_size"]
        estimate = np.fmin(max(total, bound), counted.paid)
    only_overpaid = is_overpaid.any() and not any_underpaid
    return replace(
        counted,
        found=found,
        estimate=estimate,
        least_estimate=moments.total,
        moments=moments,
        lower_bound=bound,
        confirmed=bool(bound > 0 or only_overpaid),
    )


def _amounts(cases: pd.DataFrame, strata: pd.DataFrame) -> _Amounts:
    """A yes counts the case's uplift, and in the lower bound the low end of that."""
    verdicts = cases["overpaid"]
    is_yes_or_no = cases["is_yes_or_no"]
    is_yes = is_yes_or_no & (verdicts == 1)
    least = verdicts
    overpaid = verdicts
    if is_yes.any():
        overpaid = verdicts.mask(is_yes, cases["uplift"])
        least = verdicts.mask(is_yes, cases["uplift_low"])
    if is_yes.any() and is_yes_or_no.all() and strata["stratum_uplift_low"].notna().all():
        return _Amounts(overpaid, least, strata["stratum_uplift_low"])
    return _Amounts(overpaid, least, _ceiling(least, cases, strata))


def _ceiling(amounts: pd.Series, cases: pd.DataFrame, strata: pd.DataFrame) -> pd.Series:
    """By stratum, if every case were overpaid as those found: by their amount, or by their share of the payment.

    Each is the mean weighted by the money found, which gives the count of such cases the variance of that money.
    A worse case that was not drawn can only raise the total, so the bound need not allow for one.
    """
    is_sampled = cases["stratum_drawn"] < cases["stratum_size"]
    found = amounts[is_sampled & (amounts > 0)]
    if found.empty:
        return 0 * strata["stratum_size"]
    of_found = cases.loc[found.index]
    money = found * of_found["stratum_size"] / of_found["stratum_drawn"]
    shares = (found / of_found["paid"]).fillna(1).clip(0, 1)
    by_share = np.average(shares, weights=money) * strata["stratum_paid"]
    by_amount = np.average(found, weights=money) * strata["stratum_size"]
    return by_amount.mask(by_share < by_amount, by_share)


def _moments(amounts: pd.Series, stratum: pd.Series, strata: pd.DataFrame, ceiling: pd.Series) -> StratifiedSample:
    """A case with no verdict counts as not overpaid, which holds however the reviewers chose where to begin."""
    overpaid = amounts.fillna(0)
    n = strata["stratum_drawn"].to_numpy(dtype=int)
    sums = overpaid.groupby(stratum).sum().to_numpy(dtype=float)
    squares = (overpaid**2).groupby(stratum).sum().to_numpy(dtype=float)
    deviations = squares - sums**2 / n
    return StratifiedSample(
        size=strata["stratum_size"].to_numpy(dtype=int),
        n=n,
        mean=sums / n,
        variance=deviations.clip(min=0) / np.maximum(n - 1, 1),
        ceiling=ceiling.to_numpy(dtype=float),
    )
