"""OUT/index.html: what it says of each audit, what it leaves out, and how it is kept."""

import html
import json
import re
import shutil
from datetime import UTC, datetime, timedelta
from pathlib import Path
from threading import Event, Thread
from types import SimpleNamespace
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pytest
from browsers import LAYOUT_FAULTS, WIDTHS, in_chromium
from fsspec.implementations.local import LocalFileSystem
from markup import decided, inside, text_of
from support import FAIRNESS, ROOT, Project, cli, months, snapshot

import auditloop
from auditloop.core.values import show_money
from auditloop.reports.portfolio import index, money
from auditloop.reports.portfolio.page import render_portfolio
from auditloop.reports.portfolio.summaries import summaries_of
from auditloop.store import manifest as manifests
from auditloop.store.log.runs import announced
from auditloop.store.register import entering
from auditloop.store.register.register import read_register
from auditloop.store.writer import new_run_id

KEY = "fairness.impact_ratio|sex|female"
FAILING = '[limits]\n"fairness.impact_ratio" = { min = 0.8, severity = "fail" }\n'
WAIVERS = """
name = "waivers"
report.currency = "EUR"
data = { path = "loans.csv", time = "applied" }
gaming = { agent = "branch", outcome = "waived", payment = 200 }
"""
HOSTILE = '<img src=x onerror="alert(1)"> {{ 7 * 7 }}'
TODAY = datetime.now(UTC).date()


def fairness(name, more=""):
    return FAIRNESS.replace('"loans"', f'"{name}"') + more


def waivers():
    """Two of twelve branches waive far more than the others."""
    place = np.arange(3600)
    branch = place % 12
    waived = np.random.default_rng(0).random(len(place)) < np.where(branch < 2, 0.6, 0.1)
    applied = np.where(place < 1800, "2023-01-15", "2023-02-15")
    return pd.DataFrame({"applied": applied, "branch": [f"B{n}" for n in branch], "waived": waived.astype(int)})


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("portfolio")
    projects = {
        "fair": (fairness("fair"), months([1, 1], rows=3000)),
        "thin": (fairness("thin"), months([0.9, 0.9], rows=60)),
        "unfair": (fairness("unfair", FAILING), months([1, 0.3], rows=600)),
        "waivers": (WAIVERS, waivers()),
    }
    configs = [Project(folder / name).write(text, loans_csv=rows).config for name, (text, rows) in projects.items()]
    done = cli("backfill", *configs, "--from", "2023-01", "--to", "2023-02", "--out", folder / "out", "--no-prefect")
    assert done.exit_code == 3, done.output
    assert done.stdout.endswith(f"Portfolio: {folder / 'out' / 'index.html'}\n")
    return folder


@pytest.fixture
def out(built, tmp_path):
    return Path(shutil.copytree(built / "out", tmp_path / "out"))


def run(built, name, out):
    return cli("run", built / name, "--period", "2023-02", "--out", out, "--no-prefect")


def drawn(out, days_on=0):
    return render_portfolio(summaries_of(str(out), keep=True), datetime.now(UTC) + timedelta(days=days_on))


def statuses(page):
    return re.findall(r'<tr data-audit="([^"]*)" data-status="(\w+)"', page)


def said_of(page, name):
    """Its row and its section."""
    parts = re.findall(rf'(?s)<(tr|section)\b[^>]*data-audit="{name}"[^>]*>(.*?)</\1>', page)
    return text_of(" ".join(markup for _, markup in parts))


def test_the_worst_comes_first_and_undetermined_is_no_pass(built):
    page = (built / "out" / "index.html").read_text()
    assert statuses(page) == [("unfair", "fail"), ("waivers", "warn"), ("thin", "undetermined"), ("fair", "ok")]
    assert f"As of {TODAY}" in text_of(page)
    assert f"{TODAY} up to 2023-02 No known schedule 1 open 1 with no owner" in said_of(page, "unfair")
    assert "Up from 0 to 1 in 2023-02" in said_of(page, "unfair")
    assert "cannot settle 1 question, which is not a pass" in said_of(page, "thin")
    links = {unquote(link) for link in re.findall(r'<a [^>]*href="([^#"]+)"', page)}
    assert links == {f"{name}/index.html" for name, _ in statuses(page)}


