"""A real log: who was blocked, who was let through anyway, and which labels can be trusted."""

from dataclasses import dataclass

import numpy as np

from auditloop.audits.feedback.bounds import ClassCounts
from auditloop.audits.feedback.config import FeedbackConfig
from auditloop.audits.feedback.history import History
from auditloop.audits.feedback.released import Sampled, sampled_share
from auditloop.core import values
from auditloop.core.errors import InputError
from auditloop.core.roles import Roles
from auditloop.core.sampling import Sampling

RIPE = 0.02  # of the accepted: how many more may lack a label than in the best labelled period


@dataclass(frozen=True)
class Log:
    blocked: np.ndarray
    passed: np.ndarray
    released: np.ndarray
    verified: np.ndarray
    chance: np.ndarray | None
    fraud: np.ndarray  # only the labels that can be trusted
    sampling: Sampling

    @classmethod
    def of(cls, history: History, config: FeedbackConfig, roles: Roles) -> "Log":
        frame = history.frame
        released, verified = (
            values.flags(frame[name]) == 1 if name else np.zeros(len(frame), dtype=bool)
            for name in (config.released, config.label_verified)
        )
        decided = roles.is_favourable(frame, "decision")
        blocked, passed = (decided == 0) | released, (decided == 1) & ~released
        chance = None
        if config.propensity:
            column = frame[config.propensity]
            if not values.is_numeric(column) and column.notna().any():
                raise InputError(f"feedback.propensity: {config.propensity!r} must hold numbers from 0 to 1.")
            chance = values.numbers(column)
            if wrong := int((blocked & ((chance < 0) | (chance > 1)) | released & ~(chance > 0)).sum()):
                raise InputError(
                    f"feedback.propensity: {wrong:,} rows of {config.propensity!r} are outside 0 to 1, or were let "
                    "through with no chance of it."
                )
        let_in = passed | released
        if (ripening := roles.ripening(frame)) and ripening.matters:
            let_in &= ~ripening.unsettled
        fraud = np.where(let_in | verified, history.fraud, np.nan)
        return cls(blocked, passed, released, verified & blocked, chance, fraud, history.sampling)

    def newest_ripe(self, history: History) -> int:
        """The last period whose accepted rows have their labels about as fully as any period's."""
        lacking = np.ones(len(history.periods))
        for index in range(len(history.periods)):
            rows = history.rows(index)
            if self.passed[rows].any():
                lacking[index] = np.isnan(self.fraud[rows[self.passed[rows]]]).mean()
        return int(np.flatnonzero(lacking <= lacking.min() + RIPE)[-1])

    def counts(self, rows: np.ndarray, label: int) -> ClassCounts:
        blocked, passed, sampling = self.blocked[rows], self.passed[rows], self.sampling.take(rows)
        known, unknown = self.fraud[rows] == label, np.isnan(self.fraud[rows])
        could_be = (known | unknown) & (blocked | passed)

        def total(mask: np.ndarray) -> float:
            return float(sampling.weight[mask].sum())

        return ClassCounts(
            blocked=total(blocked & known),
            passed=total(passed & known),
            unknown_blocked=total(blocked & unknown),
            unknown_passed=total(passed & unknown),
            all_blocked=total(blocked),
            worth=sampling.counts(blocked, could_be)[1] / (total(could_be) or 1),
            is_weighted=bool((sampling.weight != 1).any()),
        )

    def sampled(self, rows: np.ndarray, label: int, alpha: float) -> Sampled | str:
        """What the rows let through say of the class's share of the blocks, or why they say nothing."""
        blocked = rows[self.blocked[rows] & (self.sampling.weight[rows] > 0)]
        if self.chance is None:
            return "no let-through chances were logged"
        if not (self.chance[blocked] > 0).all():
            return "some blocked rows had no chance of being let through"
        if not self.released[blocked].any():
            return "no blocked row was let through"
        of_class = self.fraud[blocked] if label else 1 - self.fraud[blocked]
        return sampled_share(of_class, self.released[blocked], self.chance[blocked], self.sampling.take(blocked), alpha)
