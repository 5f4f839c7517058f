"""What the monitor adds up of the gaming audit: each agent's excess and false reports, on every outcome or code."""

from dataclasses import fields, replace
from functools import partial

import numpy as np
import pandas as pd

from auditloop.audits.gaming.findings.about import about_agent
from auditloop.audits.gaming.inputs.families import LEVELS
from auditloop.audits.gaming.inputs.scopes import MIN_CODE_LINES
from auditloop.audits.gaming.methods.intervals import Z
from auditloop.audits.gaming.methods.power import material_excess
from auditloop.audits.gaming.report.messages import read_as_claims
from auditloop.core.excesses import Excesses
from auditloop.core.findings import Limit
from auditloop.core.reviews import Review
from auditloop.core.watch import Watch
from auditloop.reports.kit.view import Source
from auditloop.stats.estimate import ALPHA

_FLAG = ["outcome", "agent"]
_SCOPE = ["outcome", "peer_group"]


def watches(source: Source) -> list[Watch]:
    settings = source.config["gaming"]
    column = settings["agent"]
    about = partial(about_agent, column)
    agents = _compared(source, "gaming_agents")
    shares = source.read("gaming_misreporting").to_pandas()
    of_run = partial(Excesses, column, about, reviews=_reviews(source))
    excess = Watch(
        check="excess",
        measure="excess over its peers",
        form="outlier",
        readings=[],
        least=settings.get("min_excess") or 0.0,
        excesses=_excesses(source, of_run, agents, shares),
    )
    misreporting = Watch(
        check="misreporting",
        measure="estimated share of false reports",
        form="outlier",
        readings=[],
        limit=Limit(max=0),
        closes_with="excess",
        excesses=of_run(rows=_of_false_reports(agents, shares), is_share=True),
    )
    if "levels" not in settings:
        return [excess, misreporting]
    rows = _of_levels(_compared(source, "gaming_levels"), settings.get("false_discovery_rate", ALPHA))
    on_levels = replace(excess, unit="share", excesses=of_run(rows=rows))
    return [excess, on_levels, misreporting]


def _excesses(source: Source, of_run: partial[Excesses], agents: pd.DataFrame, shares: pd.DataFrame) -> Excesses:
    settings = source.config["gaming"]
    agents = _with_money(_with_innocent_causes(agents, shares))
    agents["relative_q"] = agents["q_value"] / settings.get("false_discovery_rate", ALPHA)
    if "codes" not in settings:
        summaries = source.read("gaming_summary").to_pandas()
        return of_run(rows=_of_outcomes(agents, summaries))
    rare = _compared(source, "gaming_rare_codes")
    if source.rows("findings", kind=[read_as_claims.kind]):
        agents = _with_depth_as_imbalance(agents)
    parts = [_of_audited_codes(agents), _of_rare_codes(rare)]
    return of_run(
        rows=pd.concat(parts, ignore_index=True),
        are_counts=True,
        min_reports=MIN_CODE_LINES,
        is_complete=source.has("gaming_rare_codes"),
    )


def _reviews(source: Source) -> list[Review]:
    table = source.read("gaming_overpayment")
    names = [field.name for field in fields(Review)]
    reviews = []
    for row in table.select(names).to_pylist():
        known = {name: cell for name, cell in row.items() if cell is not None}
        reviews.append(Review(**known))
    return reviews


def _compared(source: Source, table: str) -> pd.DataFrame:
    """Its rows on the agents that have cases, and a peer group if one is asked for."""
    rows = source.read(table).to_pandas()
    if "peers" in source.config["gaming"]:
        rows = rows.dropna(subset="peer_group")
    return rows[rows["n"] > 0]


def _with_innocent_causes(agents: pd.DataFrame, shares: pd.DataFrame) -> pd.DataFrame:
    """With what could show that an excess is innocent."""
    shares = shares[_FLAG].assign(
        false_share=shares["estimate"],
        false_share_error=shares["standard_error"],
    )
    agents = agents.merge(shares, how="left", on=_FLAG)
    rate = agents["observed_rate"]
    is_withheld = agents["withheld"].eq(True) | agents["explained"].eq(True)
    return agents.assign(
        false_rate=agents["false_share"] * rate,
        false_error=agents["false_share_error"] * rate,
        cheaper=agents["cheaper"].astype(float),
        withheld=is_withheld.astype(float).where(agents["flagged"]),
    )


