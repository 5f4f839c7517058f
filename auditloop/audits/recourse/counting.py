"""How many people of each group each action helps."""

from dataclasses import dataclass

import numpy as np

from auditloop.audits.recourse.bitmaps import count_both, members
from auditloop.audits.recourse.plan import Plan
from auditloop.core.kernels import kernel


@dataclass(frozen=True)
class Counts:
    """Every array has one column a group."""

    size: np.ndarray  # by subgroup: its members
    n: np.ndarray  # by subgroup: the members that were scored
    flipped: np.ndarray  # by pair: helped by this action
    micro: np.ndarray  # by pair: helped by this action or a cheaper one
    macro: np.ndarray  # by pair: helped by the best single action so far
    last: np.ndarray  # by pair: whether it is its subgroup's last at that cost, and so a point of the curve
    helped: np.ndarray  # the affected whom any action of any subgroup helps
    tried: np.ndarray  # the affected on whom any action was tried


def count(plan: Plan, flips: np.ndarray) -> Counts:
    pairs, layout = plan.pairs, plan.layout
    size, n = np.empty((2, len(pairs.subgroups), len(layout.sizes)), dtype=np.int64)
    flipped, micro, macro = np.empty((3, len(pairs.change), len(layout.sizes)), dtype=np.int64)
    rows, tried = np.zeros((2, layout.offsets[-1]), dtype=np.uint64)
    _count_members(plan.bitmaps, layout.offsets, 0, pairs.subgroups, rows, size)
    _count_members(plan.bitmaps, layout.offsets, plan.cap, pairs.subgroups, rows, n)
    subgroups = (pairs.subgroups, pairs.starts, pairs.change)
    _count_helped(plan.bitmaps, layout.offsets, plan.cap, *subgroups, flips, rows, tried, flipped, micro, macro)
    last = np.diff(pairs.cost, append=np.inf) != 0
    last[pairs.starts[1:] - 1] = True
    helped = layout.count(np.bitwise_or.reduce(flips, axis=0))
    return Counts(size, n, flipped, micro, macro, last, helped, layout.count(tried))


@kernel
def _count_members(
    bitmaps: np.ndarray, offsets: np.ndarray, cap: int, subgroups: np.ndarray, rows: np.ndarray, n: np.ndarray
) -> None:
    for subgroup in range(len(subgroups)):
        members(bitmaps, subgroups[subgroup], offsets, cap, rows)
        for group in range(len(offsets) - 1):
            n[subgroup, group] = count_both(rows, rows, offsets[group], offsets[group + 1])


@kernel
def _count_helped(
    bitmaps: np.ndarray,
    offsets: np.ndarray,
    cap: int,
    subgroups: np.ndarray,
    starts: np.ndarray,
    change: np.ndarray,
    flips: np.ndarray,
    rows: np.ndarray,
    tried: np.ndarray,
    flipped: np.ndarray,
    micro: np.ndarray,
    macro: np.ndarray,
) -> None:
    for subgroup in range(len(subgroups)):
        members(bitmaps, subgroups[subgroup], offsets, cap, rows)
        for word in range(len(rows)):
            tried[word] |= rows[word]
        for group in range(len(offsets) - 1):
            start, end = offsets[group], offsets[group + 1]
            helped = best = 0
            for pair in range(starts[subgroup], starts[subgroup + 1]):
                flipped[pair, group] = count_both(rows, flips[change[pair]], start, end)
                if flipped[pair, group] > best:
                    best = flipped[pair, group]
                macro[pair, group] = best
            for pair in range(starts[subgroup], starts[subgroup + 1]):  # from here on, `rows` are those not yet helped
                flip = flips[change[pair]]
                helped += count_both(rows, flip, start, end)
                micro[pair, group] = helped
                for word in range(np.uint64(start), np.uint64(end)):
                    rows[word] &= ~flip[word]
