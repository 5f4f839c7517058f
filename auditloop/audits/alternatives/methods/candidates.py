"""Which candidate models are tried, and in what order."""

from dataclasses import dataclass, field, replace
from itertools import zip_longest
from typing import Any, Literal

from auditloop.audits.alternatives.methods.parity_penalty import ParityPenalty
from auditloop.stats.seeds import generator

CandidateMethod = Literal["refit", "without", "reweighed", "penalised"]
TargetKind = Literal["distilled", "labels"]

# Bandwidths of the penalty, in log-odds. A narrow one costs less AUC, and a wide one less accuracy.
NARROW = 0.3
WIDE = 1.0
# Shares of the way from the champion's impact ratio to 1, in the order in which they are tried.
_NARROW_STEPS = (0.4, 0.2, 0.65, 0.3, 0.5, 0.1, 0.8, 1.0, 0.9)
_WIDE_STEPS = (0.8, 0.55, 0.9, 0.65, 1.0)
_SEARCH_SPACE: dict[str, list[float]] = {
    "num_leaves": [4, 8, 31, 63],
    "feature_fraction": [0.5, 0.7, 0.9],
}


@dataclass(frozen=True)
class CandidateSpec:
    """How one candidate is trained."""

    method: CandidateMethod
    target: TargetKind | None = None  # None for whichever gave the best refit
    hyperparameters: dict[str, Any] = field(default_factory=dict)  # those that differ from the defaults
    dropped: tuple[int, ...] = ()  # positions of features
    penalty: ParityPenalty | None = None
    attribute: str | None = None  # the one of several whose gap alone it is trained against


def plan_candidates(
    n_candidates: int, champion_ratio: float, drivers: list[int], n_features: int, seed: int
) -> list[CandidateSpec]:
    """The methods take turns, so that a short search has some of each. A long one goes on with random settings."""
    narrow = []
    for step in _NARROW_STEPS:
        narrow.append(_penalised(champion_ratio, step, NARROW))
    ablated = _without_drivers(drivers, n_features)
    broad = [CandidateSpec("reweighed")]
    for step in _WIDE_STEPS:
        broad.append(_penalised(champion_ratio, step, WIDE))
    specs: list[CandidateSpec] = []
    for turn in zip_longest(narrow, ablated, broad):
        specs.extend(filter(None, turn))
    n_missing = n_candidates - len(specs)
    specs += _random_search(n_missing, champion_ratio, seed)
    return specs[:n_candidates]


def interleave_plans(joint: list[CandidateSpec], by_attribute: dict[str, list[CandidateSpec]]) -> list[CandidateSpec]:
    """As many as `joint` has. Each turn takes two for all attributes together, and then one for each alone."""
    specs: list[CandidateSpec] = []
    for turn in range(len(joint)):
        of_turn = joint[2 * turn : 2 * turn + 2]
        for attribute, plan in by_attribute.items():
            spec = plan[turn]
            if spec.method in ("reweighed", "penalised"):
                spec = replace(spec, attribute=attribute)
            of_turn.append(spec)
        for spec in of_turn:
            if spec.hyperparameters or spec not in specs:
                specs.append(spec)
    return specs[: len(joint)]


def _penalised(champion_ratio: float, step: float, bandwidth: float) -> CandidateSpec:
    gap = 1 - champion_ratio
    target_ratio = champion_ratio + step * gap
    penalty = ParityPenalty(target_ratio, bandwidth)
    return CandidateSpec("penalised", penalty=penalty)


def _without_drivers(drivers: list[int], n_features: int) -> list[CandidateSpec]:
    """Each of the three strongest alone, and the strongest two and three together."""
    first = tuple(drivers[:1])
    second = tuple(drivers[1:2])
    third = tuple(drivers[2:3])
    top_two = first + second
    top_three = top_two + third
    specs = []
    for dropped in (first, top_two, second, third, top_three):
        if not dropped or len(dropped) >= n_features:
            continue
        spec = CandidateSpec("without", dropped=dropped)
        if spec not in specs:
            specs.append(spec)
    return specs


def _random_search(n_candidates: int, champion_ratio: float, seed: int) -> list[CandidateSpec]:
    rng = generator(seed, "settings")
    specs = []
    for turn in range(n_candidates):
        hyperparameters = {}
        for name, options in _SEARCH_SPACE.items():
            hyperparameters[name] = rng.choice(options).item()
        is_refit = turn < 2 or turn % 3 == 0
        if is_refit:
            spec = CandidateSpec("refit")
        else:
            step = rng.uniform(0.05, 1)
            spec = _penalised(champion_ratio, step, NARROW)
        specs.append(replace(spec, hyperparameters=hyperparameters))
    return specs
