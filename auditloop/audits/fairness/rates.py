"""Each group's rates, and their ratios."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import fisher_exact

from auditloop.audits.fairness.config import FairnessConfig
from auditloop.core.errors import InputError, suggest
from auditloop.core.stats import ALPHA, against_highest, estimate, ratio_interval, share, wilson
from auditloop.core.values import fold

FOUR_FIFTHS = 0.8
MAX_UNLABELLED = 0.05  # of the refused; past it, error rates would describe the accepted only
Row = dict[str, Any]


@dataclass(frozen=True)
class Tally:
    """By group, with the unknown last. `hits` and `size` are effective counts, which without weights are the counts."""

    n: np.ndarray
    n_hits: np.ndarray
    hits: np.ndarray
    size: np.ndarray

    @classmethod
    def of(cls, groups: pd.Categorical, counted: np.ndarray, hit: np.ndarray, weight: np.ndarray) -> "Tally":
        slots = len(groups.categories) + 1
        codes, hit, weight = groups.codes[counted].astype(int) % slots, hit[counted], weight[counted]
        n, n_hits, total, weighted, squares = (
            np.bincount(codes, each, minlength=slots) for each in (None, hit, weight, weight * hit, weight**2)
        )
        scale = np.nan_to_num(share(total, squares))
        return cls(n, n_hits, weighted * scale, total * scale)


def group_rows(
    attribute: str, groups: pd.Categorical, favoured: np.ndarray, weight: np.ndarray, config: FairnessConfig
) -> list[Row]:
    decided = ~np.isnan(favoured)
    tally, names = Tally.of(groups, decided, favoured, weight), [*groups.categories, None]
    undecided = Tally.of(groups, ~decided, weight, weight).n
    rate, (low, high) = share(tally.hits, tally.size), wilson(tally.hits, tally.size)
    rows = [
        {"attribute": attribute, "group": name, "n": tally.n[code], "n_favourable": tally.n_hits[code]}
        | {"n_undecided": undecided[code], "rate": rate[code], "ci_low": low[code], "ci_high": high[code]}
        for code, name in enumerate(names)
    ]
    named = _named_reference(attribute, groups, config)
    compared = []
    for code, row in enumerate(rows):
        if row["group"] is None:
            row["reason"] = "the group is unknown"
        elif not tally.size[code]:
            row["reason"] = "no row has a decision"
        elif tally.n[code] < config.min_share * decided.sum() * (1 - 1e-12) and code != named:
            row["reason"] = f"under {config.min_share * 100:g}% of the rows"
        else:
            compared.append(code)
    reference = (
        named if named is not None else max(compared, key=lambda code: (rate[code], tally.n[code]), default=None)
    )
    if len(compared) < 2 or reference not in compared or not rate[reference]:
        nobody = (
            "nobody is decided favourably" if named is None else "nobody in the reference group is decided favourably"
        )
        for code in compared:
            rows[code]["reason"] = "no other group to compare with" if len(compared) < 2 else nobody
    else:
        for code, ratios in zip(compared, _ratios(tally, compared, int(reference), named is None), strict=True):
            rows[code] |= ratios | {"reference_group": names[reference]}
    return [row for row in rows if row["n"] or row["n_undecided"]]


def _named_reference(attribute: str, groups: pd.Categorical, config: FairnessConfig) -> int | None:
    if attribute not in config.reference:
        return None
    wanted, known = config.reference[attribute], [fold(name) for name in groups.categories]
    if fold(wanted) not in known:
        raise InputError(
            f"fairness.reference: {attribute!r} has no group {wanted!r}. {suggest(str(wanted), groups.categories)}"
        )
    return known.index(fold(wanted))


def _ratios(tally: Tally, compared: list[int], reference: int, picked: bool) -> list[Row]:
    """If the reference was `picked` as the highest, any pair of groups could have been the comparison."""
    hits, size = tally.hits[compared], tally.size[compared]
    top_hits, top_size = tally.hits[reference], tally.size[reference]
    tries = len(compared) * (len(compared) - 1) // 2 if picked else len(compared) - 1
    low, high = against_highest(hits, size) if picked else ratio_interval(hits, size, top_hits, top_size, ALPHA / tries)
    rows = []
    for place, code in enumerate(compared):
        # One division of products, so that exactly four fifths is not below four fifths.
        ratio = hits[place] * top_size / (size[place] * top_hits)
        counts = np.round([[hits[place], size[place] - hits[place]], [top_hits, top_size - top_hits]]).astype(int)
        p = min(1.0, tries * fisher_exact(counts).pvalue)
        ends = (1.0, 1.0) if code == reference and not picked else (low[place], high[place])
        row = {"impact_ratio": ratio, "ratio_low": ends[0], "ratio_high": ends[1], "p_value": p}
        rows.append(row | {"below_four_fifths": bool(ratio < FOUR_FIFTHS), "significant": bool(p <= ALPHA)})
    return rows


def error_rows(
    attribute: str, groups: pd.Categorical, favoured: np.ndarray, label: np.ndarray, weight: np.ndarray, selective: bool
) -> list[Row]:
    decided = ~np.isnan(favoured)
    everyone = Tally.of(groups, decided, favoured, weight)
    deserving = Tally.of(groups, decided & (label == 1), 1 - favoured, weight)
    undeserving = Tally.of(groups, decided & (label == 0), favoured, weight)
    rows = []
    for code in np.flatnonzero(everyone.n):
        row = {"attribute": attribute, "group": [*groups.categories, None][code], "n": everyone.n[code]}
        row |= {"n_deserving": deserving.n[code], "n_undeserving": undeserving.n[code]}
        if selective:
            row["reason"] = "refused cases lack true labels; the feedback audit's observed mode bounds these rates"
        else:
            row |= estimate("wrongly_refused", deserving.hits[code], deserving.size[code])
            row |= estimate("wrongly_accepted", undeserving.hits[code], undeserving.size[code])
            lacking = [
                name
                for name, tally in (("favourable", deserving), ("unfavourable", undeserving))
                if not tally.size[code]
            ]
            row["reason"] = f"no row has the {' or the '.join(lacking)} label" if lacking else None
        rows.append(row)
    return rows
