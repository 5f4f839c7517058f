"""A model whose answer is an amount, such as a limit or a price. It is audited as a further column of `amounts`."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from auditloop.audits.fairness.config import MODEL_OUTPUT, FairnessConfig
from auditloop.audits.fairness.methods.contrast import GroupContrast
from auditloop.core.roles import Roles
from auditloop.data.engine.partitions import Rows
from auditloop.models.decider import Decider, decider
from auditloop.stats.proportions import share


def amount_model(rows: Rows, config: FairnessConfig, roles: Roles, model: Any) -> Decider | None:
    """The model, bound, if its answer is among the amounts."""
    if model is None or MODEL_OUTPUT not in config.amounts:
        return None
    if isinstance(model, Decider):
        return model if model.amount_end else None
    frame = rows.whole()
    roles = roles.model_copy(update={"exclude": [*roles.exclude, *config.amounts]})
    return decider(model, frame, roles, amount_end=config.amounts[MODEL_OUTPUT])


def with_model_output(rows: Rows, model: Decider) -> Rows:
    head = rows.head.assign(**{MODEL_OUTPUT: 0.0})
    return rows.changed(partial(_with_output, model), head)


def _with_output(model: Decider, frame: pd.DataFrame) -> pd.DataFrame:
    return frame.assign(**{MODEL_OUTPUT: model.amounts(frame)})


def against_best_off(contrast: GroupContrast, amounts: np.ndarray, weight: np.ndarray, end: str) -> GroupContrast:
    """Unless the user named the reference, it is the group with the most favourable mean."""
    if contrast.is_fixed:
        return contrast
    slots = contrast.codes.astype(int) + 1
    n_slots = len(contrast.names) + 1
    means = share(np.bincount(slots, weight * amounts, n_slots), np.bincount(slots, weight, n_slots))[1:]
    goodness = np.nan_to_num(means if end == "high" else -means, nan=-np.inf)
    return replace(contrast, reference=max(contrast.eligible, key=goodness.__getitem__))