def test_money_is_the_historys_and_a_run_of_all_rows_adds_none(built, out):
    amounts = auditloop.open_store(out / "waivers").standing().query("status == 'warn'")["amount"].dropna()
    assert amounts.sum() == pytest.approx(2 * 300 * 0.5 * 200, rel=0.15)  # as planted
    assert cli("run", built / "waivers", "--out", out, "--no-prefect").exit_code == 0
    words = said_of((out / "index.html").read_text(), "waivers")
    history = text_of((out / "waivers" / "index.html").read_text())
    assert re.findall(r"About EUR ([\d,]+) is at stake", words) == [show_money(amounts.sum())]
    assert sorted(re.findall(r"About EUR ([\d,]+) at stake", words)) == sorted(map(show_money, amounts))
    assert all(f"About EUR {show_money(amount)} is at stake" in history for amount in amounts)

    for month in ("2023-01", "2023-02", "log"):
        shutil.rmtree(out / "waivers" / month)
    (total,) = auditloop.open_store(out / "waivers").table("findings").query("check == 'at_stake'")["amount"]
    told = re.findall(r"About EUR ([\d,]+) is at stake in the run of all rows", said_of(drawn(out), "waivers"))
    assert told == [show_money(total)]


def test_unlike_money_is_not_added():
    def item(amount, timeline="month", **unlike):
        standing = {"watched_audit": "gaming", "check": "excess", "attribute": "plan", "currency": "USD"}
        return SimpleNamespace(amount=amount, timeline=timeline, standing=standing | {"group": "H1"} | unlike)

    items = [item(1, "quarter"), item(2), item(4), item(8, currency="EUR"), item(16, attribute="clinic"), item(None)]
    items.append(item(32, "quarter", watched_audit="feedback"))
    kinds = money.by_kind(items, ["month", "quarter"])
    assert [sum(item.amount for item in priced) for priced in kinds.values()] == [6, 8, 16, 32]


@pytest.mark.parametrize("state", ["accepted", "fixing"])
def test_due_dates_are_judged_when_the_page_is_drawn_as_the_register_does(out, state):
    entering.track(str(out / "unfair"), KEY, state, "Ana Ruiz", str(TODAY + timedelta(10)), "Until the new model")
    for days_on, is_overdue in [(10, False), (11, True)]:
        (item,) = read_register(str(out / "unfair"), TODAY + timedelta(days_on)).items
        page = drawn(out, days_on)
        words = said_of(page, "unfair")
        assert ("1 overdue" in words) == item.is_overdue == is_overdue
        assert ("1 accepted" in words) == (item.state == "accepted")
        assert dict(statuses(page))["unfair"] == ("fail" if item.needs_attention else "accepted")
        assert "Ana Ruiz" in words
        assert "Until the new model" in words


def test_a_breach_that_a_person_closed_is_no_pass(out):
    assert (
        cli("track", out / "unfair", KEY, "--state", "closed", "--by", "Ana Ruiz", "--note", "Retired").exit_code == 0
    )
    page = (out / "index.html").read_text()
    assert dict(statuses(page))["unfair"] == "undetermined"
    assert "A person has closed 1 item that the evidence has not" in said_of(page, "unfair")


def test_overdue_failed_missing_and_interrupted_runs(project, out):
    gate = 'expectations = [{ type = "expect_column_values_to_be_in_set", column = "approved", value_set = [7] }]\n'
    schedule = '[schedule]\ncron = "0 6 2 * *"\n'
    project.write(fairness("fair", gate + schedule), loans_csv=months([1] * 4))
    assert project.run(period="2023-04", out=out).partial
    with pytest.raises(KeyboardInterrupt), announced(str(out / "thin"), "2023-03", new_run_id()):
        raise KeyboardInterrupt
    page = (out / "index.html").read_text()
    words = said_of(page, "fair")
    assert "The run of 2023-05 is overdue: by the schedule it was due on 2023-06-02" in words
    assert "The data of 2023-04 could not be audited. No run exists for 2023-03." in words
    assert statuses(page)[1] == ("fair", "undetermined")
    assert "never stored" not in drawn(out)
    assert "A run of 2023-03 was begun and never stored" in said_of(drawn(out, 1), "thin")
    assert "Overdue" not in said_of(drawn(out, 1000), "thin")


