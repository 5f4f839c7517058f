"""A small run spends most of its time on imports, so it makes none that it does not use."""

import json
import subprocess
import sys

import numpy as np
from support import FAIRNESS, loans

RUN = """
import json, sys
from auditloop.cli import app

code = app(["run", sys.argv[1], "--period", "2023-02", "--no-prefect"], standalone_mode=False)
print(json.dumps([code, list(sys.modules)]))
"""
UNUSED = """
altair deltalake distributed econml great_expectations httpx joblib lightgbm mlxtend numba optuna polars prefect rich
scipy.linalg scipy.optimize scipy.sparse scipy.spatial scipy.stats sklearn skops sqlalchemy statsmodels threadpoolctl
vl_convert xlsxwriter auditloop.audits.alternatives auditloop.audits.feedback auditloop.audits.gaming
auditloop.audits.recourse auditloop.audits.strategic auditloop.datasets
"""


def test_a_fairness_run_imports_no_library_that_it_does_not_use(project):
    frame = loans(per_month=600)
    frame["customer"] = np.arange(len(frame)) // 2
    frame["sex"] = frame["sex"].groupby(frame["customer"]).transform("first")
    config = FAIRNESS.replace("loans.csv", "loans.parquet") + 'person = "customer"\n'
    project.write(config, loans_parquet=frame)
    done = subprocess.run([sys.executable, "-c", RUN, project.config], capture_output=True, text=True, check=True)
    code, modules = json.loads(done.stdout.splitlines()[-1])
    assert code == 0
    assert "auditloop.audits.fairness.audit" in modules
    assert not set(UNUSED.split()) & set(modules)
