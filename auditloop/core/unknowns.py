"""Words and numbers that stand for "not known"."""

import re

import numpy as np

from auditloop.core.values import NOT_A_VALUE, fold

_WORDS = re.compile(
    r"\b(unknown|undisclosed|unspecified|unreported|unavailable|undetermined|unstated|unrecorded)\b"
    r"|\b(not|no|non)[ _-]?(known|available|provided|specified|stated|reported|recorded|disclosed|given|collected"
    r"|applicable|answered|answer|response|data|information|co-applicant)\b"
    r"|\b(prefers?|rather|choose|chose|wish|want|declined?|declines|refused?) (not )?to\b"
    r"|^(unk|missing|declined|refused|withheld|blank|do(n't| not) know|free form text only|[?.\u2013\u2014-]+)$"
)
_COULD_BE_A_GROUP = {"na", "u", "-1", "9"}  # Native American or North America; an initial; a code like any other
_CODE = re.compile(r"-?(9{2,}[0-9]?|8{3,}|7{3,})|-[1-9]|-?1111")
_WHOLE_NUMBER = re.compile(r"-?\d{1,15}")
_NO_OUTCOME_YET = re.compile(
    r"\b(pending|undecided|unresolved|unknown|awaiting|tbd|in[ _-]?progress|(in|under)[ _-]review|not[ _-]yet"
    r"|no[ _-]decision|not[ _-](decided|known))\b"
)
_NO_DECISION = re.compile(r"\b(withdrawn?|withdrew|cancell?ed|incomplete(ness)?|abandoned|expired|lapsed|duplicate)\b")
_REFUSAL = re.compile(r"\b(den(y|ied|ial)|declined?|reject(ed|ion)?|refus(ed?|al)|block(ed)?)\b")
_REVIEW = re.compile(r"((sent|send|hold|held|flag|flagged) (to|for) )?(manual )?review(ed)?|refer(red|ral)?|manual")
_BY_THE_PERSON = re.compile(r"\b(offer|counteroffer|applicant|customer|candidate|client|borrower)\b")
_MAX_SUSPECTS = 10  # distinct values at each end of a column that could be codes
_FAR_ABOVE = 4  # times the range. A nearer number, as a top code is, is an amount


def means_undecided(meaning: str, outcome: str) -> bool:
    """Whether a folded value says that there is no outcome. As a label, `cancelled` may well be one."""
    if meaning in NOT_A_VALUE or not meaning:
        return True
    if outcome == "prediction":
        return False
    words = meaning.replace("_", " ")
    if _REFUSAL.search(words):
        return False
    if _NO_OUTCOME_YET.search(words):
        return True
    if outcome == "decision":
        return bool(_NO_DECISION.search(words))
    return False


def means_refused(meaning: str) -> bool:
    """Whether a folded decision is plainly a refusal, as `denied - income` is and `offer declined` is not."""
    words = meaning.replace("_", " ")
    if _BY_THE_PERSON.search(words):
        return False
    return bool(_REFUSAL.search(words))


def means_reviewed(meaning: str) -> bool:
    """Whether a folded decision is plainly a referral to a person, as `manual_review` is and `in review` is not."""
    words = re.sub("[_-]", " ", meaning)
    return bool(_REVIEW.fullmatch(words))


def means_unknown(name: str) -> bool:
    """Of a group's name."""
    text = fold(name).strip("()[]<>")
    if text in _COULD_BE_A_GROUP:
        return False
    if text in NOT_A_VALUE:
        return True
    return bool(_WORDS.search(text))


def may_mean_unknown(name: str, names: list[str]) -> bool:
    """Whether a name is often used for "not known", and stands apart from the others. It could still be a group."""
    if fold(name) not in _COULD_BE_A_GROUP:
        return False
    others = [other for other in names if other != name]
    if len(others) < 2:
        return False
    if name == "9":
        return set(others) <= set("01234")
    if name == "-1":
        return "-2" not in others
    return True


def special_codes(values: np.ndarray) -> np.ndarray:
    """Sentinel values: the numbers such as -1, -999 or 8888 that lie far outside the rest, and so are no amounts."""
    is_finite = np.isfinite(values)
    distinct = np.unique(values[is_finite])
    suspects = _code_like(_ends(distinct, _MAX_SUSPECTS))
    is_suspect = np.isin(distinct, suspects)
    amounts = distinct[~is_suspect]
    if len(amounts) < 2 or not len(suspects):
        return np.empty(0)
    lowest = amounts[0]
    highest = amounts[-1]
    spread = highest - lowest
    upper_fence = highest + _FAR_ABOVE * max(spread, abs(highest))
    lower_fence = lowest - spread
    is_code = suspects > upper_fence
    is_code |= suspects < lower_fence
    # Under numbers that are never negative, one or two negative ones are codes however near. A run of them is a scale.
    is_scale = -1 in suspects and -2 in suspects
    if lowest >= 0 and len(amounts) > 5 and not is_scale:
        is_code |= suspects < 0
    return suspects[is_code]


def outermost(numbers: np.ndarray) -> np.ndarray:
    """The few different values at each end, of which `special_codes` says what it does of them all."""
    is_known = ~np.isnan(numbers)
    distinct = np.unique(numbers[is_known])
    return _ends(distinct, 2 * _MAX_SUSPECTS + 2)


def codes_among(names: list[str]) -> set[str]:
    """The special codes among the names of groups, which may be numbers, or words such as 25-34."""
    numbers = []
    for name in names:
        if _WHOLE_NUMBER.fullmatch(name):
            numbers.append(float(name))
    codes = set()
    are_mostly_numbers = 2 * len(numbers) > len(names) + 1
    if are_mostly_numbers:
        for code in special_codes(np.array(numbers)):
            codes.add(str(int(code)))
    else:
        for name in names:
            if len(name) > 2 and _CODE.fullmatch(name):
                codes.add(name)
    return codes - _COULD_BE_A_GROUP


def _ends(ascending: np.ndarray, n: int) -> np.ndarray:
    lowest = ascending[:n]
    highest = ascending[-n:]
    return np.union1d(lowest, highest)


def _code_like(numbers: np.ndarray) -> np.ndarray:
    """Those that are written as codes usually are."""
    matching = []
    for number in numbers:
        if number % 1:
            continue
        digits = str(int(number))
        if _CODE.fullmatch(digits):
            matching.append(number)
    return np.array(matching)
