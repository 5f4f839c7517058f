"""Everything that the steps found of one scope."""

from dataclasses import dataclass

import numpy as np

from auditloop.audits.gaming.inputs.scopes import Scope
from auditloop.audits.gaming.methods.common_population.pairs import PairwiseEffects
from auditloop.audits.gaming.methods.comparison import ScopeComparison
from auditloop.audits.gaming.methods.e_values import EValues
from auditloop.audits.gaming.methods.flag_limits import FlagLimits
from auditloop.audits.gaming.methods.flags import AgentOutcome, Flags
from auditloop.audits.gaming.methods.latest_period import LatestPeriod
from auditloop.audits.gaming.methods.money.at_stake import MoneyAtStake
from auditloop.audits.gaming.methods.money.clean_reviews import CleanReviews
from auditloop.audits.gaming.methods.money.review_sample import SamplingFrame
from auditloop.audits.gaming.methods.own_cases.niche import Niche
from auditloop.audits.gaming.methods.robustness.checks import RobustnessChecks
from auditloop.audits.gaming.methods.withholding import DownstreamEvidence


@dataclass(frozen=True)
class ScopeResult:
    """Arrays are agents by outcomes."""

    comparison: ScopeComparison
    pairs: PairwiseEffects | None  # not for codes
    robustness: RobustnessChecks
    period_q_value: np.ndarray  # for the agents of each of `robustness.by_period` in turn
    flags: Flags
    is_cleared: np.ndarray  # it stands out, but on a report that saves the payer money
    limits: FlagLimits
    e_values: EValues
    onset_step: np.ndarray
    money: MoneyAtStake
    niches: dict[AgentOutcome, Niche]
    downstream: DownstreamEvidence
    misreporting_q_value: np.ndarray
    clean_reviews: CleanReviews
    is_withheld: np.ndarray
    to_review: list[SamplingFrame]
    latest: LatestPeriod

    @property
    def has_clean_review(self) -> np.ndarray:
        """Of a flag: whether reviews rule out its excess."""
        return self.flags.is_flagged & self.clean_reviews.rules_out_excess

    @property
    def scope(self) -> Scope:
        return self.comparison.scope
