"""Nothing in drawing a chart ends the process or loses the run."""

import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest
from support import FAIRNESS, is_gone, months, wait_until

import auditloop
from auditloop.reports.kit import charts, svg

pytestmark = pytest.mark.real_charts
NOT_DRAWN = "could not be drawn"


def chart(label="women", value=0.375):
    return charts.intervals("Rates", [{"label": label, "value": value}], charts.Axis("Share", ".0%")).svg


def drawing_processes(parent=None):
    children = [child for child in psutil.Process(parent).children() if not is_gone(child)]
    return [child for child in children if any("chart_process" in part for part in child.cmdline())]


@pytest.fixture
def child_runs(monkeypatch):
    """Puts other code in the place of the child."""

    def replace(code):
        svg.RENDERER.close()
        monkeypatch.setattr(svg, "COMMAND", [sys.executable, "-c", code, "chart_process"])

    yield replace
    svg.RENDERER.close()


def test_threads_share_one_child_and_each_gets_its_own_chart():
    labels = [f"group {number}." for number in range(8)]
    with ThreadPoolExecutor(4) as threads:
        drawn = list(threads.map(chart, labels))
    assert [[label for label in labels if label in picture] for picture in drawn] == [[label] for label in labels]
    assert all(picture.startswith("<svg") for picture in drawn)
    assert len(drawing_processes()) == 1


def test_characters_that_xml_forbids_are_drawn_as_signs():
    assert "a\N{SYMBOL FOR NULL}\N{SYMBOL FOR ESCAPE}\ufffd\ufffdb" in chart("a\x00\x1b\uffff\ud800b")
    assert chart(value=float("nan")).startswith("<svg")


def test_a_child_that_was_killed_is_replaced_and_an_idle_one_ends(monkeypatch):
    chart()
    (first,) = drawing_processes()
    first.kill()
    wait_until(lambda: is_gone(first))
    monkeypatch.setattr(svg, "IDLE_SECONDS", 0.1)
    chart()  # which the dying child may still be given
    assert chart().startswith("<svg")
    wait_until(lambda: not drawing_processes(), 20)


def test_with_too_little_address_space_the_pages_say_so_and_have_the_figures(project, child_runs):
    child_runs(
        "import resource, runpy, sys; resource.setrlimit(resource.RLIMIT_AS, (8 * 10**9,) * 2); del sys.argv[1];"
        f"runpy.run_path({svg.COMMAND[-1]!r}, run_name='__main__')"
    )
    assert "<td>women</td><td>37.5%</td>" in chart()
    project.write(FAIRNESS, loans_csv=months([0.5] * 2))
    assert set(project.backfill("2023-01", "2023-02").values()) == {"succeeded"}
    last = auditloop.open_store(project.store).current[-1]
    assert last.exit_code == 0
    for page in (Path(last.report).read_text(), (project.store / "loans" / "index.html").read_text()):
        assert NOT_DRAWN in page and "<td>0.5</td>" in page and "<svg" not in page


def test_a_child_that_hangs_is_ended_and_is_not_waited_for_with_every_chart(child_runs, monkeypatch):
    starts, start = [], svg._start
    monkeypatch.setattr(svg, "_start", lambda: starts.append(start()) or starts[-1])
    monkeypatch.setattr(svg, "CHART_SECONDS", 0.2)
    child_runs("import time; time.sleep(600)")
    assert all(NOT_DRAWN in chart() for _ in range(5))
    assert [child.returncode for child in starts] == [-signal.SIGKILL] * 2


def test_an_interrupted_chart_does_not_become_the_next_one(child_runs, request):
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts with it ignored
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    child_runs("import json, sys, time\nfor line in sys.stdin: time.sleep(1); print(json.dumps(line), flush=True)")
    threading.Timer(0.3, signal.pthread_kill, [threading.get_ident(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        svg.RENDERER.to_svg({"name": "first"})
    assert "second" in svg.RENDERER.to_svg({"name": "second"})


def test_the_child_ends_with_a_parent_that_is_killed():
    code = (
        f"import runpy; renderer = runpy.run_path({svg.__file__!r})['RENDERER'];"
        "renderer.to_svg({'mark': 'point', 'data': {'values': []}}); print(flush=True); input()"
    )
    with subprocess.Popen([sys.executable, "-c", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as parent:
        parent.stdout.readline()
        (child,) = drawing_processes(parent.pid)
        parent.kill()
    wait_until(lambda: is_gone(child), 20)