def test_each_audit_hides_its_own_small_groups(project, tmp_path):
    rows = decided(female=(300, 400), male=(300, 400), zebra=(0, 40))
    for name, min_cell in [("guarded", 50), ("filing", 0)]:
        project.write(fairness(name, f"[report]\nmin_cell = {min_cell}\n"), loans_csv=rows).run(period="2023-01")
    page = (project.store / "index.html").read_text()
    assert "zebra" in said_of(page, "filing").lower()
    assert "zebra" not in (said_of(page, "guarded") + (project.store / "guarded/portfolio.json").read_text()).lower()
    assert "Items on fewer than 50 people are left out" in said_of(page, "guarded")
    assert dict(statuses(page))["guarded"] == "undetermined"
    cli("report", project.store, "--out", tmp_path / "page.html", "--min-cell", 50)
    assert "zebra" not in (tmp_path / "page.html").read_text().lower()


def test_old_damaged_and_tampered_audits_are_listed(built, out):
    for old in (ROOT / "tests" / "stores").glob("format-*"):
        shutil.copytree(old / "simulated-loans", out / old.name)
    shutil.rmtree(out / "unfair" / "2023-02")
    next(out.glob("fair/2023-01/*/findings.parquet")).write_bytes(b"")
    shutil.copytree(out / "waivers", out / "emptied", ignore=shutil.ignore_patterns("2023-*"))
    (out / "waivers" / "portfolio.json").write_text("{")
    shutil.copytree(out / "thin", out / "newer")
    file = next(out.glob("newer/2023-01/*/manifest.json"))
    file.write_bytes(manifests.encode(json.loads(file.read_text()) | {"format_version": 99}))
    (out / "notes" / "2023").mkdir(parents=True)
    before = {name: snapshot(name) for name in out.glob("format-*")}

    assert run(built, "thin", out).exit_code == 0
    page = (out / "index.html").read_text()
    assert len(statuses(page)) == 10
    assert {name for name, _ in statuses(page)[:4]} == {"unfair", "fair", "emptied", "newer"}
    assert "ok" not in dict(statuses(page)).values()
    assert re.search(r"The run \S+ of 2023-02 has been deleted", said_of(page, "unfair"))
    assert "The run of 2023-01 is damaged" in said_of(page, "fair")
    assert "has been deleted" in said_of(page, "emptied")
    assert "has format 99, and needs a newer auditloop" in said_of(page, "newer")
    assert "2 open" in said_of(page, "waivers")
    for home, files in before.items():
        assert "up to 2023-06" in said_of(page, home.name)
        assert snapshot(home) == files


def test_one_more_run_reads_only_the_others_summaries(built, out, monkeypatch):
    drawn(out)
    opened = []
    open_file = LocalFileSystem._open
    monkeypatch.setattr(
        LocalFileSystem, "_open", lambda fs, path, *a, **k: opened.append(path) or open_file(fs, path, *a, **k)
    )

    def read_of_others():
        opened.clear()
        assert run(built, "thin", out).exit_code == 0
        paths = [Path(path).relative_to(out) for path in opened if Path(path).is_relative_to(out)]
        return [str(path) for path in paths if path.parts[0] in ("fair", "unfair", "waivers")]

    assert read_of_others() == ["fair/portfolio.json", "unfair/portfolio.json", "waivers/portfolio.json"]
    entering.track(str(out / "unfair"), KEY, "fixing", "Ana Ruiz")  # which moves its log on, and draws nothing
    assert {path.split("/")[0] for path in read_of_others() if "portfolio.json" not in path} == {"unfair"}
    assert "Ana Ruiz" in (out / "index.html").read_text()


