"""A real log: which cases were declined, which were let through anyway, and which labels can be trusted."""

from dataclasses import dataclass, fields, replace
from typing import Literal

import numpy as np
import pandas as pd

from auditloop.audits.feedback.config import FeedbackConfig
from auditloop.audits.feedback.inputs.history import periods_in
from auditloop.audits.feedback.inputs.review_band import is_in_band, outright_decisions, review_band
from auditloop.core import values
from auditloop.core.errors import InputError, require_columns
from auditloop.core.roles import Roles
from auditloop.core.selective_labels import LabelCounts
from auditloop.data.engine.partitions import Rows
from auditloop.data.quality.outcomes import require_favourable
from auditloop.stats.fisher import fisher_exact
from auditloop.stats.sampling import Sampling

FILLED_PERIOD_ALPHA = 0.001
Side = Literal["declined", "accepted"]


@dataclass(frozen=True)
class DecisionLog:
    """The arrays are by row. A row with no logged decision is neither declined nor accepted."""

    declined: np.ndarray
    accepted: np.ndarray
    reviewed: np.ndarray  # those of the accepted that went to manual review, which is no decline
    released: np.ndarray  # declined, yet let through
    verified: np.ndarray  # declined, with a label that an investigator established
    propensity: np.ndarray  # the probability of release; NaN where none was logged
    has_label: np.ndarray  # trusted or not
    bad: np.ndarray  # GOOD or BAD where the label can be trusted, and otherwise NaN
    sampling: Sampling

    def take(self, rows: np.ndarray) -> "DecisionLog":
        columns = {}
        for field in fields(self):
            column = getattr(self, field.name)
            columns[field.name] = column.take(rows)
        return DecisionLog(**columns)

    def where(self, mask: np.ndarray) -> "DecisionLog":
        return self.take(np.flatnonzero(mask))

    def sampling_frame(self) -> "DecisionLog":
        """The declined rows that could have been released."""
        has_weight = self.sampling.weight > 0
        has_propensity = self.propensity > 0
        return self.where(self.declined & has_weight & has_propensity)

    @property
    def label_errors(self) -> np.ndarray:
        """1 where a decline was verified to be wrong, 0 where it was verified to be right, and otherwise NaN."""
        return np.where(self.verified, 1 - self.bad, np.nan)


