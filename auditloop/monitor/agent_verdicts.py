"""The monitor's rows on agents: whether each stands out from its peers, and whether that is a reason to warn."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from auditloop.core.findings import CROSSED
from auditloop.monitor.agent_reviews import ReviewEvidence
from auditloop.monitor.evidence import FIGURES, PooledEvidence, RowLimits, pool_evidence, status_of
from auditloop.monitor.innocent_reasons import reasons_not_to_warn
from auditloop.monitor.methods import funnel
from auditloop.monitor.methods.change_point import ChangePoint
from auditloop.monitor.methods.levels import Levels
from auditloop.monitor.methods.pooling import FigureScale, PooledComparison
from auditloop.monitor.series import PeerContext, WatchedSeries

LEAST_CHANGE = 0.1  # of the excess that matters


def agent_rows(series: WatchedSeries, correlation: np.ndarray, levels: Levels, lists_all: np.ndarray) -> pd.DataFrame:
    """
    Args:
        series: Of agents.
        correlation: Between periods.
        levels: Of one series.
        lists_all: By period, whether an agent that has never stood out gets a row too.
    """
    peers = series.peers
    assert peers
    is_material = partial(_is_material, series)
    evidence = pool_evidence(series, correlation, levels, is_material)
    rows = evidence.rows
    funnels = funnels_of(peers, evidence.has_row, levels.interval)
    configured = RowLimits.of(series, rows)
    limits = _control_limits(evidence, peers, funnels, configured)
    status = status_of(rows, limits, series.latest.limit.side)
    looks_harmful = rows["period_value"].to_numpy() > limits.harmless
    status[(status == "ok") & looks_harmful] = "undetermined"  # a good past does not vouch for this period

    reviews = ReviewEvidence.of(peers.reviews, evidence, peers.labels)
    reason_kind = reasons_not_to_warn(series, evidence, reviews, status)
    has_reason = pd.notna(reason_kind)
    status[has_reason] = "undetermined"

    withheld = evidence.by_row(peers.withheld)
    stands_out = np.logical_or.reduce(
        [
            np.isin(status, CROSSED),
            rows["changed"],
            has_reason,
            ~np.isnan(withheld),  # its own run flagged it
            evidence.by_row(reviews.totals["n_reviewed"] > 0),
        ]
    )
    has_stood_out = evidence.so_far(stands_out)
    is_listed = lists_all[evidence.periods] | has_stood_out
    rows = rows.assign(
        limit=limits.bound,
        status=status,
        reason_kind=reason_kind,
        n_peers=funnels.n_peers,
        peer_group=evidence.by_row(peers.peer_group),
        as_percent=evidence.by_row(peers.as_percent),
    )
    if peers.is_share:
        figures = list(FIGURES)
        rows[figures] = rows[figures].clip(0, 1)
    else:
        for column, by_period in reviews.totals.items():
            rows[column] = evidence.by_row(by_period)
    return rows[is_listed]


def funnels_of(peers: PeerContext, has_row: np.ndarray, alpha: np.ndarray) -> funnel.Funnels:
    """One for each comparison in each period."""
    _, periods = np.nonzero(has_row)
    by_funnel = pd.Series(periods).groupby([periods, peers.comparison[has_row]])
    by_peer_group = pd.Series(periods).groupby([periods, peers.peer_group[has_row]], dropna=False)
    return funnel.Funnels(
        funnel=by_funnel.ngroup().to_numpy(),
        peer_group=by_peer_group.ngroup().to_numpy(),
        alpha=alpha[periods],
    )


def between_agent_margin(
    funnels: funnel.Funnels, peers: PeerContext, pooled: PooledComparison, has_row: np.ndarray, scale: FigureScale
) -> np.ndarray:
    """By row, how far an honest agent's true figure may lie from its peers'."""
    excess = pooled.figure[has_row]
    variance = pooled.focal.variance[has_row]
    if scale != "count":
        spread_scale = peers.spread_scale[has_row]
        return spread_scale * funnel.additive_margin(funnels, excess / spread_scale, variance / spread_scale**2)
    reference = pooled.reference
    return funnel.multiplicative_margin(
        funnels,
        excess,
        expected=reference.value[has_row].clip(min=funnel.LEAST_RATE),
        inverse_size=variance + reference.variance[has_row],
    )


def _control_limits(
    evidence: PooledEvidence, peers: PeerContext, funnels: funnel.Funnels, limits: RowLimits
) -> RowLimits:
    """The configured limits, raised by the between-agent variation."""
    by_row = evidence.by_row
    pooled = evidence.pooled
    excess = by_row(pooled.figure)
    scale = evidence.totals.panel.scale
    between_agents = between_agent_margin(funnels, peers, pooled, evidence.has_row, scale)
    material_excess = by_row(peers.matters)
    sampling_margin = excess - evidence.low
    control_limit = funnel.control_limit(sampling_margin, between_agents)
    if scale == "count":
        expected = by_row(pooled.reference.value).clip(min=funnel.LEAST_RATE)
        material_excess = funnel.excess_at_double_odds(expected)
        control_limit = funnel.log_control_limit(expected, excess, evidence.low, between_agents)

    bound = np.maximum.reduce(
        [
            control_limit,
            limits.least - sampling_margin,
            limits.bound,
        ]
    )
    has_too_few_peers = funnels.n_peers < funnel.MIN_AGENTS
    bound[has_too_few_peers] = np.nan
    material_excess = np.maximum(material_excess, limits.least)
    has_limit = limits.bound != 0
    return replace(
        limits,
        bound=bound,
        harmless=np.where(has_limit, limits.bound, material_excess),
    )


def _is_material(series: WatchedSeries, change: ChangePoint, period: int) -> np.ndarray:
    """A change must be of some size, and to or from an excess. Every code falls a little when one rises."""
    assert series.peers
    before = change.before
    after = change.after
    size = np.abs(after - before) - change.max_bias
    least = LEAST_CHANGE * _material_excess(series, period)
    is_large = size > least
    higher = np.maximum(before, after)
    is_of_an_excess = higher >= size / 2
    is_cheaper = series.peers.cheaper[:, period] == 1
    return is_large & is_of_an_excess & ~is_cheaper


def _material_excess(series: WatchedSeries, period: int) -> np.ndarray | float:
    """The user's limit, or under a limit of 0, the excess that matters."""
    watched = series.watched[period]
    assert watched and series.peers
    if watched.limit.bound:
        return watched.limit.bound
    panel = series.panel
    if panel.scale == "count":
        expected = panel.reference.value[:, period]
        excess = funnel.excess_at_double_odds(expected)
    else:
        excess = series.peers.matters[:, period]
    return np.maximum(excess, watched.watch.least)
