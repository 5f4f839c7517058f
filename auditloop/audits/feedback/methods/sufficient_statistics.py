"""The sums that observed mode needs of some rows of a log. Those of partitions that share no person add up."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from auditloop.audits.feedback.inputs.history import BAD, GOOD
from auditloop.audits.feedback.inputs.log import DecisionLog
from auditloop.audits.feedback.methods.inverse_probability import HoldoutShare, StratumSums
from auditloop.audits.feedback.methods.manski_bounds import ClassCounts
from auditloop.audits.feedback.methods.review_band import ReviewSums
from auditloop.stats.sampling import ProportionSums, Sampling

NoHoldout = Literal["no_propensities", "zero_propensity", "none_released"]


@dataclass(frozen=True)
class LogCounts:
    """Numbers of rows. A row is labelled only if its label can be trusted."""

    all: int
    declined: int
    accepted: int
    released: int
    verified: int
    labelled: int
    bad: int
    bad_released: int
    unlabelled_declined: int
    unlabelled_accepted: int
    unlabelled_released: int
    ignored: int  # declined, with a label that was filled in from the decision
    zero_propensity: int  # declined, and could not have been released

    @classmethod
    def of(cls, log: DecisionLog) -> "LogCounts":
        unlabelled = np.isnan(log.bad)
        is_bad = log.bad == BAD
        unsampled = log.declined & ~log.released & unlabelled
        has_weight = log.sampling.weight > 0
        has_propensity = log.propensity > 0
        return cls(
            all=len(unlabelled),
            declined=_count(log.declined),
            accepted=_count(log.accepted),
            released=_count(log.released),
            verified=_count(log.verified),
            labelled=_count(~unlabelled),
            bad=_count(is_bad),
            bad_released=_count(log.released & is_bad),
            unlabelled_declined=_count(log.declined & unlabelled),
            unlabelled_accepted=_count(log.accepted & unlabelled),
            unlabelled_released=_count(log.released & unlabelled),
            ignored=_count(unsampled & log.has_label),
            zero_propensity=_count(log.declined & has_weight & ~has_propensity),
        )

    @property
    def undecided(self) -> int:
        return self.all - self.declined - self.accepted


@dataclass(frozen=True)
class ClassSums:
    declined: float  # the weight of the rows known to be of the class
    accepted: float
    declines: ProportionSums  # among the rows that are or could be of it

    @classmethod
    def of(cls, log: DecisionLog, label: int) -> "ClassSums":
        weight = log.sampling.weight
        in_class = log.bad == label
        is_decided = log.declined | log.accepted
        could_be_in_class = (in_class | np.isnan(log.bad)) & is_decided
        declines = np.where(could_be_in_class, log.declined, np.nan)
        return cls(
            declined=weight[log.declined & in_class].sum(),
            accepted=weight[log.accepted & in_class].sum(),
            declines=_tally_sums(log.sampling, declines),
        )


@dataclass(frozen=True)
class DeclinedSums:
    weight: float
    row_weight_squares: float
    person_weight_squares: float
    hits: ProportionSums  # the bad cases, among those with a label

    @classmethod
    def of(cls, declined: DecisionLog) -> "DeclinedSums":
        weight = declined.sampling.weight
        person_weight = declined.sampling.totals(weight)
        return cls(
            weight=weight.sum(),
            row_weight_squares=(weight**2).sum(),
            person_weight_squares=(person_weight**2).sum(),
            hits=_tally_sums(declined.sampling, declined.bad),
        )

    @property
    def effective_rows(self) -> float:
        """Kish's effective sample size, if rows are independent."""
        return self._kish_size(self.row_weight_squares)

    @property
    def effective_people(self) -> float:
        """The same, if a person's rows are all alike."""
        return self._kish_size(self.person_weight_squares)

    def _kish_size(self, sum_of_squares: float) -> float:
        if not sum_of_squares:
            return 0.0
        return self.weight**2 / sum_of_squares


@dataclass(frozen=True)
class LogSums:
    """Of one period's rows, or of one group's there."""

    n: LogCounts
    classes: list[ClassSums]  # GOOD, then BAD
    declined: DeclinedSums
    declines: ProportionSums  # among the rows with a decision
    unlabelled_declined: float  # weight
    unlabelled_accepted: float
    strata: StratumSums | None
    has_propensities: bool
    is_weighted: bool
    review: ReviewSums | None

    @classmethod
    def of(cls, log: DecisionLog, propensities: set[float] | None, has_review_band: bool = False) -> "LogSums":
        """`propensities` are as `StratumSums` takes them, and None if the log has no column of them."""
        weight = log.sampling.weight
        unlabelled = np.isnan(log.bad)
        strata = None
        if propensities:
            strata = StratumSums.of(log.sampling_frame(), propensities)
        return cls(
            n=LogCounts.of(log),
            classes=[ClassSums.of(log, GOOD), ClassSums.of(log, BAD)],
            declined=DeclinedSums.of(log.where(log.declined)),
            declines=_tally_sums(log.sampling, np.where(log.declined | log.accepted, log.declined, np.nan)),
            unlabelled_declined=weight[log.declined & unlabelled].sum(),
            unlabelled_accepted=weight[log.accepted & unlabelled].sum(),
            strata=strata,
            has_propensities=propensities is not None,
            is_weighted=bool((weight != 1).any()),
            review=ReviewSums.of(log) if has_review_band else None,
        )

    def class_counts(self, label: int) -> ClassCounts:
        sums = self.classes[label]
        effective_size = sums.declines.tally().size[0]
        weight = sums.declines.weight[0] or 1
        return ClassCounts(
            label=label,
            declined=float(sums.declined),
            accepted=float(sums.accepted),
            unlabelled_declined=float(self.unlabelled_declined),
            unlabelled_accepted=float(self.unlabelled_accepted),
            all_declined=float(self.declined.weight),
            size_per_weight=float(effective_size / weight),
            is_weighted=self.is_weighted,
        )

    def holdout_share(self, label: int, alpha: float) -> HoldoutShare | NoHoldout:
        """The class's share of the declined by inverse probability weighting, or why there is no such estimate."""
        if not self.has_propensities:
            return "no_propensities"
        if self.n.zero_propensity:  # positivity fails
            return "zero_propensity"
        if self.strata is None or not self.strata.n_released.any():
            return "none_released"
        return self.strata.share(label, alpha)


def _count(mask: np.ndarray) -> int:
    return int(mask.sum())


def _tally_sums(sampling: Sampling, hit: np.ndarray) -> ProportionSums:
    one_group = np.zeros(len(hit), dtype=int)
    return sampling.sums(one_group, 1, hit)
