"""Among the denied, the share of each group that cites each reason, against the reference group's.

A share has a Wilson interval, and a difference Newcombe's (1998) and Fisher's exact test, all on effective counts.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from auditloop.audits.fairness.methods.contrast import GroupContrast, tally_by_group
from auditloop.audits.fairness.methods.impact_ratio import fisher_p_value
from auditloop.stats.estimate import Estimate
from auditloop.stats.proportions import newcombe_interval, wilson_estimate
from auditloop.stats.sampling import EffectiveCounts, Sampling


@dataclass(frozen=True)
class ReasonShare:
    group: str
    reason: str
    n: int  # the group's denied rows
    n_citing: int
    reference_n: int
    share: Estimate
    difference: Estimate | None  # None for the reference, and where none of it was denied
    p_value: float


def reason_shares(
    contrast: GroupContrast, denied: np.ndarray, cited: Mapping[str, np.ndarray], sampling: Sampling
) -> list[ReasonShare]:
    """`denied` are positions. `cited` says by reason which of those rows cite it."""
    groups = contrast.groups.take(denied)
    sampling = sampling.take(denied)
    shares = []
    for reason, cites in cited.items():
        tally = tally_by_group(groups, cites, sampling)
        for code in np.flatnonzero(tally.size[:-1]).tolist():
            shares.append(_share(contrast, tally, code, reason))
    return shares


def _share(contrast: GroupContrast, tally: EffectiveCounts, code: int, reason: str) -> ReasonShare:
    reference = contrast.reference
    difference = None
    p_value = np.nan
    if code != reference and tally.size[reference]:
        low, high = newcombe_interval(tally.hits[code], tally.size[code], tally.hits[reference], tally.size[reference])
        difference = Estimate(tally.rate[code] - tally.rate[reference], low, high)
        p_value = fisher_p_value(tally, code, reference)
    return ReasonShare(
        group=contrast.names[code],
        reason=reason,
        n=int(tally.n[code]),
        n_citing=int(tally.n_hits[code]),
        reference_n=int(tally.n[reference]),
        share=wilson_estimate(tally.hits[code], tally.size[code]),
        difference=difference,
        p_value=p_value,
    )
