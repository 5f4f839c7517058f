import gc
import html
import os
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

# Before Prefect is imported: the tests must never touch the developer's own server or history.
_HOME = tempfile.mkdtemp(prefix="auditloop-prefect-")
os.environ["PREFECT_HOME"] = _HOME
# Before a test module imports them.
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ.pop("PREFECT_API_URL", None)

from support import ROOT, Project, cli, free_port, listens, process, require, wait_until  # noqa: E402

from auditloop.core.libraries import turn_off_prefect_telemetry  # noqa: E402
from auditloop.reports.kit import svg  # noqa: E402

turn_off_prefect_telemetry()

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)  # before -m selects
def pytest_collection_modifyitems(items):
    for item in items:
        if "server" in item.fixturenames:
            item.add_marker("slow")
            item.add_marker(pytest.mark.xdist_group("server"))  # so that one server is started, and the demo runs once
    items.sort(key=lambda item: not item.get_closest_marker("slow"))  # so that no worker is left with one at the end


def pytest_collection_finish():
    """The libraries' million objects last to the end, and need not be searched for garbage."""
    gc.freeze()
    gc.set_threshold(50_000)


def labels_only(spec):
    """Stands in for a drawing, which is slow. It has every text of the chart's data, for tests that search a page."""
    points = [point for points in spec["datasets"].values() for point in points]
    labels = dict.fromkeys(cell for point in points for cell in point.values() if isinstance(cell, str))
    return "<svg>" + "".join(f"<text>{html.escape(label, quote=False)}</text>" for label in labels) + "</svg>"


@pytest.hookimpl(wrapper=True)  # and no fixture, so that it holds for fixtures of any scope
def pytest_runtest_protocol(item):
    with pytest.MonkeyPatch.context() as patch:
        if not item.get_closest_marker("real_charts") and "demo" not in item.fixturenames:
            patch.setattr(svg.RENDERER, "to_svg", labels_only)
        return (yield)


def pytest_unconfigure():
    shutil.rmtree(_HOME, ignore_errors=True)


@pytest.fixture(scope="session")
def server():
    """The API address of one real Prefect server, which flows in this process use from then on."""
    from auditloop.flows.server import prefect_server

    with prefect_server() as address:
        yield f"{address}/api"


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "project")


@pytest.fixture
def bucket(project, monkeypatch):
    import s3fs

    port = free_port()
    settings = {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}", "AWS_EC2_METADATA_DISABLED": "true"}
    settings |= {
        "AWS_ACCESS_KEY_ID": "tester",
        "AWS_SECRET_ACCESS_KEY": "hunter2secret",
        "AWS_DEFAULT_REGION": "us-east-1",
    }
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    s3fs.S3FileSystem.clear_instance_cache()
    with process("mock_s3", port, log=project.folder / "s3.log", PYTHONPATH=ROOT / "tests"):
        wait_until(lambda: listens(port))
        bucket = s3fs.S3FileSystem()
        bucket.mkdir("audits")
        yield bucket


@pytest.fixture(scope="session")
def public_data():
    folder = Path(os.environ.get("AUDITLOOP_TEST_DATA", "unset")).absolute()
    require(folder.is_dir(), "AUDITLOOP_TEST_DATA names no folder")
    return folder


@pytest.fixture(scope="session")
def demo(server, tmp_path_factory):
    """What `auditloop demo` printed."""
    done = cli("demo", "--out", tmp_path_factory.mktemp("demo"))
    assert done.exit_code == 0, done.stderr
    return done


@pytest.fixture(scope="session")
def demo_pages(demo):
    reports = [Path(line.strip()) for line in demo.stdout.splitlines() if line.endswith("report.html")]
    return dict(zip(["adult", "fraud", "claims"], reports, strict=True))
