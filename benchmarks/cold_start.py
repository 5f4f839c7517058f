"""`auditloop run` with nothing compiled, as in a fresh container, beside the run after it.

python benchmarks/cold_start.py [CONFIG]   # by default, recourse on the Adult rows and scorecard of the tests
"""

import os
import statistics
import sys
import tempfile
from pathlib import Path

from measure import command_cost

REFERENCE = Path(__file__).parent.parent / "tests" / "reference" / "recourse-adult"
ROUNDS = 5


def cold_and_warm(config, *options):
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "auditloop", "run", config, "--out", Path(folder, "results"), *options]
        environment = os.environ | {"NUMBA_CACHE_DIR": str(Path(folder, "compiled"))}
        return [command_cost(command, env=environment)[0] for _ in range(2)]


if __name__ == "__main__":
    config = sys.argv[1] if len(sys.argv) > 1 else REFERENCE
    cold_and_warm(config)  # so that Prefect's database is no part of either
    for options in ([], ["--no-prefect"]):
        cold, warm = zip(*(cold_and_warm(config, *options) for _ in range(ROUNDS)), strict=True)
        ratio = statistics.median(one / other for one, other in zip(cold, warm, strict=True))
        print("run", *options, f"{statistics.median(cold):.1f} s, then {statistics.median(warm):.1f} s: {ratio:.2f}")
