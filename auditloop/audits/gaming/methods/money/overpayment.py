"""The overpayment in all of an agent's cases, extrapolated from the verdicts on a stratified sample.

The estimate is the stratified total, Σ N_h mean_h (Cochran, 1977). Its lower bound is one-sided at 90%.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import beta
from scipy.stats import t as student

from auditloop.core.reviews import CONFIDENCE, Review


@dataclass(frozen=True, kw_only=True)
class Overpayment(Review):
    """Of one sample. An amount that is not known is NaN."""

    flagged: bool
    n_drawn: int
    strata_without_verdict: tuple[int, ...] = ()
    paid: float = np.nan
    found: float = np.nan  # in the cases reviewed
    confirmed: bool | None = None  # a case was overpaid, and underpayments do not outweigh it

    @property
    def n_without_verdict(self) -> int:
        return self.n_drawn - self.n_reviewed

    @property
    def is_complete(self) -> bool:
        return not (self.strata_without_verdict or self.n_without_verdict)


class _Amounts(NamedTuple):
    overpaid: pd.Series  # by case
    least: pd.Series  # by case: the least that this is
    ceiling: pd.Series  # by stratum: the most that those could add up to


def overpayments(verdicts: pd.DataFrame) -> list[Overpayment]:
    """One for each sample, the largest lower bound first. `verdicts` are as `read_verdicts` gives them."""
    samples = []
    for _, cases in verdicts.groupby("sample"):
        samples.append(_overpayment(cases))
    return sorted(samples, key=_largest_first)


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
    )
    if reviewed.empty:
        return counted
    n_low = lower_bound(is_overpaid.astype(float), cases["stratum"], strata, ceiling=size)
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
    bound = lower_bound(amounts.least, stratum, strata, amounts.ceiling)
    bound = max(bound, certain)
    least_means = amounts.least.groupby(stratum).sum() / strata["stratum_drawn"]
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
        least_estimate=least_means @ strata["stratum_size"],
        lower_bound=bound,
        confirmed=bool(bound > 0 or only_overpaid),
    )


def _amounts(cases: pd.DataFrame, strata: pd.DataFrame) -> _Amounts:
    """A yes counts the case's uplift, and in the lower bound the low end of that."""
    verdicts = cases["overpaid"]
    is_yes_or_no = cases["is_yes_or_no"]
    is_yes = is_yes_or_no & (verdicts == 1)
    ceiling = strata["stratum_paid"]
    if not is_yes.any():
        return _Amounts(verdicts, verdicts, ceiling)
    if is_yes_or_no.all():
        ceiling = strata["stratum_uplift_low"]
    return _Amounts(
        overpaid=verdicts.mask(is_yes, cases["uplift"]),
        least=verdicts.mask(is_yes, cases["uplift_low"]),
        ceiling=ceiling,
    )


def lower_bound(amounts: pd.Series, stratum: pd.Series, strata: pd.DataFrame, ceiling: pd.Series) -> float:
    """The lower of Student's limit for the stratified total, and Clopper and Pearson's for its share of the money.

    The first fails where nearly every case drawn was overpaid in full, since it then sees no variance.
    A case with no verdict counts as not overpaid, which holds however the reviewers chose where to begin.
    `ceiling` is the most that each stratum could be overpaid.
    """
    overpaid = amounts.fillna(0)
    sums = overpaid.groupby(stratum).sum()
    squares = (overpaid**2).groupby(stratum).sum()
    is_sampled = strata["stratum_drawn"] < strata["stratum_size"]
    certain = sums[~is_sampled].sum()
    sampled = _SampledStrata(
        size=strata["stratum_size"][is_sampled],
        n=strata["stratum_drawn"][is_sampled],
        sums=sums[is_sampled],
        squares=squares[is_sampled],
    )
    if sampled.total <= 0 or (sampled.n < 2).any():
        return float(certain + min(sampled.total, 0))
    ceiling = ceiling.fillna(strata["stratum_size"] * overpaid.max())
    exact = sampled.clopper_pearson_limit(ceiling[is_sampled])
    return float(certain + min(sampled.student_limit(), exact))


@dataclass(frozen=True)
class _SampledStrata:
    """By stratum, for those that were not reviewed whole."""

    size: pd.Series
    n: pd.Series  # drawn
    sums: pd.Series
    squares: pd.Series

    @property
    def total(self) -> float:
        means = self.sums / self.n
        return (means * self.size).sum()

    def student_limit(self) -> float:
        """With the variance Σ N_h² (1 - n_h / N_h) s_h² / n_h, and Satterthwaite's degrees of freedom."""
        n = self.n
        deviations = self.squares - self.sums**2 / n
        s2 = deviations.clip(lower=0) / (n - 1)
        finite_population = 1 - n / self.size
        variances = self.size**2 * finite_population * s2 / n
        variance = variances.sum()
        dof = 1
        if variance:
            dof = variance**2 / (variances**2 / (n - 1)).sum()
        t = student.ppf(CONFIDENCE, dof)
        return self.total - t * np.sqrt(variance)

    def clopper_pearson_limit(self, ceiling: pd.Series) -> float:
        """The overpaid share of the `ceiling` is taken as a binomial proportion, at Kish's effective sample size."""
        money = ceiling.sum()
        effective_n = money**2 / (ceiling**2 / self.n).sum()
        successes = effective_n * min(1, self.total / money)
        failures = effective_n - successes
        return money * beta.ppf(1 - CONFIDENCE, successes, failures + 1)
