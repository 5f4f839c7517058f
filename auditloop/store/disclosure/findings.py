"""A finding without what would show a small group, or give one away."""

import json
from collections import defaultdict
from dataclasses import replace

from auditloop.core.findings import ABOUT_THE_INPUT, Finding
from auditloop.core.values import quoted
from auditloop.core.wording.common import plain_text
from auditloop.core.wording.templates import leaves, params_of
from auditloop.data.quality.messages import broken_rule
from auditloop.reports.kit.view import Row
from auditloop.reports.messages import withheld_message
from auditloop.store.disclosure.cells import Suppression
from auditloop.store.disclosure.precision import EVERYONE, EXACT, FEWEST_DECIMALS, SMALL, WITHHELD, GroupCell
from auditloop.store.disclosure.rounding import rounded

FIGURES = ("value", "low", "high")


class FindingRules:
    """A finding may speak of a second group that it does not list. Its `n` is the smaller one's, which shows it."""

    def __init__(self, suppression: Suppression) -> None:
        self.suppression = suppression
        # By attribute: the precision of each withheld group, and by precision, the most rows that such a group has.
        self._withheld: dict[str | None, dict[GroupCell, int]] = defaultdict(dict)
        self._most_rows: dict[str | None, dict[int, int]] = defaultdict(dict)
        for cell in suppression.withheld:
            if cell.group is None:
                continue
            precision = suppression.precision(cell)
            self._withheld[cell.attribute][cell] = precision
            most_rows = self._most_rows[cell.attribute]
            n_rows = max(suppression.counts[cell].values())
            most_rows[precision] = max(n_rows, most_rows.get(precision, 0))

    def precision(self, finding: Row, is_of_agents: bool) -> int:
        """An agent is compared with all its peers, and never with one other."""
        if finding["audit"] in ABOUT_THE_INPUT:
            return EXACT
        own = min(self._of_subject(finding), self._of_other_attributes(finding))
        others = {}
        if not is_of_agents:
            others = self._withheld[finding["attribute"]]
        n = finding["n"] or 0
        if self.suppression.is_too_few(n):
            is_another_groups = n in map(self.suppression.rows, others)
            if is_another_groups:
                return min(own, WITHHELD)
            return SMALL
        if not others:
            return own
        of_others = max(WITHHELD, self._of_groups_spoken_of(finding))
        return min(own, of_others)

    def _of_subject(self, finding: Row) -> int:
        cell = GroupCell(finding["attribute"], finding["group"])
        has_counts = finding["n"] or finding["affected"]
        if cell.group is not None or (cell == EVERYONE and has_counts):
            return self.suppression.precision(cell)
        return EXACT

    def _of_other_attributes(self, finding: Row) -> int:
        """The least precision among the withheld groups that its parameters name along with their attribute."""
        if not self.suppression.withheld:
            return EXACT
        named = set(leaves(params_of(finding)))
        least = EXACT
        for attribute in named.intersection(self._withheld) - {finding["attribute"]}:
            for cell, precision in self._withheld[attribute].items():
                if cell.group in named:
                    least = min(least, precision)
        return max(WITHHELD, least)

    def _of_groups_spoken_of(self, finding: Row) -> int:
        """The least precision among the withheld groups that it names, or may rest on."""
        attribute = finding["attribute"]
        n = finding["n"]
        least = EXACT
        for precision, most_rows in self._most_rows[attribute].items():
            has_interval = finding["low"] is not None
            may_rest_on = n <= most_rows if n else has_interval and precision > SMALL
            if may_rest_on:
                least = min(least, precision)
        for cell, precision in self._withheld[attribute].items():
            if _names(finding, cell):
                least = min(least, precision)
        return least


def at_precision(finding: Row, precision: int, min_cell: int) -> Row:
    """With its status, and a message that is made of what is left of its figures."""
    if precision == EXACT:
        return finding
    shown = dict(finding, n=None, affected=None, amount=None)
    if precision > WITHHELD:
        shown.update(_rounded_figures(finding, precision))
        shown.update(withheld="counts", rounded_to=precision)
    else:
        shown.update(dict.fromkeys(FIGURES))
        shown.update(withheld="figures", rounded_to=None)
    message = withheld_message(shown, finding["subject"], min_cell)
    return saying(shown, message)


def without_total(finding: Row, precision: int) -> Row:
    """A finding about the input, whose figures are shares of all rows."""
    decimals = max(precision, FEWEST_DECIMALS)
    figures = _rounded_figures(finding, decimals)
    return dict(finding, n=None, **figures)


def without_broken_count(finding: Row) -> Row:
    """A finding on a broken rule, whose rows may be just those of a withheld cell."""
    says = broken_rule(n_broken=None, n_checked=None, observed=None)
    uncounted = replace(Finding.of_row(finding), says=says, affected=None)
    return finding | uncounted.as_row()


def saying(finding: Row, message: str) -> Row:
    """With another message, and without the parameters of its own, which hold the same figures."""
    params = json.dumps({"text": message}, ensure_ascii=False)
    return dict(finding, message=message, kind=plain_text.kind, params=params)


def _rounded_figures(finding: Row, decimals: int) -> Row:
    figures = {}
    for name in FIGURES:
        figures[name] = rounded(name, finding[name], decimals)
    return figures


def _names(finding: Row, cell: GroupCell) -> bool:
    """Whether a group is among its parameters or, in a sentence that was given whole, in quotation marks."""
    params = params_of(finding)
    if finding["kind"] == plain_text.kind:
        return quoted(cell.group) in params["text"]
    if cell.group == finding["group"]:
        return True
    return cell.group in leaves(params)
