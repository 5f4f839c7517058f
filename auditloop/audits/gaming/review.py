"""Which cases to pull: a random sample of an agent's reports, stratified by money."""

import hashlib
from collections.abc import Callable

import numpy as np
import pandas as pd

from auditloop.audits.gaming.comparing import Compared
from auditloop.audits.gaming.investigating import since_onset
from auditloop.core import values
from auditloop.core.stats import generator

MAX_STRATA = 4
MIN_DRAWN = 5  # from a stratum


def review_samples(
    compared: Compared, ranks: pd.Series, source_of: Callable[[np.ndarray], list[str]], id_column: str | None, seed: int
) -> list[pd.DataFrame]:
    """For every flag and, without `codes`, the top of `ranks` too."""
    comparison, agents = compared.comparison, compared.agents
    claims, config = comparison.claims, comparison.claims.config
    next_in_line = () if config.codes else ranks.dropna().nsmallest(config.review).index
    chosen = agents.assign(rank=ranks)[agents["flagged"] | agents.index.isin(next_in_line)]
    samples = []
    for place, agent in chosen.sort_values("rank", kind="stable").iterrows():
        outcome, code = divmod(place, len(comparison.agents))
        places, amounts = comparison.reported(outcome)
        own = places[(comparison.agent_of(comparison.rows[places]) == code) & (amounts > 0)]
        own = since_onset(comparison, own, agent.get("onset_step", np.nan))
        rows, reported = comparison.rows[own], amounts[np.searchsorted(places, own)]
        paid = claims.payments.paid[rows] if config.paid else reported * (config.payment or np.nan)
        money = reported if np.isnan(paid).all() else np.nan_to_num(paid, nan=np.nanmedian(paid))
        sample = draw(money, config.cases, generator(seed, "review", agent["agent"], agent["outcome"]))
        if sample.empty:
            continue
        drawn = rows[sample.index]
        sample = sample.assign(row=drawn, reported=reported[sample.index], paid=paid[sample.index])
        sample["stratum_paid"] = np.nan if np.isnan(paid).all() else sample["stratum_paid"]
        sample["source"] = source_of(drawn)
        if id_column:
            sample["id"] = claims.frame[id_column].iloc[drawn].astype(object).map(values.show, "ignore").to_numpy()
        if claims.periods is not None:
            sample["period"] = np.asarray(claims.periods[drawn], dtype=object)
        sample = sample.assign(**agent[["outcome", "agent", "rank", "flagged"]])
        samples.append(sample.assign(sample=_name(sample)))
    return samples


def draw(money: np.ndarray, count: int, rng: np.random.Generator) -> pd.DataFrame:
    """Indexed by place in `money`. Stratum 1 holds the largest amounts."""
    parts = []
    for number, (places, size) in enumerate(_strata(money, count) if count and len(money) else (), 1):
        described = {"stratum": number, "stratum_size": len(places), "stratum_drawn": size}
        drawn = np.sort(rng.choice(places, size, replace=False))
        parts.append(pd.DataFrame(described | {"stratum_paid": money[places].sum()}, drawn))
    return pd.concat(parts).assign(strata=len(parts)) if parts else pd.DataFrame()


def _strata(money: np.ndarray, count: int) -> list[tuple[np.ndarray, int]]:
    """A case so large that it would be drawn anyway is taken for certain. The rest are cut into equal sums."""
    order = np.argsort(-money, kind="stable")
    if len(order) <= count:
        return [(order, len(order))]
    left = np.cumsum(money[order][::-1])[::-1]
    is_huge = money[order][:count] * (count - np.arange(count)) > left[:count]
    n_certain = min(int(is_huge.cumprod().sum()), count // 2)
    strata = [(order[:n_certain], n_certain)] if n_certain else []
    rest, count = order[n_certain:], count - n_certain
    n_strata = min(MAX_STRATA, max(1, count // MIN_DRAWN))
    so_far = np.cumsum(money[rest])
    edges = money[rest][np.searchsorted(so_far, so_far[-1] * np.arange(1, n_strata) / n_strata)]
    cuts = np.unique(np.searchsorted(-money[rest], -edges, side="right"))  # equal amounts stay together
    parts = [part for part in np.split(rest, cuts) if len(part)]
    sizes = np.zeros(len(parts), dtype=int)
    sums, room = np.array([money[part].sum() for part in parts]), np.array([len(part) for part in parts])
    for _ in range(count):
        need = np.where(sizes < 2, np.inf, sums / (sizes + 1))
        sizes[np.where(sizes < room, need, -1).argmax()] += 1
    return [*strata, *zip(parts, sizes.tolist(), strict=True)]


def _name(sample: pd.DataFrame) -> str:
    """The same for the same draw, so that the verdicts on several periods' samples can be given back together."""
    drawn = sample[["outcome", "agent", "row", "stratum", "stratum_size", "paid"]].to_csv(index=False)
    when = ",".join(map(str, sample.get("period", ())))
    return "sample-" + hashlib.sha256((drawn + when).encode()).hexdigest()[:8]
