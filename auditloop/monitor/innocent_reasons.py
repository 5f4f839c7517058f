"""Why an agent that stands out is not warned of: what reviews found, or one run over all its periods would say."""

from dataclasses import dataclass

import numpy as np

from auditloop.core.findings import CROSSED
from auditloop.monitor.agent_reviews import ReviewEvidence
from auditloop.monitor.chance_flags import chance_flags
from auditloop.monitor.evidence import PooledEvidence
from auditloop.monitor.series import PeerContext, WatchedSeries
from auditloop.stats.distributions import norm
from auditloop.stats.estimate import Z
from auditloop.stats.proportions import share

MIN_FALSE_SHARE = 0.5  # of an excess; if less of it looks false, unrecorded case mix is the likelier cause
_Z_ONE_SIDED_90 = norm.isf(0.1)


@dataclass(frozen=True)
class _FalseReports:
    """By series and period, their pooled rate."""

    rate: np.ndarray
    standard_error: np.ndarray

    @property
    def may_be_none(self) -> np.ndarray:
        return ~(self.rate > Z * self.standard_error)

    def are_little_of(self, excess: np.ndarray) -> np.ndarray:
        """The estimate is under half of it, and all of it is ruled out at 90%."""
        is_small = self.rate < MIN_FALSE_SHARE * excess
        high = self.rate + _Z_ONE_SIDED_90 * self.standard_error
        return self.may_be_none & is_small & (high < excess)


def reasons_not_to_warn(
    series: WatchedSeries, evidence: PooledEvidence, reviews: ReviewEvidence, status: np.ndarray
) -> np.ndarray:
    """By row, the `reason_kind`. It is None where none holds, or the agent does not stand out."""
    peers = series.peers
    assert peers
    by_row = evidence.by_row
    excess = evidence.pooled.figure
    is_past = np.isin(status, CROSSED)
    was_past = evidence.so_far(is_past)
    is_not_ok = status != "ok"
    pool_stands_out = is_past | (was_past & (evidence.low > 0) & is_not_ok)
    is_flagged = by_row(~np.isnan(peers.withheld))
    has_stood_out = was_past | evidence.so_far(is_flagged)
    stands_out = is_flagged | (has_stood_out & by_row(excess > 0) & is_not_ok)

    excess_share = _excess_share(evidence, peers)
    is_clean = reviews.most_overpaid < excess_share
    is_confirmed = reviews.least_overpaid > MIN_FALSE_SHARE * excess_share.clip(min=0)
    may_be_true = ~by_row(is_confirmed)
    false_reports = _false_reports(evidence, peers)
    total = evidence.total
    is_cheaper = total(peers.cheaper) > total(1 - peers.cheaper)
    was_only_withheld = (total(peers.withheld) > 0) & (total(1 - peers.withheld) == 0)
    by_chance = chance_flags(series, evidence)
    may_be_chance = may_be_true & ~was_past
    in_order_of_precedence = {
        "clean_review": stands_out & by_row(is_clean),
        "cheaper_code": pool_stands_out & by_row(is_cheaper),
        "unrecorded_case_mix": stands_out & may_be_true & by_row(false_reports.are_little_of(excess)),
        "never_warned": pool_stands_out & may_be_true & by_row(was_only_withheld & false_reports.may_be_none),
        "few_people": pool_stands_out & ~by_row(peers.has_several_people),
        "unconfirmed_flag": may_be_chance & by_row(by_chance.is_unconfirmed),
        "not_repeated": may_be_chance & is_not_ok & by_row(by_chance.was_not_repeated),
    }
    reason_kind = np.full(len(status), None)
    for kind, applies in reversed(in_order_of_precedence.items()):
        reason_kind[applies] = kind
    return reason_kind


def _excess_share(evidence: PooledEvidence, peers: PeerContext) -> np.ndarray:
    """By series and period, the share of its reports that are false if the whole excess is."""
    pooled = evidence.pooled
    panel = evidence.totals.panel
    rate = pooled.focal.value
    if panel.scale != "count":
        rate = share(evidence.total(panel.weight * peers.rate), evidence.total(panel.weight))
    return share(pooled.figure, rate).clip(max=1)


def _false_reports(evidence: PooledEvidence, peers: PeerContext) -> _FalseReports:
    """Over the periods that measured them, with the weights of the excess."""
    total = evidence.total
    totals = evidence.totals
    weight = totals.panel.weight
    is_measured = ~np.isnan(peers.false_rate)
    weight_sum = total(weight * is_measured)
    rate_sum = total(weight * peers.false_rate)
    weighted_error = weight * peers.false_error
    variance_sum = total(weighted_error**2)

    variance = share(variance_sum.clip(min=0), weight_sum**2)
    variance *= totals.variance_inflation(evidence.start, totals.ends)
    return _FalseReports(share(rate_sum, weight_sum), np.sqrt(variance))
