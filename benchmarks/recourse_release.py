"""The recourse stage at 1% support, beside that of an earlier release, and whether their counts are equal.

    python benchmarks/recourse_release.py d37c7f4 acs     # LightGBM
    python benchmarks/recourse_release.py d37c7f4 adult   # a black box

Today's code calls the model in its worker process, whose memory is counted too. The earlier code has it in-process.
"""

import json
import sys
from pathlib import Path

import numpy as np
from measure import checkout, python

if __name__ == "__main__":
    commit, data = sys.argv[1:]
    stage = [Path(__file__).with_name("recourse_stage.py"), data, "0.01"]
    with checkout(commit) as earlier:
        pairs = [
            (json.loads(python(stage, earlier)), json.loads(python([*stage, "--worker"])))
            for _ in range(1 if data == "acs" else 5)
        ]
    for figure in ("seconds", "peak_mb"):
        before, now = np.median([[run[figure] for run in pair] for pair in pairs], axis=0)
        print(f"{figure}: {before:g} at {commit}, {now:g} now; ratio {now / before:.3f}")
    print("equal counts:", all(before["counts"] == now["counts"] for before, now in pairs))