@pytest.mark.parametrize("place", ["folder", "s3"])
def test_a_slow_writer_does_not_lose_a_quicker_ones_news(built, project, place, request, monkeypatch):
    store = str(project.store)
    read = (project.store / "index.html").read_text
    if place == "s3":
        bucket = request.getfixturevalue("bucket")
        store = "s3://audits/results"
        read = lambda: bucket.cat_file("audits/results/index.html").decode()  # noqa: E731
    auditloop.run(built / "fair", period="2023-02", out=store, prefect=False)
    has_read = Event()
    may_write = Event()

    def slowly(*arguments):
        if not has_read.is_set():
            has_read.set()
            may_write.wait(120)
        return render_portfolio(*arguments)

    monkeypatch.setattr(index, "render_portfolio", slowly)
    slow = Thread(target=index.draw_portfolio, args=(store, "fair"))
    slow.start()
    assert has_read.wait(120)
    auditloop.run(built / "unfair", period="2023-02", out=store, prefect=False)
    may_write.set()
    slow.join()
    assert statuses(read()) == [("unfair", "fail"), ("fair", "ok")]


def test_another_index_is_kept_and_a_failure_to_draw_costs_no_run(built, out, monkeypatch):
    (out / "index.html").write_text("<h1>Our team</h1>")
    done = run(built, "thin", out)
    assert done.exit_code == 0
    assert "is not auditloop's portfolio, and was left as it is" in done.stderr
    assert (out / "index.html").read_text() == "<h1>Our team</h1>"

    (out / "index.html").unlink()
    monkeypatch.setattr(index, "render_portfolio", lambda *_: 1 / 0)
    done = run(built, "thin", out)
    assert done.exit_code == 0
    assert "Warning: the portfolio was not drawn: ZeroDivisionError" in done.stderr


def test_report_draws_it_and_writes_nothing_in_the_store(built, out, tmp_path):
    (out / "fair" / "portfolio.json").unlink()
    before = {path: path.stat().st_mtime_ns for path in out.rglob("*")}
    assert cli("report", out, "--out", tmp_path / "page.html").exit_code == 0
    page = (tmp_path / "page.html").read_text()
    assert {path: path.stat().st_mtime_ns for path in out.rglob("*")} == before
    assert statuses(page) == statuses((built / "out" / "index.html").read_text())
    assert (out / "fair" / "index.html").as_uri() in page

    assert cli("report", out, "--out", out / "index.html").exit_code == 0
    assert 'href="fair/index.html"' in (out / "index.html").read_text()


@pytest.fixture
def hostile(out):
    """A saved result whose title and group are markup, as are its item's owner and note."""
    config = {"name": "saved", "report": {"title": HOSTILE}, "fairness": {}}
    config["data"] = {"protected": ["sex"], "decision": "approved", "favourable": 1}
    auditloop.audit(decided(**{HOSTILE: (20, 200), "male": (100, 200)}), config).save(out)
    assert "saved" in dict(statuses((out / "index.html").read_text()))
    (item,) = read_register(str(out / "saved")).items
    entering.track(str(out / "saved"), item.key, "fixing", HOSTILE, note=HOSTILE)
    return Path(index.draw_portfolio(str(out), "saved"))


def test_names_and_notes_stay_text(hostile):
    page = hostile.read_text()
    assert "<img" not in page
    assert html.unescape(inside(page, "small", "note")[0]) == HOSTILE
    assert said_of(page, "saved").count(HOSTILE) == 6  # twice each as the title and the owner


@pytest.mark.slow
def test_it_fits_each_screen_and_leads_to_the_history(hostile):
    with in_chromium(hostile) as page:
        for width in WIDTHS:
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate(LAYOUT_FAULTS) == []
        page.click('tr[data-audit="unfair"] a')
        assert page.title() == "Unfair: audit history"
