"""The work for one attribute, laid out and measured before the model is asked anything."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from auditloop.audits.recourse.bitmaps import Layout, count_bits, mark, members
from auditloop.audits.recourse.config import RecourseConfig
from auditloop.audits.recourse.features import Feature
from auditloop.audits.recourse.mining import MAX_ITEMSETS, least_count, mine
from auditloop.audits.recourse.pairing import MAX_PAIRS, Items, Pairs, pair_up
from auditloop.core.errors import InputError
from auditloop.core.kernels import kernel

MAX_BITMAP_BYTES = 4 * 2**30


@dataclass(frozen=True)
class Plan:
    attribute: str
    groups: list[str]
    layout: Layout
    features: list[Feature]
    items: Items
    bitmaps: np.ndarray  # by item, over the affected
    n_frequent: int
    pairs: Pairs
    wanted: np.ndarray  # by change, the rows that it has to be tried on
    cap: int

    @property
    def n_counterfactuals(self) -> int:
        return int(count_bits(self.wanted).sum())

    def members(self, subgroup: int) -> np.ndarray:
        out = np.empty(self.layout.offsets[-1], dtype=np.uint64)
        members(self.bitmaps, self.pairs.subgroups[subgroup], self.layout.offsets, self.cap, out)
        return out


class _TooMuchWorkError(Exception):
    pass


def min_group(config: RecourseConfig) -> int:
    """Under 1 / min_support people, one person alone would make a subgroup frequent."""
    return config.min_group or int(np.ceil(1 / config.min_support - 1e-9))


def make_plan(
    attribute: str,
    groups: pd.Categorical,
    favoured: np.ndarray,
    features: list[Feature],
    config: RecourseConfig,
    order: np.ndarray,
) -> Plan | None:
    """None if fewer than two groups can be compared. `order` is a random order of the rows."""
    affected = order[~favoured[order]]
    codes = groups.codes[affected]
    compared = np.flatnonzero(np.bincount(codes[codes >= 0], minlength=1) >= min_group(config))
    if len(compared) < 2 or not favoured.any() or not features:
        return None
    names = list(groups.categories[compared])
    layouts = Layout.of([affected[codes == code] for code in compared]), Layout.of([order[favoured[order]]])

    def attempt(**changed: object) -> Plan:
        return _plan(attribute, names, *layouts, features, config.model_copy(update=changed))

    try:
        return attempt()
    except _TooMuchWorkError as error:
        lengths = range(min(config.max_length or 4, 4) - 1, 0, -1)
        supports = [support for support in (0.02, 0.05, 0.1, 0.2, 0.4, 0.8) if support > config.min_support]
        fitting = []
        for key, options in (("max_length", lengths), ("min_support", supports)):
            for option in options:
                try:
                    attempt(**{key: option, "miner": "eclat"})
                except _TooMuchWorkError:
                    continue
                fitting.append(f"recourse.{key} = {option}")
                break
        way_out = f"It would fit with {' or with '.join(fitting)}." if fitting else "Set recourse.max_rows."
        raise InputError(f"The recourse audit of {attribute!r} needs {error}. {way_out}") from None


def _plan(
    attribute: str,
    groups: list[str],
    affected: Layout,
    unaffected: Layout,
    features: list[Feature],
    config: RecourseConfig,
) -> Plan:
    layouts = (affected, unaffected)
    spread = [[layout.spread(feature.codes) for layout in layouts] for feature in features]
    levels = []
    for feature, placed in zip(features, spread, strict=True):
        frequent = [
            np.bincount(codes + 1, minlength=len(feature.shown) + 1)[1:]
            >= least_count(config.min_support, layout.sizes).sum()
            for codes, layout in zip(placed, layouts, strict=True)
        ]
        levels.append(np.flatnonzero(frequent[0] | frequent[1]))
    items = Items.of(features, levels)

    bitmaps, itemsets = [], []
    for side, layout in enumerate(layouts):
        bitmaps.append(np.zeros((len(items.level), layout.offsets[-1]), dtype=np.uint64))
        for index, feature in enumerate(features):
            item_of = np.full(len(feature.shown) + 1, -1)
            item_of[levels[index]] = np.flatnonzero(items.feature == index)
            mark(item_of[spread[index][side]], bitmaps[side])
        # One itemset of 20 items has more subsets than the limit allows.
        longest = min(config.max_length or len(features), len(features), MAX_ITEMSETS.bit_length() + 1)
        found = mine(bitmaps[side], layout, config.min_support, longest, config.miner)
        if found is None:
            raise _TooMuchWorkError(f"more than the limit of {MAX_ITEMSETS:,} itemsets")
        itemsets.append(found)

    pairs = pair_up(itemsets[0], itemsets[1], items, config.subset_actions)
    if pairs is None:
        raise _TooMuchWorkError(f"more than the limit of {MAX_PAIRS:,} subgroup-action pairs")
    if len(pairs.changes) * affected.offsets[-1] * 8 > MAX_BITMAP_BYTES:
        raise _TooMuchWorkError(f"more than the limit of {MAX_BITMAP_BYTES // 2**30} GiB for its bitmaps")
    cap = config.max_rows or 0
    wanted = np.zeros((len(pairs.changes), affected.offsets[-1]), dtype=np.uint64)
    scratch = np.empty(affected.offsets[-1], dtype=np.uint64)
    _unite(bitmaps[0], affected.offsets, cap, pairs.subgroups, pairs.starts, pairs.change, scratch, wanted)
    plan = Plan(attribute, groups, affected, features, items, bitmaps[0], len(itemsets[0]), pairs, wanted, cap)
    if (needed := plan.n_counterfactuals) > config.max_counterfactuals:
        raise _TooMuchWorkError(
            f"{needed:,} counterfactual rows, past recourse.max_counterfactuals = {config.max_counterfactuals:,}"
        )
    return plan


@kernel
def _unite(
    bitmaps: np.ndarray,
    offsets: np.ndarray,
    cap: int,
    subgroups: np.ndarray,
    starts: np.ndarray,
    change: np.ndarray,
    rows: np.ndarray,
    wanted: np.ndarray,
) -> None:
    for subgroup in range(len(subgroups)):
        members(bitmaps, subgroups[subgroup], offsets, cap, rows)
        for pair in range(starts[subgroup], starts[subgroup + 1]):
            union = wanted[change[pair]]
            for word in range(len(rows)):
                union[word] |= rows[word]
