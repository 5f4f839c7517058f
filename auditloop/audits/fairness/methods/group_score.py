"""All that is measured of one group's scores."""

from dataclasses import dataclass

from auditloop.audits.fairness.methods.calibration import ObservedAgainstPredicted
from auditloop.audits.fairness.methods.discrimination import Discrimination
from auditloop.audits.fairness.methods.population_stability import Stability
from auditloop.stats.estimate import ALPHA, Estimate


@dataclass
class GroupScore:
    """A figure is None where there are too few rows for it."""

    attribute: str | None  # None for everyone
    group: str | None
    n_scored: int
    n_labelled: int
    n_judged: int = 0  # the groups of its attribute that get a verdict; 0 if it is not one of them
    discrimination: Discrimination | None = None
    case_mix_auc: float | None = None
    outcomes: ObservedAgainstPredicted | None = None
    stability: Stability | None = None
    reference: str | None = None  # of the gap in AUC
    auc_gap: Estimate | None = None
    calibration_reference: str | None = None
    calibration_gap: Estimate | None = None

    @property
    def drift(self) -> Estimate | None:
        """The corrected PSI, with an interval at a Bonferroni level."""
        if self.stability is None:
            return None
        return self.stability.interval(ALPHA / max(self.n_judged, 1))
