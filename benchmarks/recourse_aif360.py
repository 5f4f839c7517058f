"""AIF360's FACTS beside the whole recourse stage, on the Adult reference.

    python benchmarks/recourse_aif360.py AIF360_PYTHON 0.05 [0.01]

AIF360_PYTHON is the interpreter of an environment with 'aif360[FACTS]==0.6.1', 'pandas<3' and pyarrow.
Each side runs in a process of its own, and neither is charged for imports or for reading the file.
"""

import json
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent
REFERENCE = HERE.parent / "tests" / "reference" / "recourse-adult"


def measure(*command: object) -> dict:
    done = subprocess.run([str(part) for part in command], check=True, stdout=subprocess.PIPE, text=True)
    return json.loads(done.stdout.splitlines()[-1])


if __name__ == "__main__":
    for support in sys.argv[2:]:
        theirs = measure(sys.argv[1], REFERENCE / "aif360_baseline.py", support)
        print(f"support {support}: AIF360 {theirs}", flush=True)
        ours = measure(sys.executable, HERE / "recourse_stage.py", "adult", support)
        print(
            f"support {support}: auditloop {ours}; {theirs['seconds'] / ours['seconds']:.0f} times faster", flush=True
        )
