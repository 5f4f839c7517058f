"""What a program written against a release relies on."""

import doctest
import json
import subprocess
import sys
from importlib import import_module

import pytest
from sklearn.linear_model import LogisticRegression
from support import FAIRNESS, ROOT, loans
from surface import MODULES, surface

import auditloop

pytestmark = [pytest.mark.quick, pytest.mark.smoke]


def test_every_released_name_argument_flag_and_key_is_still_there():
    released = json.loads((ROOT / "tests" / "released.json").read_text())
    assert "auditloop.run(period by name)" in released
    assert sorted(set(released) - set(surface())) == []


def test_released_deployments_still_find_their_flow():
    from prefect.flows import load_flow_from_entrypoint

    flow = load_flow_from_entrypoint("auditloop.flows.audits.scheduled")
    assert flow.name == "auditloop-scheduled"
    assert flow.validate_parameters({"config": "audit.toml", "out": "results"})["out"] == "results"


def public():
    modules = list(map(import_module, MODULES))
    return {name: getattr(module, name) for module in modules for name in module.__all__}


@pytest.mark.parametrize("name", public())
def test_a_public_name_is_documented_and_its_example_runs(name, project, monkeypatch):
    frame = loans()
    monkeypatch.chdir(project.write(FAIRNESS, loans_csv=frame).folder)
    assert public()[name].__doc__
    if name == "open_store":
        auditloop.run("audit.toml", period="2023-03", prefect=False)
    classifier = LogisticRegression().fit(frame[["income", "debt"]], frame["approved"])
    names = public() | {"loans": frame, "classifier": classifier}
    runner = doctest.DocTestRunner()
    for example in doctest.DocTestFinder().find(public()[name], name, globs=names):
        runner.run(example)
    assert runner.failures == 0
    assert runner.tries or not name.startswith("audit")


IMPORTS = """
import os, pkgutil, sys, warnings
from importlib import import_module

# What these change is their own doing.
import lightgbm, numba, pandas, scipy.stats, sklearn.ensemble, statsmodels.stats.proportion

before = dict(os.environ), list(warnings.filters)
import auditloop

for name in auditloop.__all__:
    getattr(auditloop, name)
for audit in import_module("auditloop.audits.registry").installed():
    pass
import_module("auditloop.cli")
assert (dict(os.environ), warnings.filters) == before
assert "prefect" not in sys.modules

import_module("auditloop.flows.server").configured_server()
settings = import_module("prefect.settings").get_current_settings()
assert not settings.server.analytics_enabled and not settings.cloud.enable_orchestration_telemetry
assert os.environ["DO_NOT_TRACK"] == "1"
"""


def test_importing_changes_nothing_and_prefect_starts_with_telemetry_off(tmp_path):
    done = subprocess.run(
        [sys.executable, "-c", IMPORTS], env={"HOME": str(tmp_path)}, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr
