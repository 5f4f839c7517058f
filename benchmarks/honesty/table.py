"""The table of docs/benchmarks.md, which this writes.

cd benchmarks && python -m honesty.table [--seeds N] [STUDY ...]

With studies named, it only prints their rows.
"""

import argparse
import re
from itertools import product
from pathlib import Path

import pandas as pd
from joblib import Parallel, delayed

from honesty import monitoring, studies
from honesty.draws import KINDS

STUDIES = [
    studies.rates,
    studies.errors,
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


def as_markdown(measured):
    lines = [f"| finding, and the harm planted | {' | '.join(KINDS)} |", "|---" * (len(KINDS) + 1) + "|"]
    for finding, own in measured.groupby("finding", sort=False):
        cells = [
            " / ".join("\N{EN DASH}" if pd.isna(share) else f"{100 * share:.0f}" for share in row)
            for row in own.to_numpy()
        ]
        lines.append(f"| {finding} | {' | '.join(cells)} |")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--seeds", type=int, default=200)
    parser.add_argument("names", nargs="*")
    options = parser.parse_args()
    named = [study for study in STUDIES if study.__name__ in options.names]
    table = as_markdown(measure(named or STUDIES, KINDS, options.seeds, n_jobs=-1))
    print(table)
    if not named:
        text = DOC.read_text(encoding="utf-8")
        DOC.write_text(
            re.sub(r"\| finding, and the harm planted.*\n(\|.*\n)*", lambda _: table, text), encoding="utf-8"
        )
