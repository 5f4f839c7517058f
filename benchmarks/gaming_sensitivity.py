"""How the time of gaming's sensitivity step grows with the covariates.

python benchmarks/gaming_sensitivity.py [AGENTS [ROWS]]   # 4 covariates beside 40, in CPU seconds
"""

import sys
import time
from unittest.mock import patch

import numpy as np
import pandas as pd
from scipy.special import expit

from auditloop import Roles
from auditloop.audits.gaming import GamingConfig, audit_gaming
from auditloop.audits.gaming.methods.robustness import checks

FEW = 4
MANY = 40


def simulate(n_rows, n_agents, n_covariates, seed=0):
    """Agents differ in their cases and in their habits. Half the covariates are numbers, and half yes or no."""
    rng = np.random.default_rng(seed)
    agent = rng.integers(n_agents, size=n_rows)
    case_mix = rng.normal(0, 0.5 / np.sqrt(n_covariates), (n_agents, n_covariates))
    x = rng.normal(case_mix[agent])
    x[:, 1::2] = x[:, 1::2] > 0.5
    slopes = 1 / np.arange(1, n_covariates + 1)
    habit = rng.normal(0, 0.3, n_agents)
    reported = rng.random(n_rows) < expit(x @ slopes + habit[agent] - 1.5)
    covariates = pd.DataFrame(x).add_prefix("x")
    return covariates.assign(agent=agent, reported=reported), list(covariates)


def sensitivity_seconds(frame, covariates):
    step = checks.leave_one_covariate_out
    seconds = []

    def timed_step(*arguments):
        start = time.process_time()
        rankings = step(*arguments)
        seconds.append(time.process_time() - start)
        return rankings

    config = GamingConfig(agent="agent", outcome="reported", covariates=covariates, estimators=["doubly_robust"])
    with patch.object(checks, "leave_one_covariate_out", timed_step):
        audit_gaming(frame, config, roles=Roles(person=False))
    return sum(seconds)


def main(n_agents=30, n_rows=30_000):
    few = sensitivity_seconds(*simulate(n_rows, n_agents, FEW))
    many = sensitivity_seconds(*simulate(n_rows, n_agents, MANY))
    print(f"{FEW} covariates: {few:.1f} s; {MANY}: {many:.1f} s, which is {many / few:.1f} times as long")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
