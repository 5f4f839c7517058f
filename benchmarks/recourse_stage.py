"""Time the whole recourse stage: every definition, significance, stories, principal reasons and tables.

    python benchmarks/recourse_stage.py adult 0.01
    python benchmarks/recourse_stage.py acs 0.01 [COPIES] [--worker]

`acs` reads acsincome/ACSIncome.test.parquet under AUDITLOOP_TEST_DATA. With COPIES, it audits that many times the
rows, each copy with its ages and hours jittered so that the added rows are not duplicates; 0.1 takes a tenth.
With --worker, the model is called in its own process, as in a run. Its memory is added.
A small untimed audit comes first, which loads the compiled kernels.
"""

import argparse
import json
import runpy
import tempfile
import tomllib
from contextlib import contextmanager, nullcontext
from pathlib import Path

import lightgbm as lgb
import numpy as np
import pandas as pd
import psutil
from measure import peak_mb, public_data, timed

from auditloop import Roles
from auditloop.audits.recourse import RecourseConfig, audit_recourse

REFERENCE = Path(__file__).parent.parent / "tests" / "reference" / "recourse-adult"


def adult():
    settings = tomllib.loads((REFERENCE / "audit.toml").read_text())["recourse"]
    model = runpy.run_path(str(REFERENCE / "scorecard.py"))["model"]
    frame = pd.read_csv(REFERENCE / "adult_test.csv")
    return frame, Roles(protected=["sex"], label="income", favourable=1), model, settings


def acs(copies="1"):
    frame = pd.read_parquet(public_data("acsincome/ACSIncome.test.parquet")).reset_index(drop=True)
    frame = frame.astype(dict.fromkeys(["COW", "MAR", "OCCP", "POBP", "RELP", "RAC1P"], "category"))
    model = lgb.LGBMClassifier(verbose=-1, random_state=0).fit(frame.drop(columns="PINCP"), frame["PINCP"])
    rng = np.random.default_rng(0)
    frame = frame.sample(frac=min(1, float(copies)), random_state=0)
    more = [
        frame.assign(
            **{name: (frame[name] + rng.integers(-3, 4, len(frame))).clip(lower=1) for name in ("AGEP", "WKHP")}
        )
        for _ in range(int(float(copies)) - 1)
    ]
    settings = {"fixed": ["POBP", "RAC1P"], "features": {"AGEP": {"direction": "up"}, "SCHL": {"direction": "up"}}}
    roles = Roles(protected=["SEX"], label="PINCP", favourable=1)
    return pd.concat([frame, *more], ignore_index=True), roles, model, settings | {"max_counterfactuals": 10**10}


@contextmanager
def in_worker(model):
    from auditloop.models.config import ModelSource
    from auditloop.models.sources import opened

    with tempfile.TemporaryDirectory() as folder:
        if hasattr(model, "booster_"):
            model.booster_.save_model(Path(folder, "model.txt"))
            source = ModelSource(file="model.txt")
        else:
            source = ModelSource(python=f"{REFERENCE / 'scorecard.py'}:model")
        with opened(source, Path(folder), job=None) as remote:
            yield remote


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("data", choices=["adult", "acs"])
    parser.add_argument("support", type=float)
    parser.add_argument("copies", nargs="*")
    parser.add_argument("--worker", action="store_true")
    arguments = parser.parse_args()
    frame, roles, model, settings = {"adult": adult, "acs": acs}[arguments.data](*arguments.copies)
    with in_worker(model) if arguments.worker else nullcontext(model) as model:
        audit_recourse(frame.head(2000), RecourseConfig(**settings | {"min_support": 0.1}), roles=roles, model=model)
        config = RecourseConfig(**settings | {"min_support": arguments.support})
        without_reasons, _ = timed(lambda: audit_recourse(frame, config, roles=roles, model=model, reasons=False))
        seconds, result = timed(lambda: audit_recourse(frame, config, roles=roles, model=model))
        memory = peak_mb() + sum(child.memory_full_info().uss // 2**20 for child in psutil.Process().children())
    search = result["recourse_search"].iloc[0]
    figures = {name: int(search[name]) for name in ("n_subgroups", "n_pairs", "n_significant", "n_stories")}
    figures |= {"seconds": round(seconds, 3), "peak_mb": memory, "rows": len(frame)}
    figures["seconds_without_reasons"] = round(without_reasons, 3)
    print(json.dumps(figures))
