"""Choosing among the options of an ambiguity, by which one reproduces the logged decisions."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from auditloop.core.wording.templates import Message
from auditloop.models.input_encoding.ambiguities import Ambiguity
from auditloop.models.input_encoding.recoding import InputEncoding
from auditloop.models.validation import messages

CLEAR_MAJORITY = 0.8  # of the discordant rows of two options, for the logged decisions to choose one
MIN_DISCORDANT = 5  # fewer logged decisions overturn no option that is plainly meant
_DEFAULT = 0  # the first option


@dataclass(frozen=True)
class OpenAmbiguity:
    """One that nothing settled, with the encodings that were not taken."""

    column: str
    question: Message
    alternatives: list[InputEncoding]


@dataclass(frozen=True)
class Resolution:
    encoding: InputEncoding
    inferred: Message | None = None  # what was taken and why, if that was not the default
    still_open: OpenAmbiguity | None = None


def resolve(
    ambiguity: Ambiguity,
    base: InputEncoding,
    decide: Callable[[InputEncoding], np.ndarray | None],
    logged: np.ndarray,
) -> Resolution:
    """Take the option that the logged decisions show, or else the first.

    Args:
        ambiguity: The options.
        base: The encoding to which an option is added.
        decide: The model's decisions under an encoding; None if it cannot take that one.
        logged: For the same rows, 1 where the logged decision is favourable, and NaN where there is none.
    """
    encodings = list(map(base.with_recoding, ambiguity.options))
    default = Resolution(encodings[_DEFAULT])
    if len(encodings) == 1:
        return default
    question = ambiguity.question
    decisions = {}
    for option, encoding in enumerate(encodings):
        decided = decide(encoding)
        if decided is None:
            continue
        if option == _DEFAULT and not question and _n_errors(decided, logged) < MIN_DISCORDANT:
            return default
        decisions[option] = decided
    if not decisions:
        return default  # the model's own error is raised when it is next called

    min_discordant = 1 if question else MIN_DISCORDANT
    chosen, *rivals = _not_rejected(decisions, logged, min_discordant)
    inferred = None
    if chosen != _DEFAULT:
        reason = messages.only_encoding_accepted
        if _DEFAULT in decisions:
            reason = messages.shown_by_log
        description = ambiguity.options[chosen].description
        inferred = description.then(reason())
    still_open = None
    if rivals and question:
        alternatives = [encodings[option] for option in rivals]
        still_open = OpenAmbiguity(ambiguity.column, question, alternatives)
    return Resolution(encodings[chosen], inferred, still_open)


def _n_errors(decided: np.ndarray, logged: np.ndarray) -> int:
    """A row with no logged decision is no error."""
    is_opposite = logged == 1 - decided
    return int(is_opposite.sum())


def _not_rejected(decisions: dict[int, np.ndarray], logged: np.ndarray, min_discordant: int) -> list[int]:
    """The options that the best one does not clearly beat. The default leads if it is among them, and else the best."""
    best = min(decisions, key=lambda option: _n_errors(decisions[option], logged))
    is_right = decisions[best] == logged
    is_logged = ~np.isnan(logged)
    options = [best]
    for option, decided in decisions.items():
        if option == best:
            continue
        is_discordant = is_logged & (decided != decisions[best])
        wins = is_right[is_discordant]
        if len(wins) >= min_discordant and wins.mean() >= CLEAR_MAJORITY:
            continue
        if option == _DEFAULT:
            options.insert(0, option)
        else:
            options.append(option)
    return options
