"""Time to solve all four regimes: Example 1, and the same costs on a million simulated scores with the sweep.

python benchmarks/strategic_solve.py
"""

import numpy as np
import pandas as pd
from measure import peak_mb, timed

from auditloop import Roles
from auditloop.audits.strategic import StrategicConfig, audit_strategic

FIRST = {"threshold": 0.4, "cost": [{"scale": 8, "power": 0.5}, {"scale": 1}]}
SECOND = {"threshold": 0.3, "cost": [{"scale": 12, "power": 0.5}]}

if __name__ == "__main__":
    config = StrategicConfig(advantaged=FIRST, disadvantaged=SECOND)
    print(f"Example 1: {timed(lambda: audit_strategic(None, config))[0]:.2f} s")

    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"group": rng.integers(2, size=10**6), "score": rng.random(10**6)})
    roles = Roles(protected=["group"], score={"column": "score", "favourable": "high"})
    config = StrategicConfig(advantaged=FIRST | {"groups": [0]}, disadvantaged=SECOND | {"groups": [1]}, threshold=0.4)
    seconds, _ = timed(lambda: audit_strategic(frame, config, roles=roles))
    print(f"a million rows, with a sweep of {len(config.ratios)} cost ratios: {seconds:.1f} s, peak {peak_mb()} MB")
