"""A last search for those to whom the search of burdens gave no action, since each of them is to be told so.

Under trees it is branch and bound. Under a black box every feature is set to its best allowed value at once, which
finds an action on a linear scorecard if there is one. What is not needed of it is then taken back.
"""

import numpy as np

from auditloop.audits.recourse.methods.burden.line_search import shrink
from auditloop.audits.recourse.methods.burden.lower_bounds import prove_lower_bounds
from auditloop.audits.recourse.methods.burden.moves import MovableFeature
from auditloop.audits.recourse.methods.burden.search_state import Counterfactuals, MinCostState
from auditloop.audits.recourse.methods.engines import TreeEngine
from auditloop.audits.recourse.methods.reasons.points_lost import systematic_sample
from auditloop.audits.recourse.methods.reasons.reference import ReferenceGroup, points
from auditloop.audits.recourse.methods.reasons.single_changes import stops_of
from auditloop.models.decider import Decider

PROOF_SHARE = 0.25  # of the work that the proofs of burden may take
N_JUDGES = 100  # people of the reference group, by whose mean points a value is judged


def search_on(
    state: MinCostState,
    is_ruled_out: np.ndarray,
    unaffected: np.ndarray,
    reference: ReferenceGroup,
    model: Decider,
    n_partitions: int,
) -> np.ndarray:
    """Improve `state`. It gives, by person, whether they are now proved to have no action."""
    people = np.flatnonzero(np.isinf(state.cost) & ~is_ruled_out)
    if not len(people):
        return is_ruled_out
    engine = state.engine
    if isinstance(engine, TreeEngine):
        lower = prove_lower_bounds(state, engine.trees, people, PROOF_SHARE / n_partitions)
        if lower is not None:
            return is_ruled_out | np.isinf(lower)
    codes = state.factual[people]
    for feature in state.movable_for(people):
        codes[:, feature.column] = _best_allowed(state, feature, unaffected, reference, model)
    effective = state.try_out([Counterfactuals.of(people, codes)])
    shrink(state, effective)
    return is_ruled_out


def _best_allowed(
    state: MinCostState,
    feature: MovableFeature,
    unaffected: np.ndarray,
    reference: ReferenceGroup,
    model: Decider,
) -> np.ndarray:
    """By person: the code that does most for the reference group. Between two that were tried, that is interpolated."""
    domain = feature.domain
    can_move = feature.factual < domain.n_movable
    tried = np.union1d(feature.categories, feature.factual[can_move])
    options = feature.categories
    if feature.is_ordered:
        tried = np.union1d(stops_of(state, feature, unaffected), domain.n_movable - 1)
        options = tried
    best = feature.factual.copy()
    if not len(tried):
        return best
    judges, share = systematic_sample(reference.weight, N_JUDGES)
    frame = reference.frame.take(judges.repeat(len(tried)))
    frame = frame.reset_index(drop=True)
    frame[domain.feature.name] = domain.values.array.take(np.tile(tried, len(judges)))
    merit = share @ points(model, reference.scale, frame).reshape(len(judges), -1)

    best_merit = np.interp(best, tried, merit)
    for option in options:
        target = feature.nearest_feasible(np.full(len(best), option))
        target_merit = np.interp(target, tried, merit)
        is_better = can_move & (target_merit > best_merit)
        best[is_better] = target[is_better]
        best_merit[is_better] = target_merit[is_better]
    return best
