"""The [feedback] table of a proposed audit.toml, and the keys of [data] that serve it."""

from auditloop.cli.starter.guesses import Guesses, ProfiledColumn
from auditloop.cli.starter.hidden_outcomes import ColumnChoice, FeedbackGuesses
from auditloop.cli.starter.toml_lines import comment, names_of, off, setting, toml
from auditloop.core.selective_labels import MAX_UNLABELLED, MIN_ACCEPTED
from auditloop.data.config import TO_CHOOSE

REPLAY_PERIODS = 5
_RELEASED = "yes for the declined rows that were let through anyway, as a holdout"
_PROPENSITY = "each declined row's probability of being let through"
_AMOUNT = "the money that is lost if a bad case gets through"


def label_time_lines(feedback: FeedbackGuesses) -> list[str]:
    return _choice_lines("label_time", feedback.label_time, "when each label arrived")


def feedback_lines(guesses: Guesses, feedback: FeedbackGuesses) -> list[str]:
    label = guesses.label
    decision = guesses.decision
    if label is None:
        return []
    can_replay = guesses.time is not None and guesses.time.n_periods >= REPLAY_PERIODS
    purpose = "What the log can tell of the outcomes that the decisions hide."
    if decision and _has_selective_labels(label, decision):
        mode = setting("mode", "observed", "one decision's rows lack true outcomes")
    elif decision and (can_replay or feedback.has_holdout):
        mode = setting("mode", "observed", 'or "replay", if refused rows have true labels too')
    elif can_replay:
        purpose = "What retraining on the model's own decisions does."
        mode = setting("mode", "replay", "every row's label is true")
    else:
        return []
    # A stated target is judged, and only the user knows theirs.
    target = off([setting("target_fpr", 0.05, "the share of good cases that may get the unfavourable decision")])
    return ["", f"# {purpose}", "[feedback]", mode, *target, *_holdout_lines(feedback), *_money_lines(feedback)]


def _holdout_lines(feedback: FeedbackGuesses) -> list[str]:
    if not feedback.has_holdout:
        return []
    released = _choice_lines("released", feedback.released, _RELEASED)
    propensity = _choice_lines("propensity", feedback.propensity, _PROPENSITY)
    if not released:
        released = [setting("released", TO_CHOOSE, f"the column that is {_RELEASED}")]
    if not propensity:
        propensity = off([f"propensity = ...  # {_PROPENSITY}; without it, there are bounds and no estimate"])
    return [*released, *propensity]


def _money_lines(feedback: FeedbackGuesses) -> list[str]:
    amount = _choice_lines("amount", feedback.amount, _AMOUNT)
    if not amount:
        return []
    return [*amount, *off(["margin = ...  # the share of a good case's amount that is profit, for a net price"])]


def _choice_lines(key: str, choice: ColumnChoice, meaning: str) -> list[str]:
    names = names_of(choice.candidates)
    if not names:
        return []
    if choice.is_plain:
        return [setting(key, names[0], meaning)]
    perhaps = " or ".join(map(toml, names))
    return [*comment(f"Perhaps {perhaps}. If no column holds this, delete the line."), setting(key, TO_CHOOSE, meaning)]


def _has_selective_labels(label: ProfiledColumn, decision: ProfiledColumn) -> bool:
    """Whether the rows of some decision often lack a label, or all have the same one."""
    for _, labels in label.cells.groupby(decision.cells, observed=True):
        lacks_labels = labels.isna().mean() > MAX_UNLABELLED
        if len(labels) >= MIN_ACCEPTED and (lacks_labels or labels.nunique() == 1):
            return True
    return False
