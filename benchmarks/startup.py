"""The CPU time of a small fairness audit, gate included: `run --no-prefect` beside `run` of an earlier release.

python benchmarks/startup.py d37c7f4
"""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from measure import checkout, cpu_seconds

CONFIG = '[fairness]\n[data]\npath = "rows.csv"\nprotected = ["sex"]\ndecision = "approved"\nfavourable = 1\n'

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, checkout(sys.argv[1]) as earlier:
        os.environ["PREFECT_HOME"] = f"{scratch}/prefect"
        rng = np.random.default_rng(0)
        rows = pd.DataFrame({"sex": rng.choice(["f", "m"], 6000), "approved": rng.integers(2, size=6000)})
        rows.to_csv(Path(scratch, "rows.csv"), index=False)
        Path(scratch, "audit.toml").write_text(CONFIG)
        run = ["-m", "auditloop", "run", scratch, "--out"]
        old, new = [*run, f"{scratch}/old"], [*run, f"{scratch}/new", "--no-prefect"]
        # The first of each compiles its modules, or creates Prefect's database.
        pairs = [(cpu_seconds(old, earlier), cpu_seconds(new)) for _ in range(3)][1:]
    before, now = np.median(pairs, axis=0)
    print(f"run at {sys.argv[1]}: {before:.1f} s of CPU; run --no-prefect: {now:.1f} s; ratio {now / before:.2f}")
