import numpy as np
import pytest
from scipy import stats as scipy_stats
from sklearn.metrics import roc_auc_score
from statsmodels.stats.proportion import confint_proportions_2indep, proportion_confint

from auditloop import Limit
from auditloop.audits.recourse.methods.facts import log_p_values
from auditloop.stats.auc import auc, delong_auc
from auditloop.stats.distributions import beta, norm, student
from auditloop.stats.fisher import fisher_exact
from auditloop.stats.proportions import mover_wilson_interval, newcombe_interval, wilson
from auditloop.stats.quantiles import weighted_quantile


def test_difference_interval_is_newcombes():
    theirs = confint_proportions_2indep(56, 70, 48, 80, method="newcomb")
    assert newcombe_interval(56, 70, 48, 80) == pytest.approx(theirs)


@pytest.mark.parametrize(("p", "q", "n"), [(0.4, 0.5, 200), (0.02, 0.05, 300), (0.9, 0.3, 25)])
def test_ratio_interval_covers(p, q, n):
    rng = np.random.default_rng(0)
    low, high = mover_wilson_interval(rng.binomial(n, p, 4000), n, rng.binomial(n, q, 4000), n)
    assert 0.935 <= ((low <= p / q) & (p / q <= high)).mean() <= 0.985


def test_fast_tails_are_scipys():
    rng = np.random.default_rng(0)
    n, m = rng.integers(1, 400, (2, 300))
    a, b = rng.integers(n + 1), rng.integers(m + 1)
    exact = np.where(a * m > b * n, scipy_stats.hypergeom.sf(a - 1, n + m, a + b, n), 1)
    assert np.exp(log_p_values.fisher(a, n, b, m)) == pytest.approx(exact, rel=1e-9, abs=0)
    exact = np.where(a > 0.3 * n, scipy_stats.binom.sf(a - 1, n, 0.3), 1)
    assert np.exp(log_p_values.binomial(a, n, 0.3)) == pytest.approx(exact, rel=1e-9, abs=0)


def test_the_p_value_for_a_shift_in_means_is_no_smaller_than_the_permutation_tests():
    values, first, second = np.array([1.0, 2, 20]), np.array([4.0, 2, 6]), np.array([50.0, 20, 10])
    draws = np.random.default_rng(0).multivariate_hypergeometric((first + second).astype(int), 12, 200_000)
    exact = (draws @ values >= first @ values).mean()
    assert exact <= np.exp(log_p_values.mean_shift(np.array([0, 3]), values, first, second)[0]) < 0.1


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


@pytest.mark.parametrize("method", ["inverted_cdf", "averaged_inverted_cdf", "linear"])
def test_a_weighted_quantile_is_numpys_of_the_repeated_values(method):
    rng = np.random.default_rng(0)
    values, weight = rng.normal(size=8), np.array([1, 3, 2, 2, 4, 1, 2, 1])
    q = np.arange(1, 16) / 16
    expected = np.quantile(np.repeat(values, weight), q, method=method)
    assert weighted_quantile(values, q, weight, method) == pytest.approx(expected)


def test_the_auc_is_scikit_learns_and_its_standard_error_is_that_of_repeated_samples():
    rng = np.random.default_rng(0)
    is_positive = rng.random(400) < 0.3
    score, weight = np.round(rng.normal(is_positive), 1), rng.random(400)
    assert auc(score, is_positive, weight) == pytest.approx(roc_auc_score(is_positive, score, sample_weight=weight))
    areas, errors = np.array([delong_auc(rng.normal(1, size=150), rng.normal(size=250)) for _ in range(500)]).T
    assert areas.mean() == pytest.approx(scipy_stats.norm.cdf(1 / np.sqrt(2)), abs=0.005)
    assert errors.mean() == pytest.approx(areas.std(), rel=0.1)


@pytest.mark.quick
def test_tails_and_quantiles_are_scipys():
    p = np.array([0, 1e-12, 0.025, 0.5, 0.9, 1, np.nan, -1])[:, None]
    z = np.array([-np.inf, -2, 0, 1.5, 30, np.nan])[:, None]
    dof = np.array([0, 0.5, 1, 7.3, 1e9, np.inf, np.nan, -1])
    a = np.array([0, 0.5, 3, 1e6, 4, np.nan])
    b = np.array([5, 0.5, 40, 2e6, 0, 1])
    pairs = [
        (norm.sf(z), scipy_stats.norm.sf(z)),
        (norm.ppf(p), scipy_stats.norm.ppf(p)),
        (norm.isf(p), scipy_stats.norm.isf(p)),
        (student.sf(z, dof), scipy_stats.t.sf(z, dof)),
        (student.isf(p, dof), scipy_stats.t.isf(p, dof)),
        (beta.ppf(p, a, b), scipy_stats.beta.ppf(p, a, b)),
        (beta.isf(p, a, b), scipy_stats.beta.isf(p, a, b)),
    ]
    for ours, theirs in pairs:
        np.testing.assert_allclose(ours, theirs, rtol=1e-9, atol=1e-15)


def test_wilsons_interval_is_statsmodels():
    count = np.array([0, 1, 7.5, 20])
    np.testing.assert_allclose(wilson(count, 20, 0.01), proportion_confint(count, 20, 0.01, "wilson"), atol=1e-15)


@pytest.mark.parametrize("alternative", ["two-sided", "less"])
def test_fishers_test_is_scipys(alternative):
    rng = np.random.default_rng(0)
    tables = [*rng.integers(5, size=(60, 2, 2)), *rng.integers(300, size=(30, 2, 2))]
    tables += [*rng.poisson(3e6, size=(4, 2, 2)), [[0, 90_000], [90_000, 0]], [[90_000, 0], [0, 90_000]]]
    tables += [[[700, 650], [650, 700]], [[2, 3_000_000], [19, 4_000_000]], [[500, 3], [4, 450]]]
    for table in tables:
        expected = scipy_stats.fisher_exact(table, alternative).pvalue
        assert fisher_exact(table, alternative) == pytest.approx(expected, rel=1e-7, abs=1e-300)
