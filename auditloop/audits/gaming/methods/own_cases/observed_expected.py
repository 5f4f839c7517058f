"""The observed/expected test: what an agent reported, against what its peers would have for the very same cases.

This is indirect standardisation with overdispersion (Spiegelhalter, 2005), under the null of `poisson_lognormal`. The
peers' level and the variation between agents come from the inliers, by a forward search: the highest quarter is set
aside, and each of those agents comes back unless it stands out from the rest.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from auditloop.audits.gaming.inputs.scopes import Scope
from auditloop.audits.gaming.methods.cluster_sums import ReportSums
from auditloop.audits.gaming.methods.intervals import Z, max_rate
from auditloop.audits.gaming.methods.own_cases.case_mix import CaseMixModel
from auditloop.audits.gaming.methods.own_cases.poisson_lognormal import PoissonLognormal
from auditloop.stats.estimate import Estimate, Numbers

MIN_AGENTS = 5  # with fewer, the variation between agents cannot be estimated
SET_ASIDE = 0.25  # of the agents, at first
OUTLIER_P = 0.001  # the p-value under which an agent stays aside
OUTLIER_FAMILY_P = 0.02  # the same over all agents; among few, one that is near a flag must not come back
MAX_ROUNDS = 8
FEW_DOF = 7  # with fewer, Student's tail is heavy enough as it is
MEDIAN_CHI2 = 0.455  # with one degree of freedom
MIN_EXPECTED = 0.1  # of the peers' rate, since a linear model can go below 0
PRIOR_CV2 = 0.5  # the scale of the prior on the squared coefficient of variation between agents, which is centred on 0


@dataclass(frozen=True)
class ObservedExpected:
    """The fitted test. Arrays are tested agents by outcomes."""

    agents: np.ndarray
    case_mix: CaseMixModel
    level: np.ndarray  # by outcome: the peers' rate for the average case mix
    rate: np.ndarray
    null: PoissonLognormal
    depth_factor: np.ndarray | None = None  # by which `coding_depth` has raised the expected rates

    def position(self, agent: Numbers) -> Numbers:
        """Of one or more of the scope's agents, among those tested."""
        return np.searchsorted(self.agents, agent)

    def expected_rate(self, shift: np.ndarray, position: Numbers, outcome: int) -> np.ndarray:
        """Of some of the cases of the tested agents at `position`, whose case mix gives this shift."""
        rate = self.level[outcome] + shift
        if self.depth_factor is not None:
            rate = rate * self.depth_factor[position, outcome]
        least = MIN_EXPECTED * self.null.expected[position, outcome]
        return np.clip(rate, least, self.null.max_rate)


@dataclass(frozen=True)
class OwnCaseEstimates:
    """Agents by outcomes, with NaN for an agent that was not tested."""

    expected: Estimate
    excess: np.ndarray
    standard_error: np.ndarray
    p_value: np.ndarray

    @classmethod
    def of(cls, scope: Scope, test: ObservedExpected | None) -> "OwnCaseEstimates":
        if test is None:
            unknown = scope.full()
            expected = Estimate(unknown, unknown, unknown)
            return cls(expected, unknown, unknown, unknown)
        null = test.null
        agents = test.agents
        log_error = np.sqrt(np.log1p(null.model_cv2))
        factor = np.exp(Z * log_error)
        high = np.minimum(null.expected * factor, null.max_rate)
        expected = Estimate(
            value=scope.expand(null.expected, agents),
            low=scope.expand(null.expected / factor, agents),
            high=scope.expand(high, agents),
        )
        return cls(
            expected=expected,
            excess=scope.expand(test.rate - null.expected, agents),
            standard_error=scope.expand(null.standard_error(test.rate), agents),
            p_value=scope.expand(null.p_value(test.rate), agents),
        )


class _BetweenAgents(NamedTuple):
    cv2: np.ndarray  # by outcome
    max_share: np.ndarray  # by agent and outcome: how much of its total's variance that could be


def fit_observed_expected(
    case_mix: CaseMixModel,
    sums: ReportSums,
    agents: np.ndarray,
    efficiency: float,
) -> ObservedExpected:
    """`efficiency` is the share of its degrees of freedom that the variation between agents gets, down to FEW_DOF."""
    sums = sums.take(agents)
    rate = sums.mean
    shift = case_mix.shift(case_mix.agent_means)
    peers = _PeerModel(
        sums=sums,
        shift=shift[agents],
        leverage=case_mix.leverage[agents, None],
    )
    everyone = np.ones(rate.shape, dtype=bool)
    between_cv2 = np.zeros(rate.shape[1])
    level, null = peers.null(everyone, between_cv2)
    is_inlier = _below_top_quarter(rate, null)
    outlier_p = max(OUTLIER_P, OUTLIER_FAMILY_P / len(agents))
    for _ in range(MAX_ROUNDS):
        for _ in range(2):  # the level and the variation each rest on the other
            level, null = peers.null(is_inlier, between_cv2)
            between_cv2, max_share = _between_agents(sums, null, is_inlier)
        dof = _between_dof(is_inlier, efficiency)
        null = replace(
            null,
            between_cv2=np.broadcast_to(between_cv2, rate.shape),
            dof=dof / max_share**2,  # Satterthwaite's
        )
        is_unremarkable = null.p_value(rate) > outlier_p
        is_returning = is_unremarkable & ~is_inlier
        if not is_returning.any():
            break
        is_inlier |= is_returning
    return ObservedExpected(
        agents=agents,
        case_mix=case_mix,
        level=level,
        rate=rate,
        null=null,
    )


