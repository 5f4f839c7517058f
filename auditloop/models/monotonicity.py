"""The features in which a model's score is monotone: by its own record, or else by sweeping each one."""

from dataclasses import dataclass, field
from functools import partial
from typing import Literal

import pandas as pd

from auditloop.core.errors import InputError
from auditloop.models.calling import call
from auditloop.models.decider import Decider
from auditloop.models.features import binding_sample
from auditloop.models.scorers.monotone import directions, sweep_values, swept


@dataclass(frozen=True)
class Monotonicity:
    """
    Args:
        source: Whether the model's constraints are `recorded` in it, or it was `swept`, or neither could be done.
        signs: By feature, 1 if the score for the second class only rises with it, and -1 if it only falls.
        untraced: The features that reach a constrained input of a pipeline's last step, but have no one direction.
    """

    source: Literal["recorded", "swept", "unknown"]
    signs: dict[str, int] = field(default_factory=dict)
    untraced: list[str] = field(default_factory=list)


def monotonicity_of(model: Decider, frame: pd.DataFrame) -> Monotonicity:
    sample = binding_sample(frame, model.features)
    rows = model.encoding.apply(sample)
    try:
        recorded = call(partial(model.scorer.constraints, categories=model.categories), rows)
        if recorded is None:
            return _by_sweeping(model, rows)
    except InputError:  # it refuses a combination of values that no row has
        return Monotonicity("unknown")
    return Monotonicity("recorded", recorded.signs, recorded.untraced)


def _by_sweeping(model: Decider, rows: pd.DataFrame) -> Monotonicity:
    """A linear model's signs are those of its coefficients. A feature that never moves the score is free."""
    signs = {}
    for name in model.features:
        values = sweep_values(rows[name])
        if name in model.categorical or len(values) < 2:
            continue
        score = model.score(swept(rows, name, values))
        if score is None:
            return Monotonicity("unknown")
        moves = directions(score, len(values))
        if len(moves) == 1:
            signs[name] = moves.pop()
    return Monotonicity("swept", signs)
