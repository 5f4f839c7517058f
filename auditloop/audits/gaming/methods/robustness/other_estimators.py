"""The ranking under each estimator, and how far it agrees with that of `doubly_robust`."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.stats import kendalltau

from auditloop.audits.gaming.inputs.scope_rows import ScopeRows
from auditloop.audits.gaming.methods.common_population.ranking import ranks
from auditloop.audits.gaming.methods.common_population.weights import WeightedCases
from auditloop.audits.gaming.methods.comparison import ScopeComparison
from auditloop.audits.gaming.methods.estimators.registry import ESTIMATORS
from auditloop.core.progress import counted


@dataclass(frozen=True)
class EstimatorRanking:
    """Agents by outcomes; NaN for an unranked agent."""

    score: np.ndarray
    rank: np.ndarray

    @classmethod
    def of(cls, score: np.ndarray, is_ranked: np.ndarray) -> "EstimatorRanking":
        score = np.where(is_ranked[:, None], score, np.nan)
        rank = ranks(np.nan_to_num(score, nan=-np.inf), axis=0)
        return cls(score, np.where(np.isnan(score), np.nan, rank))


@dataclass(frozen=True)
class RankAgreement:
    outcome: str
    estimator: str
    tau: float  # Kendall's
    top_shared: float


def rank_by_estimators(
    comparison: ScopeComparison,
    sample: ScopeRows | None = None,
    weighted: WeightedCases | None = None,
) -> dict[str, EstimatorRanking]:
    """The sample, and its cases with their weights, are needed if an estimator has to be fitted."""
    common = comparison.common
    is_ranked = common.is_ranked
    rankings: dict[str, EstimatorRanking] = {}
    for name in counted(comparison.scope.config.estimators, "estimators"):
        if name == "doubly_robust" or not comparison.has_ranking:
            rankings[name] = EstimatorRanking(common.shrunk_rate, common.rank.value)
        elif name == "payout":
            raw_rate = comparison.observed.rate.value
            rankings[name] = EstimatorRanking.of(raw_rate, is_ranked)
        else:
            assert sample is not None and weighted is not None
            score = _fit_each_outcome(name, sample, weighted, is_ranked)
            rankings[name] = EstimatorRanking.of(score, is_ranked)
    return rankings


def _fit_each_outcome(name: str, sample: ScopeRows, weighted: WeightedCases, is_ranked: np.ndarray) -> np.ndarray:
    estimator = ESTIMATORS[name]
    scores = []
    for outcome in range(sample.scope.n_outcomes):
        reported = sample.outcome(outcome)[weighted.cases.rows]
        cases = replace(weighted.cases, outcome=reported)
        of_outcome = replace(weighted, cases=cases)
        scores.append(estimator(of_outcome, is_ranked))
    return np.column_stack(scores)


def rank_agreements(comparison: ScopeComparison, rankings: dict[str, EstimatorRanking]) -> list[RankAgreement]:
    if not comparison.has_ranking:
        return []
    scope = comparison.scope
    top = scope.config.top
    agreements = []
    for position, outcome in enumerate(scope.outcomes):
        cells = comparison.common.is_ranked, position
        reference = comparison.common.rank.value[cells]
        for name, ranking in rankings.items():
            if name == "doubly_robust":
                continue
            rank = ranking.rank[cells]
            is_shared = np.isin(_top(rank, top), _top(reference, top))
            agreement = RankAgreement(
                outcome=outcome,
                estimator=name,
                tau=kendalltau(rank, reference).statistic,
                top_shared=is_shared.mean(),
            )
            agreements.append(agreement)
    return agreements


def _top(rank: np.ndarray, n: int) -> np.ndarray:
    return np.argsort(rank, kind="stable")[:n]
