"""`gaming_agents` and `gaming_ranking`: a row for each agent and outcome."""

from typing import get_args

import numpy as np

from auditloop.audits.gaming.config import Causal
from auditloop.audits.gaming.methods.intervals import max_rate
from auditloop.audits.gaming.methods.results import ScopeResult
from auditloop.audits.gaming.methods.robustness.other_estimators import EstimatorRanking
from auditloop.audits.gaming.report import phrases
from auditloop.audits.gaming.rows.columns import Columns, text_array

_FLAGGED_ON = text_array([None, "common population", "own cases", "both"])


def agent_columns(result: ScopeResult) -> Columns:
    columns = _identity(result)
    columns |= _observed_and_expected(result)
    columns |= _common_population(result)
    columns |= _diagnostics(result)
    columns |= _flags(result)
    columns |= _niches(result)
    columns |= _money(result)
    return _in_rank_order(columns, result.comparison.common.rank.value)


def ranking_columns(result: ScopeResult) -> list[Columns]:
    """For each estimator."""
    parts = []
    for estimator, ranking in result.robustness.by_estimator.items():
        columns = _identity(result)
        columns |= {
            "estimator": text_array([estimator]),
            "observed_rate": result.comparison.observed.rate.value,
            "score": ranking.score,
            "rank": ranking.rank,
            "flagged": result.flags.is_flagged,
            "reason": _reasons(result),
        }
        if result.comparison.has_ranking:
            columns |= _of_estimator(result, estimator, ranking)
        parts.append(_in_rank_order(columns, ranking.rank))
    return parts


def _in_rank_order(columns: Columns, rank: np.ndarray) -> Columns:
    """From arrays that broadcast to agents by outcomes, to rows by outcome and in that by rank."""
    n_agents, n_outcomes = rank.shape
    by_rank = np.argsort(rank, axis=0, kind="stable")
    agent = by_rank.T.ravel()
    outcome = np.repeat(np.arange(n_outcomes), n_agents)
    ordered = {}
    for name, values in columns.items():
        whole = np.broadcast_to(values, rank.shape)
        ordered[name] = whole[agent, outcome]
    return ordered


def _identity(result: ScopeResult) -> Columns:
    scope = result.scope
    return {
        "outcome": text_array(scope.outcomes),
        "peer_group": text_array([scope.peer_group]),
        "agent": text_array(scope.names)[:, None],
        "n": scope.n[:, None],
    }


def _reasons(result: ScopeResult, if_ranked: str | None = None) -> np.ndarray:
    context = phrases.RankingRules.of(result.scope.encoder)
    reasons = []
    for reason in result.comparison.unranked:
        if reason is None:
            reasons.append(if_ranked)
        else:
            reasons.append(phrases.why_unranked(reason, context))
    return text_array(reasons)[:, None]


def _of_estimator(result: ScopeResult, estimator: str, ranking: EstimatorRanking) -> Columns:
    if estimator == "doubly_robust":
        adjusted = result.comparison.common.adjusted
        return {
            "adjusted_rate": adjusted.value,
            "ci_low": adjusted.low,
            "ci_high": adjusted.high,
        }
    if estimator in get_args(Causal):
        return {
            "adjusted_rate": ranking.score.clip(0, max_rate(result.scope.binary)),
            "reason": _reasons(result, if_ranked=phrases.NO_INTERVAL),
        }
    return {
        "flagged": False,
        "reason": _reasons(result, if_ranked=phrases.NO_ADJUSTMENT),
    }


def _observed_and_expected(result: ScopeResult) -> Columns:
    comparison = result.comparison
    observed = comparison.observed
    expected = comparison.expected
    return {
        "observed_rate": observed.rate.value,
        "observed_low": observed.rate.low,
        "observed_high": observed.rate.high,
        "observed_effective_n": observed.effective_n,
        "deterrence_low": observed.deterrence_low,
        "expected_rate": expected.value,
        "expected_low": expected.low,
        "expected_high": expected.high,
        "own_excess": comparison.own.excess,
        "own_error": comparison.own.standard_error,
        "latest_n": result.latest.weight,
        "latest_observed_rate": result.latest.observed_rate,
        "latest_expected_rate": result.latest.expected_rate,
    }


def _common_population(result: ScopeResult) -> Columns:
    common = result.comparison.common
    return {
        "adjusted_rate": common.adjusted.value,
        "ci_low": common.adjusted.low,
        "ci_high": common.adjusted.high,
        "shrunk_rate": common.shrunk_rate,
        "rank": common.rank.value,
        "rank_low": common.rank.low,
        "rank_high": common.rank.high,
        "p_top": common.p_top,
        "raw_rank": common.raw_rank,
        "excess": common.excess,
        "standard_error": common.standard_error,
        "reason": _reasons(result),
    }


def _diagnostics(result: ScopeResult) -> Columns:
    diagnostics = result.comparison.diagnostics
    if diagnostics is None:
        return {}
    by_agent = {
        "effective_n": diagnostics.effective_n,
        "overlap": diagnostics.overlap,
        "imbalance_before": diagnostics.imbalance_before,
        "imbalance_after": diagnostics.imbalance_after,
    }
    return {name: values[:, None] for name, values in by_agent.items()}


def _flags(result: ScopeResult) -> Columns:
    flags = result.flags
    steps = text_array([*result.scope.timeline.steps, None])
    onset_step = np.nan_to_num(result.onset_step, nan=-1)
    which_tests = flags.on_common_population + 2 * flags.on_own_cases
    return {
        "q_value": flags.q_value,
        "flagged": flags.is_flagged,
        "flagged_on": _FLAGGED_ON[which_tests],
        "excess_limit": result.limits.on_common_population,
        "own_limit": result.limits.on_own_cases,
        "e_value": result.e_values.of_excess,
        "e_value_flag": result.e_values.of_flag,
        "onset": steps[onset_step.astype(int)],
        "explained": result.downstream.is_explained,
        "leans_true": result.downstream.leans_true,
        "clean_review": result.has_clean_review,
        "withheld": result.is_withheld,
    }


def _niches(result: ScopeResult) -> Columns:
    columns: Columns = {}
    for cell, niche in result.niches.items():
        covariate, relation, value = niche.condition
        cells = {
            "niche": phrases.condition(covariate, relation, value),
            "niche_covariate": covariate,
            "niche_relation": relation,
            "niche_value": value,
            "niche_cases": niche.share_of_cases,
            "niche_excess": niche.share_of_excess,
        }
        for name, content in cells.items():
            if name not in columns:
                columns[name] = result.scope.full(None)
            columns[name][cell] = content
    return columns


def _money(result: ScopeResult) -> Columns:
    cases = result.money.excess_cases
    uplift = result.money.uplift
    payment = result.money.payment
    return {
        "excess_cases": cases.value,
        "excess_cases_low": cases.low,
        "excess_cases_high": cases.high,
        "excess_factor": uplift.volume,
        "uplift": uplift.amount.value,
        "uplift_low": uplift.amount.low,
        "uplift_high": uplift.amount.high,
        "cheaper": uplift.is_cheaper,
        "excess_payment": payment.value,
        "payment_low": payment.low,
        "payment_high": payment.high,
    }
