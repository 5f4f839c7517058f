"""Whether the audited rows are a model's training rows, on which error rates and calibration get no verdict."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from auditloop.audits.fairness.inputs.scores import logged_scores
from auditloop.core.errors import InputError, ModelFailedError
from auditloop.core.roles import Roles
from auditloop.data.engine.partitions import Rows
from auditloop.models.decider import Decider, decider
from auditloop.models.fitting.threads import one_thread_each
from auditloop.models.validation import in_sample

SAME_DECISIONS = 0.98  # of the logged decisions: past it, they are the model's own


@dataclass(frozen=True)
class InSampleFit:
    """Which of the audited things fit the labels too well to be judged by them."""

    score: bool = False  # the logged score if there is one, else the model's
    decisions: bool = False


def find_in_sample_fit(
    rows: Rows, roles: Roles, model: Any, model_rows: pd.DataFrame | None, basis: str, seed: int
) -> InSampleFit:
    if not roles.label or not roles.states_favourable("label"):
        return InSampleFit()
    score = _logged_score_is_perfect(rows, roles, seed)
    decisions = score and basis == "decision"
    if model is None or model_rows is None:
        return InSampleFit(score, decisions)
    # A model's failure is reported where its answers are needed.
    with one_thread_each(), suppress(InputError, ModelFailedError):
        bound = decider(model, model_rows, roles)
        labels = roles.true_labels(model_rows)
        if in_sample.looks_in_sample(bound, model_rows, labels, seed):
            score = score or roles.score is None
            if basis == "decision":
                decisions = decisions or _made_the_logged_decisions(bound, model_rows, roles)
            else:
                decisions = basis == "model"
    return InSampleFit(score, decisions)


def _made_the_logged_decisions(model: Decider, frame: pd.DataFrame, roles: Roles) -> bool:
    logged = roles.verdicts(frame, "decision")
    agrees = logged == model.decide(frame)
    agreement = agrees[~np.isnan(logged)].mean()
    return bool(agreement >= SAME_DECISIONS)


def _logged_score_is_perfect(rows: Rows, roles: Roles, seed: int) -> bool:
    if roles.score is None:
        return False
    wanted = (roles.score.column, roles.label, roles.decision)
    columns = [name for name in rows.head if name in wanted]
    sample = rows.sample(columns, None, seed)
    scores = logged_scores(sample, roles)
    if scores is None:
        return False
    return in_sample.ranks_perfectly(scores.goodness, roles.true_labels(sample))
