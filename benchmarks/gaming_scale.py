"""The gaming audit at scale.

python benchmarks/gaming_scale.py million   # the whole audit, on a million simulated claims of 500 plans
python benchmarks/gaming_scale.py econml    # beside EconML's DRLearner, on 200,000 rows of 100 agents
"""

import sys

import lightgbm as lgb
import numpy as np
from gaming_worlds import linear, quality
from measure import peak_mb, timed
from scipy.stats import kendalltau
from sklearn.linear_model import LogisticRegression

from auditloop import Roles
from auditloop.audits.gaming import GamingConfig, audit_gaming
from auditloop.data.simulate import claims


def million():
    frame = claims(1_000_000, n_plans=500)
    covariates = ["age", "sex", "medicaid", "chronic_conditions", "admissions_last_year"]
    config = GamingConfig(agent="plan", outcome="coded", patient="patient", covariates=covariates)
    seconds, result = timed(lambda: audit_gaming(frame, config, roles=Roles(time="year")))
    print(f"{seconds:.0f} s, peak {peak_mb()} MB\n{result['gaming_summary'].T}")


def econml():
    from auditloop.audits.gaming.many_arms import ManyArmLearner

    for seed in range(3):
        world = linear(seed, agents=100, rows=2000)
        ours, result = timed(lambda world=world: world.audit(estimators=["doubly_robust"]))
        learner = ManyArmLearner(
            model_propensity=LogisticRegression(max_iter=300),
            model_regression=lgb.LGBMRegressor(verbose=-1),
            random_state=0,
        )
        frame = world.frame
        theirs, _ = timed(
            lambda f=frame, each=learner: each.fit(f["reported"], f["agent"], W=f[["x1", "x2"]], inference=None)
        )
        tau = kendalltau(np.append(0, learner.const_marginal_effect()), -world.deterrence).statistic
        print(
            f"seed {seed}: auditloop {ours:.2f} s, tau {quality(result['gaming_ranking'])['tau']:.3f}; "
            f"DRLearner {theirs:.1f} s, tau {tau:.3f}; {theirs / ours:.0f} times faster"
        )


if __name__ == "__main__":
    {"million": million, "econml": econml}[sys.argv[1]]()
