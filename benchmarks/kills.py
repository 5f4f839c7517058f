"""Kill a backfill that has a webhook at a random moment, run it again, and count the alerts that were lost.

cd benchmarks && python kills.py [N_KILLS]

Each backfill is forked from a process that has made its imports, so that the kills fall on its work.
"""

import multiprocessing
import os
import sys
import tempfile
import time
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from typer.testing import CliRunner
from years.receiver import receiving

from auditloop.cli import app
from auditloop.reports.kit import svg

CONFIG = """
name = "loans"
[schedule]
webhook_env = "KILLS_WEBHOOK"
[fairness]
[data]
path = "../loans.csv"
protected = ["region"]
decision = "approved"
favourable = 1
time = "applied"
"""
N_MONTHS = 6
HARMED_MONTHS = {"north": [1, 2], "south": [3], "east": [4, 5, 6], "west": [6], "centre": []}
FIXED = {region for region, months in HARMED_MONTHS.items() if months and N_MONTHS not in months}
HARMED = {region for region, months in HARMED_MONTHS.items() if months}


@dataclass(frozen=True)
class Told:
    """What a receiver has heard, by region."""

    new: dict[str, set[str]]  # the ids of its breaches
    cleared: set[str]
    n_repeats: int

    @property
    def n_lost(self) -> int:
        return len(HARMED - set(self.new)) + len(FIXED - self.cleared)

    @property
    def n_doubled(self) -> int:
        """Breaches that were new under a second id."""
        return sum(len(ids) - 1 for ids in self.new.values())


def write_loans(folder: Path) -> None:
    frames = []
    place = np.arange(1000) / 1000
    for region, months in HARMED_MONTHS.items():
        for month in range(1, N_MONTHS + 1):
            approved = place < (0.2 if month in months else 0.6)
            frames.append(pd.DataFrame({"applied": f"2023-{month:02}-15", "region": region, "approved": 1 * approved}))
    pd.concat(frames).to_csv(folder / "loans.csv", index=False)


def backfill(config: Path, address: str) -> None:
    os.environ.update(KILLS_WEBHOOK=address, no_proxy="127.0.0.1")
    arguments = ["backfill", str(config), "--from", "2023-01", "--to", f"2023-{N_MONTHS:02}", "--no-prefect"]
    with patch.object(svg.RENDERER, "to_svg", return_value="<svg></svg>"):
        sys.exit(CliRunner().invoke(app, arguments, catch_exceptions=False).exit_code)


def run_for(config: Path, address: str, seconds: float | None) -> bool:
    """Whether it had to be killed."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["kills", "auditloop.flows.launch", "auditloop.audits.fairness.audit"])
    process = context.Process(target=backfill, args=(config, address))
    process.start()
    process.join(seconds)
    if process.exitcode is None:
        process.kill()
        process.join()
        return True
    if process.exitcode:
        raise RuntimeError(f"The backfill gave exit code {process.exitcode}.")
    return False


def trial(folder: Path, seconds: float | None) -> Told | None:
    """None if the backfill was over before its kill."""
    config = Path(tempfile.mkdtemp(dir=folder), "audit.toml")
    config.write_text(CONFIG, encoding="utf-8")
    with receiving() as (address, calls):
        was_killed = run_for(config, address, seconds)
        if was_killed:
            run_for(config, address, None)
    return _told(calls) if was_killed or seconds is None else None


def _told(calls: list[dict]) -> Told:
    new = defaultdict(set)
    cleared = set()
    regions = {f"fairness.impact_ratio|region|{region}": region for region in HARMED_MONTHS}
    for call in calls:
        for breach in call["new"]:
            new[regions[breach["key"]]].add(breach["id"])
        cleared.update(regions[breach["key"]] for breach in call["cleared"])
    n_distinct = len({call["id"] for call in calls})
    return Told(dict(new), cleared, len(calls) - n_distinct)


def kill(n_kills: int, folder: Path) -> list[Told]:
    """The moments are uniform over the time of a backfill that is left alone."""
    write_loans(folder)
    for _ in range(2):  # the first also starts the process that the others are forked from
        start = time.monotonic()
        trial(folder, None)
        duration = time.monotonic() - start
    rng = np.random.default_rng(0)
    trials = []
    while len(trials) < n_kills:
        told = trial(folder, rng.uniform(0, duration))
        if told:
            trials.append(told)
    return trials


def main() -> None:
    n_kills = int(sys.argv[1]) if sys.argv[1:] else 100
    with tempfile.TemporaryDirectory() as folder:
        trials = kill(n_kills, Path(folder))
    print(f"{n_kills} kills, of backfills that each owe {len(HARMED)} new breaches and {len(FIXED)} cleared ones")
    print("lost:", sum(told.n_lost for told in trials))
    print("new under a second id:", sum(told.n_doubled for told in trials))
    print("calls repeated under one id:", sum(told.n_repeats for told in trials))


if __name__ == "__main__":
    main()
