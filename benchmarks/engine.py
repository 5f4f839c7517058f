"""The fairness audit beside a DuckDB query and Fairlearn, each as a command of its own on the same Parquet files.

python benchmarks/engine.py [MILLIONS...]  # by default 0.006, 5 and 20 million simulated rows

The query counts the distinct ids and takes each group's sums by person, which is the least that a clustered interval
needs. Fairlearn gives the rates with no intervals, and is left out past 5 million rows.
"""

import json
import sys
import tempfile
from pathlib import Path

import pandas as pd
import partitions
from measure import command_cost

import auditloop

FAIRLEARN_MILLIONS = 5
QUERY = """
import duckdb, sys
rows = duckdb.read_parquet("rows/*.parquet")
duckdb.sql("SELECT count(DISTINCT id) FROM rows").fetchall()
duckdb.sql('''
    SELECT sex, race, sum(k) / sum(n) AS rate, sum(n * n), sum(n * k), sum(k * k)
    FROM (SELECT sex, race, customer, count(*) AS n, sum(approved) AS k FROM rows GROUP BY ALL)
    GROUP BY CUBE (sex, race)
''').df().to_json("query.json", orient="records", double_precision=15)
"""
FAIRLEARN = """
import pandas as pd
from fairlearn.metrics import MetricFrame, selection_rate
rows = pd.read_parquet("rows", columns=["sex", "race", "approved"])
for columns in (["sex"], ["race"], ["sex", "race"]):
    decided = rows["approved"]
    MetricFrame(metrics=selection_rate, y_true=decided, y_pred=decided, sensitive_features=rows[columns]).ratio()
"""


def write(folder, millions):
    if millions < 1:
        n_rows = round(millions * partitions.FILE_ROWS)
        Path(folder, "rows").mkdir()
        partitions.rows(0, n_rows // 3).head(n_rows).to_parquet(Path(folder, "rows", "0.parquet"))
    else:
        partitions.write(folder, int(millions), "parquet")
    fairness_alone, _ = partitions.CONFIG.split("[gaming]")
    Path(folder, "audit.toml").write_text(fairness_alone)


def require_same_rates(folder):
    theirs = pd.DataFrame(json.loads(Path(folder, "query.json").read_text()))
    theirs = theirs[theirs["sex"].isna()].dropna(subset="race").set_index("race")["rate"]
    groups = auditloop.open_store(Path(folder, "results")).current[0].table("fairness_groups")
    ours = groups.query("attribute == 'race'").set_index("group")["rate"]
    assert len(ours) == 3 and (ours - theirs).abs().max(skipna=False) < 1e-9


def compare(millions):
    audit = ["-m", "auditloop", "run", ".", "--period", "2024-03", "--out", "results", "--no-prefect"]
    commands = {"auditloop": audit, "DuckDB": ["-c", QUERY]}
    if millions <= FAIRLEARN_MILLIONS:
        commands["Fairlearn"] = ["-c", FAIRLEARN]
    with tempfile.TemporaryDirectory() as folder:
        write(folder, millions)
        costs = {name: command_cost([sys.executable, *command], cwd=folder) for name, command in commands.items()}
        require_same_rates(folder)
    ours, _ = costs["auditloop"]
    for name, (seconds, megabytes) in costs.items():
        print(f"{millions:g} million, {name}: {seconds:.1f} s, {megabytes:,} MB; ours is {ours / seconds:.2f} times")


if __name__ == "__main__":
    for millions in list(map(float, sys.argv[1:])) or [0.006, 5, 20]:
        compare(millions)
