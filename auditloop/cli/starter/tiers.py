"""An ordered decision, such as approve, refer and decline, told by its words."""

import re

from auditloop.cli.starter.guesses import ProfiledColumn
from auditloop.core import unknowns
from auditloop.core.values import meaning

_APPROVAL = re.compile(r"(auto[ _-]?)?(approv(e|ed|al)|accept(ed)?|allow(ed)?|grant(ed)?|pass(ed)?)")


def guess_tiers(decision: ProfiledColumn | None) -> list[str]:
    """Best first. Empty unless it has one value for each of the three, and any other means that nothing was decided."""
    if decision is None:
        return []
    by_position: dict[int, dict[str, str]] = {0: {}, 1: {}, 2: {}}
    for value in decision.cells.value_counts().index:
        word = meaning(value)
        if unknowns.means_undecided(word, "decision"):
            continue
        matches = [bool(_APPROVAL.fullmatch(word)), unknowns.means_reviewed(word), unknowns.means_refused(word)]
        if not any(matches):
            return []
        by_position[matches.index(True)].setdefault(word, str(value).strip())
    tiers: list[str] = []
    for spellings in by_position.values():
        if len(spellings) != 1:
            return []
        tiers += spellings.values()
    return tiers
