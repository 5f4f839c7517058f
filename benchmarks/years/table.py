"""The table of docs/benchmarks.md: how often each year ends as its script says.

cd benchmarks && python -m years.table [--seeds N] [--keep DIR] [YEAR ...]
"""

import argparse
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from joblib import Parallel, delayed

from years import checks
from years.player import play
from years.script import Year
from years.teams import YEARS


@dataclass(frozen=True)
class Score:
    """Of one year on one seed. The sets hold the names of harms."""

    on_first_screen: set[str]
    dated: set[str]
    warns: bool
    problems: list[str]


def score(year: Year, seed: int, keep: Path | None) -> Score:
    with tempfile.TemporaryDirectory() as scratch:
        folder = (keep or Path(scratch)) / f"{year.title}-{seed}"
        months = play(year, seed, folder)
    harms = year.planted_harms()
    problems = checks.problems(year, months)
    for problem in problems:
        print(f"{year.title}, seed {seed}: {problem}", flush=True)
    return Score(
        on_first_screen={harm.name for harm in harms if checks.is_on_first_screen(harm, months)},
        dated={harm.name for harm in harms if checks.is_dated(harm, months)},
        warns=checks.anything_warns(months),
        problems=problems,
    )


def lines_of(year: Year, scores: list[Score]) -> list[str]:
    if year.is_quiet:
        return [f"| {year.title} | Anything warns in {sum(score.warns for score in scores)} | | |"]
    on_first_screen = Counter(name for score in scores for name in score.on_first_screen)
    dated = Counter(name for score in scores for name in score.dated)
    lines = [
        f"| {year.title} | {harm.name} | {on_first_screen[harm.name]} | {dated[harm.name]} |" for harm in year.harms
    ]
    n_right = sum(not score.problems for score in scores)
    return [*lines, f"| {year.title} | Every check holds in {n_right} | | |"]


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--keep", type=Path, help="a folder in which to leave each year's project and store")
    parser.add_argument("titles", nargs="*", help="such as lender, or lender-quiet")
    options = parser.parse_args()
    years = [*YEARS, *(year.twin() for year in YEARS)]
    for year in years:
        if options.titles and year.title not in options.titles:
            continue
        scores = Parallel(n_jobs=-1)(delayed(score)(year, seed, options.keep) for seed in range(options.seeds))
        print("\n".join(lines_of(year, scores)), flush=True)


if __name__ == "__main__":
    main()
