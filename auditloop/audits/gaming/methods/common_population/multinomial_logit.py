"""Two fits of a multinomial logit of the agent on the covariates: by maximum likelihood, and in closed form."""

from typing import NamedTuple

import numpy as np
from scipy.special import log_softmax
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from auditloop.audits.gaming.inputs.cases import Cases
from auditloop.core.libraries import ignoring
from auditloop.models.fitting.threads import parallel_map
from auditloop.stats.seeds import generator

FIT_CELLS = 2**21  # rows by agents, in one logistic fit
MIN_FIT_ROWS = 300  # of each agent
MAX_FIT_ROWS = 20_000


class LogitSettings(NamedTuple):
    uses_hinges: bool
    inverse_penalty: float


# Held-out likelihood chooses.
_CANDIDATES = (
    LogitSettings(False, 1.0),
    LogitSettings(False, 0.02),
    LogitSettings(False, 0.0005),
    LogitSettings(True, 0.3),
)


class LogitCoefficients(NamedTuple):
    slopes: np.ndarray  # terms by agents
    intercepts: np.ndarray

    def logits(self, terms: np.ndarray) -> np.ndarray:
        return terms @ self.slopes + self.intercepts

    def logits_by_agent(self, terms: np.ndarray) -> np.ndarray:
        """Agents by rows, in which a maximum over the agents is quick."""
        logits = self.slopes.T @ terms.T
        logits += self.intercepts[:, None]
        return logits

    def of_agents(self, agents: np.ndarray) -> "LogitCoefficients":
        return LogitCoefficients(
            slopes=self.slopes[:, agents],
            intercepts=self.intercepts[agents],
        )

    def own_logits(self, terms: np.ndarray, agent: np.ndarray) -> np.ndarray:
        """Of each row's own agent."""
        slopes = np.ascontiguousarray(self.slopes.T).take(agent, axis=0)
        linear = np.einsum("rt,rt->r", terms, slopes)
        return linear + self.intercepts[agent]


def _n_present(cases: Cases) -> int:
    n_rows = cases.total()
    return int(np.count_nonzero(n_rows))


def _rows_per_agent(cases: Cases, n_cells: int) -> int:
    """As many as make this many cells of rows by agents."""
    n_agents = _n_present(cases)
    affordable = n_cells // n_agents**2
    return max(MIN_FIT_ROWS, affordable)


def multinomial_logit(cases: Cases, settings: LogitSettings, seed: int) -> LogitCoefficients:
    """Ridge-penalised, with the intercepts that it would have if all agents were of one size."""
    n_terms = len(cases.design.bent)
    slopes = np.zeros((n_terms, cases.n_agents))
    intercepts = np.zeros(cases.n_agents)
    if _n_present(cases) < 2:
        return LogitCoefficients(slopes, intercepts)
    per_agent = _rows_per_agent(cases, FIT_CELLS)
    per_agent = min(per_agent, MAX_FIT_ROWS)
    rng = generator(seed, "propensity")
    rows = cases.stratified_rows(per_agent, rng)
    sample = cases.take(rows)
    is_used = settings.uses_hinges | ~cases.design.bent
    model = LogisticRegression(C=settings.inverse_penalty, tol=2e-4, max_iter=200)
    terms = sample.design.terms[:, is_used]
    terms = terms.astype(float)
    with ignoring(ConvergenceWarning):  # weights need no last digit, and their balance is measured and reported
        model.fit(terms, sample.agent)
    present = model.classes_
    n_fitted = len(model.coef_)  # of two agents, only the second has coefficients
    with_coefficients = present[-n_fitted:]
    cells = np.ix_(is_used, with_coefficients)
    slopes[cells] = model.coef_.T
    intercepts[with_coefficients] = model.intercept_
    n_drawn = sample.total()[present]
    sample_share = n_drawn / len(sample)
    intercepts[present] -= np.log(sample_share)
    return LogitCoefficients(slopes, intercepts)


def choose_settings(cases: Cases, seed: int) -> LogitSettings:
    per_agent = _rows_per_agent(cases, FIT_CELLS // 4)
    rng = generator(seed, "choice")
    rows = cases.stratified_rows(per_agent, rng)
    is_held_out = cases.fold[rows] == 0
    training_rows = rows[~is_held_out]
    test_rows = rows[is_held_out]
    train = cases.take(training_rows)
    test = cases.take(test_rows)
    n_train = train.total().clip(min=1e-9)
    log_prior = np.log(n_train)

    def log_loss(settings: LogitSettings) -> float:
        fit = multinomial_logit(train, settings, seed)
        return _log_loss(fit, log_prior, test)

    losses = parallel_map(log_loss, _CANDIDATES)
    best = int(np.argmin(losses))
    return _CANDIDATES[best]


def _log_loss(fit: LogitCoefficients, log_prior: np.ndarray, test: Cases) -> float:
    logits = fit.logits(test.design.terms)
    logits += log_prior
    log_probability = log_softmax(logits, axis=1)
    rows = np.arange(len(test))
    of_own_agent = log_probability[rows, test.agent]
    log_likelihood = of_own_agent.sum()
    return -float(log_likelihood)


def linear_discriminant(cases: Cases) -> LogitCoefficients:
    """Linear discriminant analysis: the same form in one pass. Each agent's mean is shrunk by empirical Bayes."""
    terms = cases.design.straight
    n = cases.total()
    means = cases.mean(terms).astype(float)
    totals = n @ means
    grand_mean = totals / len(cases)
    whitening = _whitening(terms, means, n)
    deviations = means - grand_mean
    whitened = deviations @ whitening
    axes, offsets = _shrunk_offsets(whitened, n)

    straight_slopes = whitening @ axes @ offsets.T
    is_straight = ~cases.design.bent
    n_terms = len(is_straight)
    slopes = np.zeros((n_terms, cases.n_agents))
    slopes[is_straight] = straight_slopes
    squared_distance = (offsets**2).sum(axis=1)
    at_grand_mean = grand_mean @ straight_slopes
    intercepts = -at_grand_mean - squared_distance / 2
    return LogitCoefficients(slopes, intercepts)


def _whitening(terms: np.ndarray, means: np.ndarray, n: np.ndarray) -> np.ndarray:
    """The matrix that makes the covariance within agents the identity."""
    total_squares = terms.T @ terms
    between_squares = (means.T * n) @ means
    within_squares = total_squares - between_squares
    covariance = within_squares / len(terms)
    variance, axes = np.linalg.eigh(covariance)
    # The floor keeps a term that is constant within agents: it is just what tells them apart.
    variance = variance.clip(min=1e-3)
    return axes / np.sqrt(variance)


def _shrunk_offsets(offsets: np.ndarray, n: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The principal axes of the agents' whitened means, and the posterior means along them."""
    n_rows = n.sum()
    squares = (offsets.T * n) @ offsets
    covariance = squares / n_rows
    variance, axes = np.linalg.eigh(covariance)
    from_sampling = np.count_nonzero(n) / n_rows
    tau2 = variance - from_sampling
    tau2 = tau2.clip(min=0)
    sampling_variance = 1 / n.clip(min=1e-9)
    total_variance = tau2 + sampling_variance[:, None]
    reliability = tau2 / total_variance
    return axes, offsets @ axes * reliability
