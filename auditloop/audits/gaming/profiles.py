"""What an investigator is told of each agent."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import norm

from auditloop.audits.gaming.cases import Cases
from auditloop.audits.gaming.config import GamingConfig
from auditloop.audits.gaming.doubly_robust import Rates, amount_interval, at_least_typical
from auditloop.audits.gaming.ranking import Flags, rank_uncertainty, ranks, shrink
from auditloop.audits.gaming.study import Study
from auditloop.core.sampling import Sampling
from auditloop.core.stats import ALPHA, generator, q_values, share, wilson

MAX_PAIRED = 1000
_Z = norm.isf(ALPHA / 2)


def observed(cases: Cases, names: list[str], config: GamingConfig) -> pd.DataFrame:
    """What can be said of every agent, ranked or not, indexed by its code."""
    n = cases.total()
    total = cases.total(cases.weight)
    rate = share(cases.total(cases.weight * cases.outcome), total)
    if cases.binary:
        sampling = Sampling(cases.weight, cases.patient if config.patient else None)
        tally = sampling.tally(cases.agent, cases.n_agents, cases.outcome)
        low, high = wilson(tally.hits, tally.size)
    else:
        size = share(total**2, cases.cluster_squares(cases.weight))
        strays = cases.cluster_squares(cases.weight * (cases.outcome - rate[cases.agent]))
        variance = share(strays * share(size, size - 1), total**2)
        low, high = amount_interval(rate, at_least_typical(variance, rate, size), size)
    # R'(d) / c'(d): the true rate is at least 0, so the overstatement is at most the whole rate.
    deterrence = share(
        (config.reward_power or 1) / config.cost_power, rate ** (config.cost_power - config.reward_power)
    )
    columns = {"agent": names, "n": n, "observed_rate": rate, "observed_low": low, "observed_high": high}
    return pd.DataFrame(columns | {"deterrence_low": deterrence, "flagged": False})


def with_ranking(agents: pd.DataFrame, study: Study, rates: Rates, flags: Flags, config: GamingConfig) -> pd.DataFrame:
    own = agents.loc[rates.agents]
    mean, variance = shrink(rates)
    excess_cases = study.cases.total(study.cases.weight)[rates.agents] * (
        own["observed_rate"].to_numpy() - rates.expected
    )
    reach = _Z * np.sqrt(np.pi / 2 * (np.median(rates.cautious_variance) + flags.spread**2) / len(mean))
    columns = {
        "adjusted_rate": rates.adjusted,
        "ci_low": rates.low,
        "ci_high": rates.high,
        "expected_rate": rates.expected,
        "expected_low": (rates.expected - reach).clip(min=0),
        "expected_high": (rates.expected + reach).clip(max=1 if study.cases.binary else None),
        "shrunk_rate": mean,
        "rank": ranks(mean),
        **rank_uncertainty(mean, variance, config.review, study.seed),
        "raw_rank": ranks(own["observed_rate"].to_numpy()),
        "excess": flags.excess,
        "standard_error": flags.error,
        "q_value": flags.q,
        "excess_cases": excess_cases,
        "excess_payment": excess_cases * (config.payment or np.nan),
        "e_value": _e_value(share(rates.adjusted, flags.median), flags.flagged),
        "e_value_flag": _e_value(share(rates.adjusted, flags.median + flags.bar), flags.flagged),
    }
    flagged = agents.index.isin(rates.agents[flags.flagged])
    return agents.assign(flagged=flagged).join(pd.DataFrame(columns, index=rates.agents))


def _e_value(ratio: np.ndarray, flagged: np.ndarray) -> np.ndarray:
    """VanderWeele and Ding: the risk ratio that a confounder needs with both the agent and the outcome."""
    ratio = ratio.clip(min=1)
    return np.where(flagged, ratio + np.sqrt(ratio * (ratio - 1)), np.nan)


def pairs(names: list[str], rates: Rates, binary: bool) -> pd.DataFrame:
    order = np.argsort(-shrink(rates)[0], kind="stable")[:MAX_PAIRED]
    first, second = (order[side] for side in np.triu_indices(len(order), 1))
    effect = rates.adjusted[first] - rates.adjusted[second]
    error = np.sqrt(rates.variance[first] + rates.variance[second])
    agent = pd.array(names, dtype="str").take(rates.agents)
    columns = {"agent": agent.take(first), "other": agent.take(second), "effect": effect}
    most = 1 if binary else np.inf
    columns |= {"ci_low": np.maximum(effect - _Z * error, -most), "ci_high": np.minimum(effect + _Z * error, most)}
    return pd.DataFrame(columns | {"q_value": q_values(2 * norm.sf(np.abs(effect) / error))})


def review_sample(cases: Cases, headline: pd.DataFrame, config: GamingConfig, seed: int) -> list[dict[str, Any]]:
    """A simple random sample of each top agent's reported cases, so that what a review finds can be extrapolated."""
    sample = []
    for code, agent in headline.dropna(subset="rank").nsmallest(config.review, "rank").iterrows():
        reported = np.flatnonzero((cases.agent == code) & (cases.outcome > 0))
        drawn = generator(seed, "review", agent["agent"]).permutation(reported)[: config.cases]
        key = {"agent": agent["agent"], "rank": agent["rank"]}
        sample += [key | {"row": cases.rows[case], "reported": cases.outcome[case]} for case in np.sort(drawn)]
    return sample
