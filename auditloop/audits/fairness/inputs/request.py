"""What is audited, whichever way the favourable outcome is read."""

from dataclasses import dataclass

from auditloop.audits.fairness.config import Basis, FairnessConfig
from auditloop.audits.fairness.inputs.training_rows import InSampleFit
from auditloop.core.findings import Limits
from auditloop.core.roles import Roles
from auditloop.core.score_baseline import ScoreBaseline


@dataclass(frozen=True)
class FairnessRequest:
    config: FairnessConfig
    roles: Roles
    limits: Limits  # the user's
    attributes: list[str]
    basis: Basis
    selective_labels: bool  # whether the user says that refused rows lack a true label
    in_sample: InSampleFit
    seed: int
    trade: str  # whose words the findings use
    baseline: ScoreBaseline
    has_model_amount: bool = False  # whether the column `model_output` holds the model's answers
