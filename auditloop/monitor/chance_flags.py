"""Flags of single periods that chance would raise, sooner or later, in an audit that is repeated for ever.

Each run controls its own false discovery rate, so a year of runs has twelve tries. A flag in a period with m earlier
ones therefore warns by itself only if its q-value is within the share

    H / ((m + H - 1) (m + H))

of that rate. The shares add up to 1, which is alpha spending (Lan and DeMets, 1983). A weaker flag waits for a second
one, or for the pooled evidence. The first period has the whole rate, as any single run has, and its weak flags are
lifted once the later periods rule out half of their excess.
"""

from dataclasses import dataclass

import numpy as np

from auditloop.monitor.evidence import PooledEvidence
from auditloop.monitor.methods.pooling import PooledComparison
from auditloop.monitor.series import WatchedSeries, so_far
from auditloop.stats.distributions import norm
from auditloop.stats.estimate import ALPHA

HORIZON = 12  # H: half of the rate is spent on this many periods
OF_THE_FLAG = 0.5
_Z = norm.isf(ALPHA)


@dataclass(frozen=True)
class ChanceFlags:
    """By series and period. Each holds in one period only, of a series that has had no other flag."""

    is_unconfirmed: np.ndarray  # a weak flag of a later period
    was_not_repeated: np.ndarray  # a weak flag of the first, which is ruled out now


def chance_flags(series: WatchedSeries, evidence: PooledEvidence) -> ChanceFlags:
    peers = series.peers
    assert peers
    is_watched = np.array([watched is not None for watched in series.watched])
    n_earlier = is_watched.cumsum() - 1
    m = n_earlier.clip(min=1)
    share_of_rate = HORIZON / ((m + HORIZON - 1) * (m + HORIZON))
    n_flags = np.cumsum(~np.isnan(peers.withheld), axis=1)
    is_only_flag = n_flags == 1
    is_weak = (peers.withheld == 0) & (peers.relative_q > share_of_rate)

    first = int(is_watched.argmax())
    is_ruled_out = is_weak[:, [first]] & _later_periods_rule_out(evidence, first)
    is_ruled_out &= is_only_flag & evidence.has_row
    was_ruled_out = np.pad(so_far(is_ruled_out)[:, :-1], ((0, 0), (1, 0)))
    return ChanceFlags(
        is_unconfirmed=is_weak & is_only_flag & (n_earlier > 0),
        was_not_repeated=is_ruled_out & ~was_ruled_out,
    )


def _later_periods_rule_out(evidence: PooledEvidence, first: int) -> np.ndarray:
    """Whether those after `first` show no excess, and rule out `OF_THE_FLAG` of that one's. Both are one-sided."""
    totals = evidence.totals
    start = np.full(evidence.start.shape, first)
    flagged = totals.pool(start, first + 1)
    later = totals.pool(np.minimum(start + 1, totals.ends), totals.ends)
    least = OF_THE_FLAG * flagged.figure
    is_of_counts = totals.panel.scale == "count"
    shows_none = later.figure <= _Z * _standard_error(later, 0, is_of_counts)
    return shows_none & (least - later.figure > _Z * _standard_error(later, least, is_of_counts))


def _standard_error(pooled: PooledComparison, excess: np.ndarray | float, is_of_counts: bool) -> np.ndarray:
    """If that were the true excess. A count is taken as Poisson."""
    focal = pooled.focal
    reference = pooled.reference
    if not is_of_counts:
        return focal.standard_error
    rate = np.abs(reference.value + excess)
    return np.sqrt(focal.variance * rate + reference.variance * reference.value)