def _with_money(agents: pd.DataFrame) -> pd.DataFrame:
    factor = agents["excess_factor"].fillna(1)
    return agents.assign(
        cases=agents["latest_n"],
        cases_rate=agents["latest_observed_rate"],
        cases_expected=agents["latest_expected_rate"],
        uplift=agents["uplift"] * factor,
        uplift_low=agents["uplift_low"] * factor,
        uplift_high=agents["uplift_high"] * factor,
    )


def _of_false_reports(agents: pd.DataFrame, shares: pd.DataFrame) -> pd.DataFrame:
    """The share that matters is that of an agent with twice its peers' odds of a report, which is (1 - p) / 2."""
    peers = agents[[*_FLAG, "peer_group", "expected_rate"]]
    shares = shares.dropna(subset="estimate").merge(peers, on=_FLAG)
    relative_q = shares["q_value"] / ALPHA
    rows = shares.assign(
        value=shares["estimate"],
        error=shares["standard_error"],
        as_percent=True,
        matters=(1 - shares["expected_rate"]) / 2,
        withheld=np.where(relative_q <= 1, 0, np.nan),
        relative_q=relative_q,
        rate=1.0,
    )
    return rows.reindex(columns=Excesses.COLUMNS)


def _of_outcomes(agents: pd.DataFrame, summaries: pd.DataFrame) -> pd.DataFrame:
    """As in its finding: on the common population, unless the agent has no place there or stands out only off it."""
    summaries = summaries[summaries["n_ranked"] > 0]
    material = []
    for summary in summaries.itertuples():
        material.append(material_excess(summary.median_rate, summary.binary, summary.spread))
    summaries = summaries[_SCOPE].assign(as_percent=summaries["binary"], matters=material)
    agents = agents.merge(summaries, on=_SCOPE)
    on_own_cases = agents["flagged_on"] == "own cases"
    on_own_cases |= agents["excess"].isna()
    on_own_cases &= agents["own_excess"].notna()
    rows = agents.assign(
        value=agents["own_excess"].where(on_own_cases, agents["excess"]),
        error=agents["own_error"].where(on_own_cases, agents["standard_error"]),
        rate=agents["observed_rate"].where(on_own_cases, agents["adjusted_rate"]),
    )
    return rows.dropna(subset="value").reindex(columns=Excesses.COLUMNS)


def _with_depth_as_imbalance(agents: pd.DataFrame) -> pd.DataFrame:
    """A rare code is set against the peers' crude rate, which is too low for an agent that lists more codes a claim."""
    codes_a_claim = agents.groupby("agent")["observed_rate"].transform("sum")
    of_peers = codes_a_claim.groupby(agents["peer_group"], dropna=False).transform("median")
    depth = (codes_a_claim / of_peers).clip(lower=1)
    return agents.assign(imbalance_before=agents["imbalance_before"] + np.log(depth))


def _of_audited_codes(agents: pd.DataFrame) -> pd.DataFrame:
    """On its own cases. The expected rate's interval is log-normal."""
    expected = agents["expected_rate"]
    is_tested = agents["own_excess"].notna()
    low = agents["expected_low"].where(is_tested)
    log_error = np.log(expected / low) / Z
    cv = np.sqrt(np.expm1(log_error**2))
    rows = agents.assign(
        value=agents["observed_rate"],
        size=agents["observed_effective_n"],
        expected=expected,
        expected_error=expected * cv,
        imbalance=agents["imbalance_before"],
    )
    return rows.reindex(columns=Excesses.COLUMNS)


def _of_levels(agents: pd.DataFrame, false_discovery_rate: float) -> pd.DataFrame:
    """A "case" is one unit of the expected score, so that the money is those times the excess times the uplift."""
    agents = agents.dropna(subset="excess")
    rows = agents.assign(
        outcome=LEVELS,
        value=agents["excess"],
        error=agents["standard_error"],
        as_percent=True,
        matters=agents["material_excess"],
        false_rate=agents["false_excess"],
        false_error=agents["false_excess_error"],
        withheld=agents["withheld"].astype(float).where(agents["flagged"]),
        relative_q=agents["p_value"] / false_discovery_rate,
        rate=agents["full_excess"],
        cases=agents["latest_expected"],
        cases_rate=1 + agents["latest_excess"],
        cases_expected=1.0,
    )
    return rows.reindex(columns=Excesses.COLUMNS)


def _of_rare_codes(rare: pd.DataFrame) -> pd.DataFrame:
    rate = rare["observed_rate"]
    rows = rare.assign(
        value=rate,
        size=rare["effective_reports"] / rate,
        cases=rare["latest_n"],
        cases_rate=rare["latest_observed_rate"],
    )
    return rows.reindex(columns=Excesses.COLUMNS)
