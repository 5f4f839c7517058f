"""What the blocked rows that were let through say of all the blocked.

Each band of like chances is a stratum with an exact interval of its own. A band that is seldom let through often shows
no fraud at all, and one interval for all would take that for certainty.
"""

from dataclasses import dataclass

import numpy as np

from auditloop.core.sampling import Sampling
from auditloop.core.stats import ALPHA, Numbers, Ranged, effective_size, exact_share

MAX_BANDS = 10  # different chances; with more, those within a factor of BAND_WIDTH share a band
BAND_WIDTH = 3


@dataclass(frozen=True)
class Sampled:
    """A class's share of the blocks. A row that was let through and has no label yet counts each way."""

    least: Ranged
    most: Ranged
    effective_n: float
    has_empty_band: bool


def band_shares(hits: Numbers, size: Numbers, let_through: Numbers, alpha: float = ALPHA) -> Ranged:
    """Each band's share. The more of it was `let_through`, the less is left to doubt."""
    unseen = np.maximum(1 - let_through, 1e-3)  # any less changes nothing, and is slow
    return exact_share(hits / unseen, size / unseen, alpha)


def over_bands(totals: np.ndarray, shares: Ranged) -> Ranged:
    """The share of all, from bands along the last axis. One with no sample could be anything."""
    part = totals / totals.sum(axis=-1, keepdims=True)
    empty = np.isnan(shares.value)
    seen = np.where(empty, 0, part)
    known, unseen = (seen * np.nan_to_num(shares.value)).sum(axis=-1), 1 - seen.sum(axis=-1)
    down = np.linalg.norm(np.nan_to_num(seen * (shares.value - shares.low)), axis=-1)
    up = np.linalg.norm(np.nan_to_num(seen * (shares.high - shares.value)), axis=-1)
    return Ranged(known / np.maximum(1 - unseen, 1e-12), known - down, known + up + unseen)


def sampled_share(
    of_class: np.ndarray, released: np.ndarray, chance: np.ndarray, sampling: Sampling, alpha: float
) -> Sampled:
    """Every array is over the blocked rows."""
    distinct, band = np.unique(chance, return_inverse=True)
    if len(distinct) > MAX_BANDS:
        distinct, band = np.unique(np.floor(np.log(chance / chance.max()) / -np.log(BAND_WIDTH)), return_inverse=True)
    totals, let_through = np.bincount(band, sampling.weight), np.bincount(band, released) / np.bincount(band)
    sample = sampling.times(1 / chance).take(released)
    ends = []
    for unknown in (0, 1):
        tally = sample.tally(band[released], len(distinct), np.nan_to_num(of_class[released], nan=unknown))
        ends.append(over_bands(totals, band_shares(tally.hits, tally.size, let_through, alpha)))
    return Sampled(ends[0], ends[1], effective_size(sample.weight), not let_through.all())
