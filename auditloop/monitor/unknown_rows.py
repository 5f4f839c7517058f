"""Whether the rows of unknown group could tip a pooled comparison: a run's rule, on the periods of the pool."""

from dataclasses import replace

import numpy as np

from auditloop.monitor.evidence import PooledEvidence
from auditloop.monitor.methods.confidence_sequence import confidence_sequence
from auditloop.monitor.methods.levels import Levels
from auditloop.monitor.methods.pooling import Observations, Panel, PooledMean, RunningTotals, mantel_haenszel_weight
from auditloop.monitor.series import UnknownRows
from auditloop.stats.estimate import Estimate
from auditloop.stats.proportions import share
from auditloop.stats.tipping_point import (
    Proportion,
    combined,
    direction_of_difference,
    sets_to_assign,
    tips,
    with_unknown,
)


def tipping_rows(
    evidence: PooledEvidence, rows: UnknownRows, correlation: np.ndarray, levels: Levels, bound: np.ndarray
) -> np.ndarray:
    """By row of the evidence, how the unknown rows that tip it fare beside the known: `worse`, `better` or None."""
    panel = evidence.totals.panel
    observed = Estimate(*(evidence.rows[name].to_numpy() for name in ("value", "low", "high")))
    known = combined(_by_group(rows.known))
    sets = sets_to_assign(_by_group(rows.unknown))
    adverse = 1 if levels.side == "max" else -1
    tipping = np.full(len(evidence.rows), None)
    for unknown in sets:
        direction = _direction(evidence, unknown, known, correlation, len(sets))
        for fare, sign in (("better", -adverse), ("worse", adverse)):
            differs = direction == sign
            if not differs.any():
                continue
            if fare == "worse":
                with_rows = replace(panel, focal=_with_rows(panel.focal, unknown))
            else:
                with_rows = replace(panel, reference=_with_rows(panel.reference, unknown))
            assigned = _estimate(evidence, with_rows, correlation, levels)
            tipping[differs & tips(observed, assigned, bound, levels.side)] = fare
    return tipping


def _direction(
    evidence: PooledEvidence, unknown: Proportion, known: Proportion, correlation: np.ndarray, n_sets: int
) -> np.ndarray:
    """By row, as `direction_of_difference` gives it for the periods of that row's pool."""
    is_counted = evidence.totals.panel.weight > 0
    panel = Panel(
        focal=_as_observations(unknown, is_counted.shape),
        reference=_as_observations(known, is_counted.shape),
        weight=mantel_haenszel_weight(np.asarray(unknown.weight), np.asarray(known.weight)) * is_counted,
        scale="proportion",
    )
    totals = RunningTotals(panel, correlation)
    pooled = totals.pool(evidence.start, totals.ends)
    direction = direction_of_difference(_as_proportion(pooled.focal), _as_proportion(pooled.reference), n_sets)
    return evidence.by_row(direction)


def _estimate(evidence: PooledEvidence, panel: Panel, correlation: np.ndarray, levels: Levels) -> Estimate:
    totals = RunningTotals(panel, correlation)
    ends = confidence_sequence(totals, evidence.start, levels)
    return Estimate(
        value=evidence.by_row(totals.point_estimate(evidence.start)),
        low=evidence.by_row(ends.low),
        high=evidence.by_row(ends.high),
    )


def _with_rows(side: Observations, unknown: Proportion) -> Observations:
    together = with_unknown(_proportions(side), unknown)
    return _as_observations(together, side.n.shape)


def _by_group(groups: Observations) -> list[Proportion]:
    return [_proportions(groups.take(np.asarray(index))) for index in range(len(groups.n))]


def _proportions(observations: Observations) -> Proportion:
    size = np.nan_to_num(share(1, observations.variance))
    return Proportion(observations.value, observations.n, size)


def _as_proportion(pooled: PooledMean) -> Proportion:
    size = share(1, pooled.variance)
    return Proportion(pooled.value, weight=size, size=size)


def _as_observations(proportion: Proportion, shape: tuple[int, ...]) -> Observations:
    variance = np.nan_to_num(share(1, proportion.size))
    return Observations(
        value=np.broadcast_to(proportion.value, shape),
        variance=np.broadcast_to(variance, shape),
        max_bias=np.zeros(shape),
        n=np.broadcast_to(proportion.weight, shape),
    )
