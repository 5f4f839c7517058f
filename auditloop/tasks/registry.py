"""How each audit is called and checked. A new audit adds one entry here."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pandas as pd

from auditloop.audits.fairness import audit as fairness
from auditloop.audits.feedback import audit as feedback
from auditloop.audits.gaming import audit as gaming
from auditloop.audits.recourse import audit as recourse
from auditloop.audits.strategic import audit as strategic
from auditloop.config import Config
from auditloop.core.result import AuditResult
from auditloop.models.adapter import Decider
from auditloop.tasks.inputs import Inputs


@dataclass(frozen=True)
class Call:
    config: Any
    inputs: Inputs
    frame: pd.DataFrame  # the model's rows if the audit takes the model, else the period's
    model: Decider | None

    @property
    def shared(self) -> dict[str, Any]:
        return {"roles": self.config.roles, "limits": self.config.limits}


@dataclass(frozen=True)
class Audit:
    takes_model: Callable[[Config], bool]
    check: Callable[[Call], str]
    run: Callable[[Call], AuditResult]
    weighs: bool = False


def _check_strategic(call: Call) -> str:
    if call.model is None and AUDITS["strategic"].takes_model(call.config):
        return "on the replay's last model"
    return strategic.check_strategic(call.frame, call.config.strategic, roles=call.config.roles, model=call.model)


AUDITS = {
    "fairness": Audit(
        lambda config: bool(
            config.fairness and config.has_model and config.fairness.basis_for(config.roles, True) == "model"
        ),
        lambda c: fairness.check_fairness(
            c.frame, c.config.fairness, roles=c.config.roles, has_model=c.config.has_model
        ),
        lambda c: fairness.audit_fairness(
            c.frame,
            c.config.fairness,
            **c.shared,
            model=c.model,
            selective_labels=bool(c.config.feedback and c.config.feedback.mode == "observed"),
        ),
        weighs=True,
    ),
    "feedback": Audit(
        # Only the user's own: one that is trained here has seen some of the rows that evasion would test.
        lambda config: bool(config.model and not config.model.train and config.feedback and config.feedback.evasion),
        lambda c: feedback.check_feedback(c.inputs.history, c.config.feedback, roles=c.config.roles),
        lambda c: feedback.audit_feedback(
            c.inputs.history,
            c.config.feedback,
            **c.shared,
            model=c.model,
            seed=c.config.seed,
            recourse=c.config.recourse,
        ),
    ),
    "recourse": Audit(
        lambda config: True,
        lambda c: recourse.check_recourse(c.frame, c.config.recourse, roles=c.config.roles, model=c.model),
        lambda c: recourse.audit_recourse(
            c.frame, c.config.recourse, **c.shared, model=c.model, seed=c.config.seed, baseline=c.inputs.baseline
        ),
    ),
    "gaming": Audit(
        lambda config: False,
        lambda c: gaming.check_gaming(c.frame, c.config.gaming, attributes=c.inputs.attributes),
        lambda c: gaming.audit_gaming(
            c.frame,
            c.config.gaming,
            **c.shared,
            seed=c.config.seed,
            baseline=c.inputs.baseline,
            attributes=c.inputs.attributes,
        ),
    ),
    "strategic": Audit(
        lambda config: bool(config.has_model and config.strategic and config.strategic.on_data),
        _check_strategic,
        lambda c: strategic.audit_strategic(c.frame, c.config.strategic, **c.shared, model=c.model),
    ),
}


def audits_with_model(config: Config) -> list[str]:
    return [name for name in config.audits if AUDITS[name].takes_model(config)]
