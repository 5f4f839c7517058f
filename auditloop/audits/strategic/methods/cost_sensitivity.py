"""A sensitivity analysis of the assumed costs: the game is solved again with c_B = ratio * c_A."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from auditloop.audits.strategic.methods.best_response import ManipulationTerms
from auditloop.audits.strategic.methods.equilibrium import solve
from auditloop.audits.strategic.methods.game import GameOutcome, StrategicGame
from auditloop.audits.strategic.methods.harms import EquilibriumHarms, assess_harms
from auditloop.core.progress import counted


@dataclass(frozen=True)
class CostRatioCase:
    ratio: float
    best_threshold: float  # with no subsidy
    at_present_threshold: GameOutcome
    harms: EquilibriumHarms


def sweep_cost_ratios(game: StrategicGame, ratios: Iterable[float], present_threshold: float) -> list[CostRatioCase]:
    """In rising order of the ratio."""
    cases = []
    for ratio in counted(sorted(set(ratios)), "cost ratios"):
        varied = _with_cost_ratio(game, ratio)
        equilibria = solve(varied)
        case = CostRatioCase(
            ratio=ratio,
            best_threshold=equilibria["manipulation"].threshold,
            at_present_threshold=varied.play(present_threshold, ManipulationTerms()),
            harms=assess_harms(varied, equilibria),
        )
        cases.append(case)
    return cases


def _with_cost_ratio(game: StrategicGame, ratio: float) -> StrategicGame:
    def cost_b(x: np.ndarray) -> np.ndarray:
        return ratio * game.advantaged.cost(x)

    disadvantaged = replace(game.disadvantaged, cost=cost_b)
    return replace(game, disadvantaged=disadvantaged)