def _below_top_quarter(rate: np.ndarray, null: PoissonLognormal) -> np.ndarray:
    z = (rate - null.expected) / null.standard_error(null.expected)
    highest_first = np.argsort(-z, axis=0, kind="stable")
    position = np.argsort(highest_first, axis=0)
    n_set_aside = np.ceil(SET_ASIDE * len(rate))
    return position >= n_set_aside


def _between_dof(is_inlier: np.ndarray, efficiency: float) -> np.ndarray:
    dof = is_inlier.sum(axis=0) - 1
    least = np.minimum(dof, FEW_DOF)
    return np.maximum(efficiency * dof, least)


def _complement(rate: np.ndarray, binary: bool) -> Numbers:
    """The binomial variance over the Poisson one: 1 - p for a yes or no, and 1 for an amount."""
    if binary:
        return (1 - rate).clip(min=0.01)
    return 1


@dataclass(frozen=True)
class _PeerModel:
    """Tested agents by outcomes."""

    sums: ReportSums
    shift: np.ndarray  # of the rate, by the agent's case mix
    leverage: np.ndarray

    def null(self, is_inlier: np.ndarray, between_cv2: np.ndarray) -> tuple[np.ndarray, PoissonLognormal]:
        """The peers' level (the inverse-variance mean of the inliers' rates less their shifts), and the null."""
        sums = self.sums
        design_effect = sums.pooled_design_effect(is_inlier)
        peer_weight = (sums.weight * is_inlier).sum(axis=0)
        peer_total = (sums.outcome * is_inlier).sum(axis=0)
        half_an_event = design_effect / 2
        peer_rate = np.maximum(peer_total, half_an_event) / peer_weight
        case_variance = design_effect * _complement(peer_rate, sums.binary) * peer_rate
        sampling_variance = case_variance / sums.weight
        between_variance = between_cv2 * peer_rate**2
        precision = is_inlier / (sampling_variance + between_variance)
        total_precision = precision.sum(axis=0)
        unshifted = sums.mean - self.shift
        level = (precision * unshifted).sum(axis=0) / total_precision

        shift_error = np.sqrt(self.leverage * case_variance)
        least = np.maximum(shift_error, MIN_EXPECTED * peer_rate)
        least = np.minimum(least, peer_rate)
        least = np.maximum(least, half_an_event / peer_weight)
        expected = np.maximum(level + self.shift, least)
        if sums.binary:
            expected = expected.clip(max=1)
            dispersion = np.maximum(sums.design_effect, design_effect)
            dispersion *= _complement(expected, binary=True)
            own_case_variance = design_effect * expected * (1 - expected)
        else:
            # Larger amounts vary more.
            relative_size = np.maximum(expected / peer_rate, 1)
            dispersion = np.maximum(sums.design_effect, design_effect * relative_size)
            own_case_variance = design_effect * expected
        shift_variance = self.leverage * np.maximum(case_variance, own_case_variance)
        model_variance = shift_variance + 1 / total_precision
        null = PoissonLognormal(
            weight=sums.weight,
            expected=expected,
            dispersion=dispersion,
            model_cv2=model_variance / expected**2,
            between_cv2=between_cv2,
            dof=np.array(np.inf),
            max_rate=np.array(max_rate(sums.binary)),
        )
        return level, null


def _between_agents(sums: ReportSums, null: PoissonLognormal, is_inlier: np.ndarray) -> _BetweenAgents:
    """The squared coefficient of variation of observed over expected among inliers, by the method of moments.

    It is shrunk towards 0 as far as few events leave it uncertain.
    """
    design_effect = sums.pooled_design_effect(is_inlier)
    dispersion = design_effect * _complement(null.expected, sums.binary)
    sampling_cv2 = dispersion / (sums.weight * null.expected)
    # The error of the level is common to all, and so is no part of how far they differ.
    common_cv2 = np.where(is_inlier, null.model_cv2, np.inf).min(axis=0)
    error_cv2 = sampling_cv2 + null.model_cv2 - common_cv2
    k = is_inlier.sum(axis=0)
    relative_excess = sums.mean / null.expected - 1
    squares = relative_excess**2 * k / (k - 1)
    weight = is_inlier / (error_cv2 + null.between_cv2) ** 2
    by_moments = np.average(squares - error_cv2, axis=0, weights=weight)
    # Setting agents aside narrows the rest. The median of them all is moved neither by that nor by a few gamers.
    by_median = np.median(squares / MEDIAN_CHI2 - error_cv2, axis=0)
    cv2 = np.maximum(by_moments.clip(min=0), by_median)

    information = (is_inlier / error_cv2**2).sum(axis=0)
    cv2_variance = 2 / information  # if agents did not differ
    prior_variance = PRIOR_CV2**2
    reliability = prior_variance / (prior_variance + cv2_variance)
    upper_cv2 = reliability * (cv2 + 2 * np.sqrt(cv2_variance))
    total_cv2 = upper_cv2 + sampling_cv2 + null.model_cv2
    return _BetweenAgents(
        cv2=reliability * cv2,
        max_share=upper_cv2 / total_cv2,
    )
