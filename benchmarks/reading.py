"""Reading a million simulated rows of 12 columns, beside an earlier release.

    python benchmarks/reading.py d37c7f4

Each source is read and typed with every column, for all rows and for one month of twelve. Imports are left out.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from measure import checkout, python

ROWS = 1_000_000
READ = """
import sys
from pathlib import Path
from measure import timed
from auditloop.core.periods import Period
from auditloop.data.config import DataConfig
from auditloop.data.ingest import ingest
from auditloop.data.selection import Window

config, june = DataConfig(path=sys.argv[1], time="applied"), Period.parse("2023-06", "month")
n_tries = 15 if sys.argv[1].endswith(".parquet") else 2  # a read this short is at the mercy of noise
for window in (None, Window(june, june)):
    print(min(timed(lambda: ingest(config, Path(), None, window))[0] for _ in range(n_tries)))
"""


def write(folder):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(5000, 2000, (ROWS, 4)).round(2)).add_prefix("amount")
    frame = frame.assign(**{f"count{number}": rng.integers(100, size=ROWS) for number in range(3)})
    frame = frame.assign(**{f"kind{number}": rng.choice(["red", "green", "blue"], ROWS) for number in range(3)})
    frame["id"] = np.arange(ROWS)
    frame["applied"] = pd.Timestamp("2023-01-01") + pd.to_timedelta(np.sort(rng.integers(365 * 1440, size=ROWS)), "min")
    frame.to_csv(folder / "plain.csv", index=False)
    frame.to_csv(folder / "european.csv", index=False, sep=";", decimal=",", date_format="%d.%m.%Y %H:%M")
    frame.to_parquet(folder / "rows.parquet", row_group_size=50_000)
    frame[::10].to_json(folder / "tenth.jsonl", orient="records", lines=True, date_format="iso")
    frame[::50].to_excel(folder / "fiftieth.xlsx", index=False)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, checkout(sys.argv[1]) as earlier:
        write(Path(scratch))
        for file in sorted(Path(scratch).iterdir()):
            before, now = (np.array(python(["-c", READ, file], code).split(), float) for code in (earlier, None))
            for what, then, seconds in zip(("all rows", "one month"), before, now, strict=True):
                print(f"{file.name}, {what}: {then:.2f} s, now {seconds:.2f} s: {seconds / then:.2f} times")
