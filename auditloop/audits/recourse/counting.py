"""How many people of each group each action helps."""

from dataclasses import dataclass

import numpy as np

from auditloop.audits.recourse.bitmaps import count_both, kernel, members
from auditloop.audits.recourse.plan import Plan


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
    size, n, flipped, micro, macro, tried = _count(
        plan.bitmaps, layout.offsets, plan.cap, pairs.subgroups, pairs.starts, pairs.change, flips
    )
    last = np.diff(pairs.cost, append=np.inf) != 0
    last[pairs.starts[1:] - 1] = True
    helped = layout.count(np.bitwise_or.reduce(flips, axis=0))
    return Counts(size, n, flipped, micro, macro, last, helped, layout.count(tried))


@kernel
def _count(
    bitmaps: np.ndarray,
    offsets: np.ndarray,
    cap: int,
    subgroups: np.ndarray,
    starts: np.ndarray,
    change: np.ndarray,
    flips: np.ndarray,
) -> tuple[np.ndarray, ...]:
    n_groups = len(offsets) - 1
    size = np.empty((len(subgroups), n_groups), dtype=np.int64)
    n = np.empty_like(size)
    flipped = np.empty((len(change), n_groups), dtype=np.int64)
    micro, macro = np.empty_like(flipped), np.empty_like(flipped)
    everyone = np.empty(offsets[-1], dtype=np.uint64)
    scored, tried = np.empty_like(everyone), np.zeros_like(everyone)
    for subgroup in range(len(subgroups)):
        members(bitmaps, subgroups[subgroup], offsets, 0, everyone)
        members(bitmaps, subgroups[subgroup], offsets, cap, scored)
        tried |= scored
        for group in range(n_groups):
            start, end = offsets[group], offsets[group + 1]
            rows = scored[start:end]
            size[subgroup, group] = count_both(everyone[start:end], everyone[start:end])
            n[subgroup, group] = count_both(rows, rows)
            unhelped = rows.copy()
            helped = best = 0
            for pair in range(starts[subgroup], starts[subgroup + 1]):
                flip = flips[change[pair], start:end]
                flipped[pair, group] = count_both(rows, flip)
                helped += count_both(unhelped, flip)
                for word in range(len(rows)):
                    unhelped[word] &= ~flip[word]
                best = max(best, flipped[pair, group])
                micro[pair, group], macro[pair, group] = helped, best
    return size, n, flipped, micro, macro, tried
