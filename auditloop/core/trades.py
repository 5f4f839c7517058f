"""Whose log this is: a lender's, an inspector's or a fraud team's. It chooses words, and changes no figure."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from auditloop.core.outcomes import stated_values
from auditloop.core.roles import Roles

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+")
# How a word of a column's name, or of one of its values, starts. The first trade that fits is taken.
_DECISION_CUES = {"inspection": ("search", "unsearch", "frisk", "inspected")}
_LABEL_CUES = {
    "inspection": ("contraband",),
    "fraud": ("fraud", "chargeback", "legit"),
    "lending": ("repaid", "repay", "default", "delinq", "charged", "chargeoff", "arrears", "dpd", "loan", "creditw"),
}
_WEAK_DECISION_CUES = {"lending": ("loan", "underwrit", "originat")}
_FIND_CUES = ("found", "find", "hit", "seiz")
_HIRING_CUES = ("hire", "hiring", "interview", "recruit", "candidate", "requisition", "resume", "promoted", "shortlist")
_LOAN_CUES = ("loan", "mortgage", "hmda")
_CREDIT_SCORE_CUES = ("score", "fico", "vantage", "bureau", "grade", "rating")


def infer_trade(roles: Roles, only_declined_have_labels: bool = False) -> str:
    """From the names and the stated values of the label and the decision, which are the same in every period."""
    label = _words(roles.label, *stated_values(roles.favourable, "label"), *stated_values(roles.unfavourable, "label"))
    decision = _words(
        roles.decision,
        *roles.tiers,
        *stated_values(roles.favourable, "decision"),
        *stated_values(roles.unfavourable, "decision"),
    )
    for words, cues_by_trade in ((decision, _DECISION_CUES), (label, _LABEL_CUES), (decision, _WEAK_DECISION_CUES)):
        for trade, cues in cues_by_trade.items():
            if _has_cue(words, cues):
                return trade
    if only_declined_have_labels and _has_cue(label, _FIND_CUES):
        return "inspection"
    return "neutral"


def trade_of(config: Mapping[str, Any]) -> str:
    """Of a stored run's config: the one that it states, or else the one that its roles suggest."""
    stated = config.get("feedback", {}).get("trade")
    if stated:
        return stated
    data = config.get("data", {})
    roles = Roles(**{key: data.get(key) for key in ("label", "decision", "favourable", "unfavourable")})
    return infer_trade(roles)


def is_hiring(config: Mapping[str, Any]) -> bool:
    """Whether a stored run's names show that it is about employment, so that its law may be cited."""
    if trade_of(config) != "neutral" or is_lending(config):
        return False
    return _has_cue(_names_in(config), _HIRING_CUES)


def is_lending(config: Mapping[str, Any]) -> bool:
    """A mortgage register has no label, and its decision's name says nothing. Its controls' names do."""
    trade = trade_of(config)
    if trade != "neutral":
        return trade == "lending"
    controls = config.get("fairness", {}).get("controls", [])
    return _has_cue(_names_in(config) + _words(*controls), _LOAN_CUES)


def names_a_credit_score(columns: Iterable[str]) -> bool:
    return _has_cue(_words(*columns), _CREDIT_SCORE_CUES)


def _names_in(config: Mapping[str, Any]) -> list[str]:
    """The words of the audit's name, and of the columns and values of its outcome."""
    data = config.get("data", {})
    outcome = [data.get(key) for key in ("decision", "label", "favourable", "unfavourable", "tiers", "score")]
    shortlist = config.get("fairness", {}).get("shortlist") or {}
    return _words(config.get("name"), *outcome, shortlist.get("within"))


def _words(*names: object) -> list[str]:
    text = " ".join(str(name) for name in names if name)
    return [word.lower() for word in _WORD.findall(text)]


def _has_cue(words: list[str], cues: tuple[str, ...]) -> bool:
    return any(word.startswith(cues) for word in words)
