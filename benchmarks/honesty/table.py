"""The table of docs/benchmarks.md, which this writes.

cd benchmarks && python -m honesty.table [--seeds N] [STUDY ...]

With studies named, only their rows are measured and written.
"""

import argparse
from itertools import product
from pathlib import Path

import pandas as pd
from joblib import Parallel, delayed

from honesty import monitoring, studies, why
from honesty.draws import KINDS

STUDIES = [
    studies.rates,
    studies.errors,
    why.calibration,
    why.controls,
    why.curved_controls,
    why.amounts,
    why.proxies,
    why.alternatives,
    studies.holdouts,
    studies.replays,
    studies.evasion,
    studies.bias,
    studies.recourse,
    studies.gaming,
    monitoring.steady,
    monitoring.falling,
]
DOC = Path(__file__).parents[2] / "docs" / "benchmarks.md"


def trials(study, kind, seeds, harm):
    rows = []
    for seed in seeds:
        for finding, trial in study(kind, 2 * seed + harm, harm).items():
            rows.append(
                {"finding": finding, "kind": kind, "harm": harm, "alarm": trial.alarm, "covered": trial.covered}
            )
    return rows


def measure(chosen, kinds, n_seeds, n_jobs=1):
    """By finding and kind of data: the shares of false alarms, of intervals that hold, and of planted harm found."""
    jobs = [
        delayed(trials)(study, kind, range(n_seeds), harm)
        for study, kind, harm in product(chosen, kinds, (False, True))
    ]
    rows = pd.DataFrame([row for part in Parallel(n_jobs)(jobs) for row in part]).astype(
        {"alarm": float, "covered": float}
    )
    rows = rows.assign(false=rows["alarm"].mask(rows["harm"]), power=rows["alarm"].where(rows["harm"]))
    return rows.groupby(["finding", "kind"], sort=False)[["false", "covered", "power"]].mean()


def as_lines(measured):
    """By finding, its line of the table."""
    lines = {}
    for finding, own in measured.groupby("finding", sort=False):
        cells = [" / ".join(map(_per_cent, row)) for row in own.to_numpy()]
        lines[finding] = f"| {finding} | {' | '.join(cells)} |"
    return lines


def _per_cent(share):
    return "\N{EN DASH}" if pd.isna(share) else f"{100 * share:.0f}"


def write(lines):
    page = DOC.read_text(encoding="utf-8").splitlines()
    start = next(place for place, line in enumerate(page) if line.startswith("| finding, and the harm")) + 2
    end = page.index("", start)
    page[start:end] = ({line.split(" | ")[0][2:]: line for line in page[start:end]} | lines).values()
    DOC.write_text("\n".join(page) + "\n", encoding="utf-8")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--seeds", type=int, default=100)
    parser.add_argument("names", nargs="*")
    options = parser.parse_args()
    for study in STUDIES:
        if study.__name__ in options.names or not options.names:
            lines = as_lines(measure([study], KINDS, options.seeds, n_jobs=-1))
            print("\n".join(lines.values()), flush=True)
            write(lines)
