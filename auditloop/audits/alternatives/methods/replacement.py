"""All that follows from putting one candidate in the champion's place, on the test rows."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from auditloop.audits.alternatives.methods.gaps import GapChange, gap_changes, group_pairs
from auditloop.audits.alternatives.methods.price import Price, price_of
from auditloop.audits.alternatives.methods.search import CandidateModel
from auditloop.audits.alternatives.methods.search_data import SearchData


@dataclass(frozen=True)
class Replacement:
    overall: Price
    by_group: dict[tuple[str, int], Price]  # by attribute and code
    gaps: list[GapChange]  # none where labels are selective


def replacements(data: SearchData, candidates: Iterable[CandidateModel]) -> dict[str, Replacement]:
    """By name."""
    pairs = []
    if not data.labels_are_selective:
        pairs = group_pairs(data.evaluation_sample(data.validation))
    test = data.evaluation_sample(data.test)
    everyone = np.ones(len(data.test), dtype=bool)
    by_name = {}
    for candidate in candidates:
        model = candidate.decisions.take(data.test)
        by_group = {}
        for attribute, codes in test.groups.items():
            for code in range(codes.max() + 1):
                by_group[attribute, code] = price_of(test, model, codes == code)
        by_name[candidate.name] = Replacement(
            overall=price_of(test, model, everyone),
            by_group=by_group,
            gaps=gap_changes(test, model, pairs, data.champion_has_score),
        )
    return by_name
