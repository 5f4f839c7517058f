"""A loan book whose underwriters see a signal that the log lacks, so that the declined are riskier than they look."""

from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

from auditloop.datasets.simulate.draws import bernoulli

_SIGNAL_IN_RISK = 0.7  # log odds of default, for a standard deviation of the signal
_SIGNAL_IN_DECISION = 0.95
_CUTOFF = -1.0  # on the log odds of default by the logged features
_NODES = 24


class LoanBook(NamedTuple):
    log: pd.DataFrame  # `repaid` is missing for the declined
    would_repay: np.ndarray
    confounding: float  # the greatest odds ratio of default, declined to approved, among applicants who look alike


def loan_book(
    n: int = 30_000,
    seed: int = 0,
    *,
    stricter: float = 0.0,
    shape: Literal["plain", "uneven"] = "plain",
    cutoff: bool = False,
) -> LoanBook:
    """Simulate applications of groups A and B.

    Args:
        n: The applications.
        seed: The same seed gives the same rows.
        stricter: What is added to the log odds of a decline in group B.
        shape: In a `plain` book, B has 40% of the rows and is like A. In an `uneven` one it has 8%, its signal says
            more, and risk is not linear in the features.
        cutoff: Whether all beyond a cutoff on the features are declined. They are far riskier than the trend says.
    """
    rng = np.random.default_rng(seed)
    is_uneven = shape == "uneven"
    in_b = rng.random(n) < (0.08 if is_uneven else 0.4)
    credit, debt, income, signal = rng.standard_normal((4, n))
    risk = -1.8 - 0.7 * credit + 0.45 * debt - 0.2 * income
    signal_in_risk = np.full(n, _SIGNAL_IN_RISK)
    if is_uneven:
        risk = -2.2 - 0.8 * np.tanh(1.5 * credit) + 0.3 * debt**2 + 0.9 * (debt > 0.5) * (income < 0)
        signal_in_risk = np.where(in_b, 0.75, 0.4)
    severity = 1.3 * (risk + 0.9) + stricter * in_b
    is_beyond_cutoff = cutoff & (risk > _CUTOFF)
    is_declined = bernoulli(rng, expit(severity + _SIGNAL_IN_DECISION * signal)) | is_beyond_cutoff
    defaults = bernoulli(rng, expit(risk + signal_in_risk * signal + 2.5 * is_beyond_cutoff))
    log = pd.DataFrame(
        {
            "group": np.where(in_b, "B", "A"),
            "credit_score": np.round(690 + 50 * credit, 1),
            "debt_ratio": np.round(35 + 8 * debt, 2),
            "income": np.round(55_000 * np.exp(0.4 * income)),
            "approved": (~is_declined).astype(int),
            "repaid": np.where(is_declined, np.nan, ~defaults),
        }
    )
    odds_ratios = _odds_ratios(risk, signal_in_risk, severity)
    return LoanBook(log, ~defaults, float(odds_ratios[~is_beyond_cutoff].max()))


def _odds_ratios(risk: np.ndarray, signal_in_risk: np.ndarray, severity: np.ndarray) -> np.ndarray:
    """For each row's features, by Gauss-Hermite quadrature over the signal."""
    signal, mass = np.polynomial.hermite_e.hermegauss(_NODES)
    default = expit(risk[:, None] + signal_in_risk[:, None] * signal)
    decline = expit(severity[:, None] + _SIGNAL_IN_DECISION * signal)

    def odds_among(chosen: np.ndarray) -> np.ndarray:
        return ((chosen * default) @ mass) / ((chosen * (1 - default)) @ mass)

    return odds_among(decline) / odds_among(1 - decline)