@dataclass(frozen=True)
class LogReader:
    """What is decided once for the whole table, so that each partition of it is read alike."""

    config: FeedbackConfig
    roles: Roles
    review_band: tuple[str, ...] = ()  # the decisions that mean a manual review
    accepted_are_filled: bool = False  # as where a car that was not searched is logged as holding nothing
    trusts_declined: bool = False  # whether a declined row's label counts without a flag, as a bureau's outcome does
    filled_periods: tuple[str, ...] = ()  # those in which it does not, though it does in others
    side_without_labels: Side | None = None  # the one that lacks the greater share, if either lacks many
    only_declined_have_labels: bool = False  # most of them do, and most of the accepted do not, as with searches

    @classmethod
    def of(cls, rows: Rows, config: FeedbackConfig, roles: Roles) -> "LogReader":
        require_columns(rows.head, config.role_columns, "[feedback]")
        require_favourable(rows, roles, "label")
        require_favourable(rows, roles, "decision")
        if config.propensity:
            _require_numbers(rows, config.propensity)
        reader = cls(config, roles, review_band(rows, roles))
        if not config.label_verified:  # which would say itself what counts
            by_period = rows.add_up(reader.count_unreleased_labels)
            filled_periods = _periods_with_filled_labels(by_period)
            unflagged = LabelCounts.total(by_period[period] for period in by_period if period not in filled_periods)
            are_outcomes = unflagged.refused.labelled > 0 and not unflagged.refused_are_filled
            reader = replace(reader, trusts_declined=are_outcomes, filled_periods=filled_periods)
        counts = rows.add_up(reader.count_trusted_labels)
        if counts.accepted_lack_a_label:
            reader = replace(reader, accepted_are_filled=True)
            counts = rows.add_up(reader.count_trusted_labels)
        declined_have_labels = counts.refused.labelled > counts.refused.unlabelled
        accepted_lack_them = counts.accepted.unlabelled > counts.accepted.labelled
        return replace(
            reader,
            side_without_labels=_side_without_labels(counts),
            only_declined_have_labels=declined_have_labels and accepted_lack_them,
        )

    def read(self, frame: pd.DataFrame) -> DecisionLog:
        released = _flags(frame, self.config.released)
        verified = _flags(frame, self.config.label_verified)
        decision = self.roles.verdicts(frame, "decision")
        label = self.roles.verdicts(frame, "label")
        in_band = is_in_band(frame, self.roles, self.review_band)
        reviewed = in_band & ~released
        released = released & ~in_band
        declined = ((decision == 0) & ~in_band) | released
        accepted = ((decision == 1) | in_band) & ~released
        is_trusted = released | verified | accepted
        if self.trusts_declined:
            is_trusted |= declined & ~self._in_filled_period(frame)
        if self.accepted_are_filled:
            # Not even a flag set in every row, as if all had been looked into, makes filled labels true.
            is_trusted &= ~accepted | reviewed
        return DecisionLog(
            declined=declined,
            accepted=accepted,
            reviewed=reviewed,
            released=released,
            verified=verified & declined,
            propensity=_numbers(frame, self.config.propensity),
            has_label=~np.isnan(label),
            bad=np.where(is_trusted, 1 - label, np.nan),
            sampling=self.roles.sampling(frame),
        )

    def _in_filled_period(self, frame: pd.DataFrame) -> np.ndarray:
        if not self.filled_periods:
            return np.zeros(len(frame), dtype=bool)
        return self.roles.periods(frame).isin(self.filled_periods)

    def count_unreleased_labels(self, frame: pd.DataFrame) -> dict[str, LabelCounts]:
        """By period."""
        label = self.roles.verdicts(frame, "label")
        decision = outright_decisions(frame, self.roles, self.review_band)
        released = _flags(frame, self.config.released)
        periods = periods_in(frame, self.config, self.roles)
        return LabelCounts.by_period(label[~released], decision[~released], periods[~released])

    def count_trusted_labels(self, frame: pd.DataFrame) -> LabelCounts:
        log = self.read(frame)
        decision = np.select([log.declined, log.accepted & ~log.reviewed], [0, 1], np.nan)
        return LabelCounts.of(1 - log.bad, decision)

    def count_invalid_propensities(self, frame: pd.DataFrame) -> int:
        log = self.read(frame)
        is_out_of_range = (log.propensity < 0) | (log.propensity > 1)
        is_impossible = log.released & ~(log.propensity > 0)
        is_invalid = (log.declined & is_out_of_range) | is_impossible
        return int(is_invalid.sum())

    def require_valid_propensities(self, rows: Rows) -> None:
        column = self.config.propensity
        if not column:
            return
        n_invalid = rows.add_up(self.count_invalid_propensities)
        if n_invalid:
            raise InputError(
                f"feedback.propensity: {n_invalid:,} rows of {column!r} are outside 0 to 1, or were let through with "
                "no chance of it."
            )


def _periods_with_filled_labels(by_period: dict[str, LabelCounts]) -> tuple[str, ...]:
    """Where a log went from filling in the labels of the declined to recording their outcomes, or the other way.

    A small period's true labels may be all alike. So they must also differ from the rest's, by Fisher's exact test.
    """
    real = LabelCounts.total(counts for counts in by_period.values() if not counts.refused_are_filled).refused
    if not real.labelled:
        return ()
    filled = []
    for period, counts in by_period.items():
        if not counts.refused_are_filled:
            continue
        declined = counts.refused
        table = [[declined.unfavourable, declined.favourable], [real.unfavourable, real.favourable]]
        if fisher_exact(table) < FILLED_PERIOD_ALPHA:
            filled.append(period)
    return tuple(filled)


def _side_without_labels(counts: LabelCounts) -> Side | None:
    declined = counts.refused
    accepted = counts.accepted
    if not declined.lacks_labels and not accepted.lacks_labels:
        return None
    declined_share = declined.unlabelled / max(declined.n, 1)
    accepted_share = accepted.unlabelled / max(accepted.n, 1)
    return "accepted" if accepted_share > declined_share else "declined"


def _require_numbers(rows: Rows, column: str) -> None:
    if values.is_numeric(rows.head[column]):
        return
    if len(rows.counts(column)):
        raise InputError(f"feedback.propensity: {column!r} must hold numbers from 0 to 1.")


def _flags(frame: pd.DataFrame, column: str | None) -> np.ndarray:
    if not column:
        return np.zeros(len(frame), dtype=bool)
    return values.flags(frame[column]) == 1


def _numbers(frame: pd.DataFrame, column: str | None) -> np.ndarray:
    if not column:
        return np.full(len(frame), np.nan)
    return values.numbers(frame[column])
