"""How well each estimator orders the agents, as the mean over seeds.

python benchmarks/gaming_accuracy.py [SEEDS [ESTIMATOR...]]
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
    seeds = range(int(sys.argv[1]) if sys.argv[1:] else 20)
    estimators = sys.argv[2:] or [*get_args(Causal), *get_args(Baseline)]
    trials = Parallel(-1)(delayed(trial)(world, seed, estimators) for world in WORLDS for seed in seeds)
    table = pd.DataFrame([row for rows in trials for row in rows])
    print(table.groupby(["world", "estimator"], sort=False).mean().round(3).to_string())
