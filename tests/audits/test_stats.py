import numpy as np
import pytest
from scipy import stats as scipy_stats
from scipy.special import gammaln
from statsmodels.stats.proportion import confint_proportions_2indep

from auditloop import Limit
from auditloop.audits.recourse import tails
from auditloop.core import stats

TABLE = gammaln(np.arange(1000) + 1.0)


def test_difference_interval_is_newcombes():
    theirs = confint_proportions_2indep(56, 70, 48, 80, method="newcomb")
    assert stats.difference_interval(56, 70, 48, 80) == pytest.approx(theirs)


@pytest.mark.parametrize(("p", "q", "n"), [(0.4, 0.5, 200), (0.02, 0.05, 300), (0.9, 0.3, 25)])
def test_ratio_interval_covers(p, q, n):
    rng = np.random.default_rng(0)
    low, high = stats.ratio_interval(rng.binomial(n, p, 4000), n, rng.binomial(n, q, 4000), n)
    assert 0.935 <= ((low <= p / q) & (p / q <= high)).mean() <= 0.985


def test_fast_tails_are_scipys():
    assert np.exp(tails.fisher(30, 50, 18, 60, TABLE)) == pytest.approx(
        scipy_stats.fisher_exact([[30, 20], [18, 42]], alternative="greater").pvalue
    )
    assert np.exp(tails.binomial(40, 90, 0.3, TABLE)) == pytest.approx(scipy_stats.binom.sf(39, 90, 0.3))


def test_the_bound_on_a_shift_in_means_is_never_bolder_than_permutation():
    values, first, second = np.array([1.0, 2, 20]), np.array([4.0, 2, 6]), np.array([50.0, 20, 10])
    draws = np.random.default_rng(0).multivariate_hypergeometric((first + second).astype(int), 12, 200_000)
    exact = (draws @ values >= first @ values).mean()
    assert exact <= np.exp(tails.mean_shift(values, first, second)) < 0.1


@pytest.mark.parametrize(
    ("limit", "interval", "crossed"),
    [
        (Limit(min=0.8), (0.5, 0.79), True),
        (Limit(min=0.8), (0.7, 0.9), None),
        (Limit(min=0.8), (0.8, 0.9), False),
        (Limit(max=0.1), (0.11, 0.2), True),
        (Limit(max=0.1), (np.nan, np.nan), None),
    ],
)
def test_a_limit_is_settled_only_by_the_whole_interval(limit, interval, crossed):
    assert limit.crossed(*interval) is crossed
