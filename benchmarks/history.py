"""What a long history and a long backfill cost, on simulated decisions.

    python benchmarks/history.py month      # one month of ten million rows, beside that month alone
    python benchmarks/history.py backfill   # 1, 12 and 24 small periods

`month` times `auditloop check --period`, which reads and validates as a run does, without Prefect's start to hide a
difference. It also measures PostgreSQL if AUDITLOOP_TEST_POSTGRES holds the URL of a scratch database.
"""

import os
import subprocess
import sys
import tempfile
from multiprocessing import get_context
from pathlib import Path

from measure import timed

MONTHS, PER_MONTH, MONTH = 40, 250_000, "2022-06"
CONFIG = '[fairness]\n[data]\nprotected = ["sex"]\ndecision = "approved"\nfavourable = 1\ntime = "applied"\n'
ROWS = """
CREATE UNLOGGED TABLE bench_history AS
SELECT (date '2021-01-01' + n / {0} * interval '1 month')::date + n % 28 AS applied,
  CASE WHEN random() < 0.5 THEN 'f' ELSE 'm' END AS sex, (random() < 0.5)::int AS approved, random() AS income
FROM generate_series(0, {1}) n;
CREATE INDEX ON bench_history (applied);
CREATE UNLOGGED TABLE bench_alone AS SELECT * FROM bench_history WHERE to_char(applied, 'YYYY-MM') = '{2}';
ANALYZE
"""


def write(folder, months, rows):
    import numpy as np
    import pandas as pd

    for month in pd.period_range("2021-01", periods=months, freq="M"):
        rng = np.random.default_rng(month.ordinal)
        frame = pd.DataFrame(rng.random((rows, 8))).add_prefix("x")
        frame["applied"] = month.start_time + pd.to_timedelta(rng.integers(28, size=rows), "D")
        frame["sex"], frame["approved"] = rng.choice(["f", "m"], rows), rng.integers(2, size=rows)
        (folder / "lake" / f"part={month}").mkdir(parents=True)
        frame.to_parquet(folder / "lake" / f"part={month}" / "rows.parquet")


def command(folder, source, name, *arguments):
    """Seconds and peak megabytes."""
    (folder / "audit.toml").write_text(CONFIG + source)
    child = subprocess.Popen(
        [sys.executable, "-m", "auditloop", name, folder, *arguments],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    seconds, (_, status, usage) = timed(lambda: os.wait4(child.pid, 0))
    assert status == 0
    return seconds, usage.ru_maxrss // 1024


def compare(folder, kind, *sources):
    whole, alone = (min(command(folder, each, "check", "--period", MONTH) for _ in range(2)) for each in sources)
    print(
        f"{kind}: {whole[0]:.1f} s and {whole[1]} MB, against {alone[0]:.1f} s and {alone[1]} MB for the month alone: "
        f"{whole[0] / alone[0]:.2f} and {whole[1] / alone[1]:.2f} times"
    )


def month(folder):
    compare(folder, "Parquet", 'path = "lake"', f'path = "lake/part={MONTH}"')
    if url := os.environ.get("AUDITLOOP_TEST_POSTGRES"):
        import sqlalchemy as sa

        with sa.create_engine(url, isolation_level="AUTOCOMMIT").connect() as database:
            database.execute(sa.text(ROWS.format(PER_MONTH, MONTHS * PER_MONTH - 1, MONTH)))
            try:
                source = 'sql = {{ url_env = "AUDITLOOP_TEST_POSTGRES", query = "SELECT * FROM bench_{}" }}'
                compare(folder, "PostgreSQL", source.format("history"), source.format("alone"))
            finally:
                database.execute(sa.text("DROP TABLE bench_history, bench_alone"))


def backfill(folder):
    def until(last):
        return command(folder, 'path = "lake"', "backfill", "--from", "2021-01", "--to", last, "--force")[0]

    until("2021-01")  # creates Prefect's database
    one, year, two_years = map(until, ("2021-01", "2021-12", "2022-12"))
    print(f"1, 12 and 24 periods: {one:.1f}, {year:.1f} and {two_years:.1f} s; {(two_years - one) / 23:.2f} s a period")


if __name__ == "__main__":
    work, size = {"month": (month, (MONTHS, PER_MONTH)), "backfill": (backfill, (24, 1000))}[sys.argv[1]]
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["PREFECT_HOME"] = f"{scratch}/prefect"
        # In a process of its own, since a child's peak memory starts from its parent's.
        with get_context("spawn").Pool(1) as pool:
            pool.apply(write, (Path(scratch), *size))
        work(Path(scratch))
