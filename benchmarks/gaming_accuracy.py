"""How well each estimator orders the agents, as the mean of 20 seeds.

python benchmarks/gaming_accuracy.py [ESTIMATOR...]
"""

import sys
from functools import partial
from typing import get_args

import pandas as pd
from gaming_worlds import linear, quality, rough
from joblib import Parallel, delayed

from auditloop.audits.gaming.config import Baseline, Causal

WORLDS = {f"confounding {level}": partial(linear, confounding=level) for level in range(4)} | {"rough": rough}


def trial(world, seed, estimators):
    ranking = WORLDS[world](seed).audit(seed, estimators=estimators)["gaming_ranking"]
    return [
        {"world": world, "estimator": name, **quality(rows)} for name, rows in ranking.groupby("estimator", sort=False)
    ]


if __name__ == "__main__":
    estimators = sys.argv[1:] or [*get_args(Causal), *get_args(Baseline)]
    trials = Parallel(-1)(delayed(trial)(world, seed, estimators) for world in WORLDS for seed in range(20))
    table = pd.DataFrame([row for rows in trials for row in rows])
    print(table.groupby(["world", "estimator"], sort=False).mean().round(3).to_string())
