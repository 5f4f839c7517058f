"""What the portfolio costs, on a store of simulated audits.

    python benchmarks/portfolio.py          # 30 audits of 36 months
    python benchmarks/portfolio.py 3 4      # 3 audits of 4

Two audits are backfilled: a fairness audit of two protected columns, and a gaming audit of 20 branches. Each has a
breach from halfway on. The store's other audits are copies of those, two to one, and are read as any other would be.
Every figure is of a whole command, with its imports.
"""

import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from measure import python, timed

TARGET_SECONDS = 10
PER_MONTH = 2000
DATA = '[data]\npath = "rows.parquet"\ntime = "applied"\n'
CONFIGS = {
    "loans": DATA + 'protected = ["sex", "region"]\ndecision = "approved"\nfavourable = 1\n[fairness]\n',
    "waivers": DATA + '[gaming]\nagent = "branch"\noutcome = "waived"\npayment = 200\n',
}


def simulate(months: pd.PeriodIndex) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    n = len(months) * PER_MONTH
    is_late = np.arange(n) >= n // 2
    sex = rng.choice(["female", "male"], n)
    branch = rng.integers(20, size=n)
    return pd.DataFrame(
        {
            "applied": months.start_time.repeat(PER_MONTH) + pd.to_timedelta(rng.integers(28, size=n), "D"),
            "sex": sex,
            "region": rng.choice(["north", "south", "east", "west"], n),
            "branch": [f"B{number:02}" for number in branch],
            "approved": (rng.random(n) < 0.5 - 0.2 * (is_late & (sex == "female"))).astype(int),
            "waived": (rng.random(n) < 0.1 + 0.3 * (is_late & (branch == 7))).astype(int),
        }
    )


def command(*arguments: object) -> float:
    seconds, _ = timed(lambda: python(["-m", "auditloop", *arguments]))
    return seconds


def build(folder: Path, n_audits: int, months: pd.PeriodIndex) -> None:
    """The stores `all` and `alone`, without the last of the months."""
    simulate(months).to_parquet(folder / "rows.parquet")
    for name, config in CONFIGS.items():
        (folder / f"{name}.toml").write_text(f'name = "{name}"\n{config}')
    configs = [folder / f"{name}.toml" for name in CONFIGS]
    command("backfill", *configs, "--from", months[0], "--to", months[-2], "--out", folder / "all", "--no-prefect")
    for number in range(n_audits - len(CONFIGS)):
        name = "waivers" if number % 3 == 2 else "loans"
        shutil.copytree(folder / "all" / name, folder / "all" / f"{name}-{number}")
    shutil.copytree(folder / "all" / "loans", folder / "alone" / "loans")


def measure(folder: Path, n_audits: int, months: pd.PeriodIndex) -> None:
    def report() -> float:
        return command("report", folder / "all", "--out", folder / "portfolio.html")

    def one_more_run(store: str) -> float:
        return command("run", folder / "loans.toml", "--period", months[-1], "--out", folder / store, "--no-prefect")

    for summary in folder.glob("all/*/portfolio.json"):
        summary.unlink()
    cold = report()
    for store in ("all", "alone"):
        one_more_run(store)  # which makes the summaries
    warm = min(report() for _ in range(3))
    among_all, alone = np.min([(one_more_run("all"), one_more_run("alone")) for _ in range(3)], axis=0)
    assert (folder / "portfolio.html").read_text().count('<section class="audit"') == n_audits

    print(f"{n_audits} audits of {len(months) - 1} months; the target for a draw is {TARGET_SECONDS} s")
    print(f"Draw from summaries: {warm:.1f} s, {warm / TARGET_SECONDS:.2f} of the target")
    print(f"Draw with none: {cold:.1f} s, {cold / TARGET_SECONDS:.2f} of the target and {cold / warm:.1f} times that")
    print(f"One more run: {among_all:.1f} s, {among_all / alone:.2f} times the {alone:.1f} s in a store of its own")


if __name__ == "__main__":
    n_audits, n_months = map(int, sys.argv[1:] or (30, 36))
    months = pd.period_range("2021-01", periods=n_months + 1, freq="M")
    with tempfile.TemporaryDirectory() as scratch:
        build(Path(scratch), n_audits, months)
        measure(Path(scratch), n_audits, months)
