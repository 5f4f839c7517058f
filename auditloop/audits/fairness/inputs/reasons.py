"""The denial reasons of each row, from any number of columns."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from auditloop.core import bands, hmda, unknowns, values
from auditloop.core.errors import InputError
from auditloop.core.roles import Roles
from auditloop.data.quality.people import words_of

NONE_GIVEN = "(none)"
EXEMPT = "(exempt)"
MAX_REASONS = 200
_NAMES = {NONE_GIVEN: "No reason given", EXEMPT: "Exempt from reporting"}
_FILLER_SHARE = 0.9  # of the accepted rows. A code that so many of them have stands for no reason


@dataclass(frozen=True)
class DenialReasons:
    denied: np.ndarray  # positions
    cited: dict[str, np.ndarray]  # by reason, which of the denied rows cite it
    names: dict[str, str]  # of the reasons that are known codes

    def name(self, reason: str) -> str:
        return self.names.get(reason, reason)

    def of_row(self, position: int) -> list[str]:
        """The names of a row's reasons. One in a middle tier was not denied, and has none."""
        index = np.searchsorted(self.denied, position)
        if position not in self.denied[index : index + 1]:
            return []
        return [self.name(reason) for reason, cites in self.cited.items() if cites[index]]


def denial_reasons(frame: pd.DataFrame, columns: Sequence[str], roles: Roles) -> DenialReasons:
    """Of the logged decisions. A denied row that cites nothing has the reason NONE_GIVEN, or EXEMPT."""
    favoured = roles.verdicts(frame, "decision")
    is_denied = favoured == 0
    if roles.tiers:
        is_denied &= values.equals(frame[roles.decision], roles.tiers[-1]) == 1
    denied = np.flatnonzero(is_denied)
    codes, labels = _in_one_spelling(frame, columns)
    of_accepted = codes[favoured == 1]
    of_denied = codes[denied]
    fillers = _fillers(of_accepted, labels)
    is_hmda = _are_hmda_codes(labels, fillers, str(roles.decision))
    if is_hmda:
        fillers = {hmda.NO_REASON}

    cited = {}
    is_exempt = np.zeros(len(denied), dtype=bool)
    has_reason = np.zeros(len(denied), dtype=bool)
    for code in np.unique(of_denied[of_denied >= 0]):
        label = labels[code]
        cites = (of_denied == code).any(axis=1)
        if values.fold(label) == bands.EXEMPT or (is_hmda and label == hmda.EXEMPT_CODE):
            is_exempt |= cites
        elif label not in fillers and not _says_none(label):
            cited[label] = cites
            has_reason |= cites
        if len(cited) > MAX_REASONS:
            raise InputError(f"fairness.reasons: the columns hold over {MAX_REASONS} different reasons. Name codes.")
    cited[NONE_GIVEN] = ~has_reason & ~is_exempt
    if is_exempt.any():
        cited[EXEMPT] = ~has_reason & is_exempt
    names = dict(_NAMES)
    if is_hmda:
        names |= hmda.DENIAL_REASONS
    return DenialReasons(denied, cited, names)


def _in_one_spelling(frame: pd.DataFrame, columns: Sequence[str]) -> tuple[np.ndarray, list[str]]:
    """By row and column, a position among the labels, or -1. One column's `1.0` is another's `1`."""
    by_column = []
    labels: list[str] = []
    positions: dict[str, int] = {}
    for name in columns:
        column = values.labels(frame[name])
        recoded = []
        for spelling in column.categories:
            label = _without_zeros(spelling)
            position = positions.setdefault(values.fold(label), len(labels))
            if position == len(labels):
                labels.append(label)
            recoded.append(position)
        by_column.append(np.array([*recoded, -1])[column.codes])
    return np.column_stack(by_column), labels


def _without_zeros(label: str) -> str:
    whole, _, fraction = label.partition(".")
    if whole.isdecimal() and not fraction.strip("0"):
        return whole.lstrip("0") or "0"
    return label


def _says_none(label: str) -> bool:
    return bands.is_blank(label) or values.fold(label) == "none" or unknowns.means_unknown(label)


def _fillers(of_accepted: np.ndarray, labels: list[str]) -> set[str]:
    fillers = set()
    for column in of_accepted.T:
        counts = np.bincount(column[column >= 0], minlength=len(labels))
        for code in np.flatnonzero(counts > _FILLER_SHARE * len(column)):
            fillers.add(labels[code])
    return fillers


def _are_hmda_codes(labels: list[str], fillers: set[str], decision: str) -> bool:
    """A lender's own codes may also run from 1 to 10, so something else must point to HMDA."""
    stated = {label for label in labels if not _says_none(label)}
    if not stated <= {*hmda.DENIAL_REASONS, hmda.NO_REASON, hmda.EXEMPT_CODE}:
        return False
    return words_of(decision) == "action taken" or hmda.NO_REASON in fillers or hmda.EXEMPT_CODE in stated
