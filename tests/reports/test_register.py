"""The register: what opens an item, what closes it and what does not, and what a decision changes.

Each simulated month has exactly its impact ratio.
"""

import json
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path

import pandas as pd
import pytest
from browsers import LAYOUT_FAULTS, WIDTHS, in_chromium
from markup import text_of
from support import FAIRNESS, ROOT, Project, cli, months, snapshot

import auditloop
from auditloop.store.log.chain import Log
from auditloop.store.log.events import Decision, ItemOpened
from auditloop.store.register import entering, register
from auditloop.tasks import notify, publish

KEY = "fairness.impact_ratio|sex|female"
BAD, WORSE, GOOD = 0.6, 0.2, 1.0
ROWS = 2000
HOOK = '[schedule]\nwebhook_env = "HOOK"\n'
NEXT_WEEK = register.utc_today() + timedelta(7)
MARKUP = '<script>alert(1)</script> <!channel> "x"\x1b[2J\nfail: forged'
pytestmark = pytest.mark.usefixtures("chart_specs")


def config(least=0.8, start=FAIRNESS):
    return f'{start}{HOOK}[limits]\n"fairness.impact_ratio" = {{ min = {least}, severity = "fail" }}\n'


def listening(patch):
    calls = []
    patch.setenv("HOOK", "http://127.0.0.1/never-called")
    patch.setattr(notify.Webhook, "send", lambda _, call: calls.append(call))
    return calls


@pytest.fixture(autouse=True)
def calls(monkeypatch):
    return listening(monkeypatch)


def rows(*ratios):
    return months(ratios, ROWS).assign(region=lambda frame: frame.index % 2)


@pytest.fixture(scope="module")
def two_failed_months(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("failed"))
    with pytest.MonkeyPatch.context() as patch:
        listening(patch)
        assert backfill(project.write(config(), loans_csv=rows(BAD, BAD)), 1, 2).exit_code == 3
    return project


@pytest.fixture
def failed(two_failed_months, project):
    shutil.copytree(two_failed_months.folder, project.folder, dirs_exist_ok=True)
    return project


def backfill(project, first, last=None):
    span = ("--from", f"2023-{first:02}", "--to", f"2023-{last or first:02}")
    return cli("backfill", project.config, *span, "--no-prefect")


def track(project, state, *more, key=KEY, by="Ann"):
    return cli("track", project.store / "loans", key, "--state", state, "--by", by, *more)


def items(project, *columns):
    table = auditloop.open_store(project.store).register()
    table = table.astype(object).where(table.notna(), None)
    return [tuple(row) for row in table.loc[table["key"] == KEY, list(columns)].to_numpy()]


def history(project):
    return (project.store / "loans" / "index.html").read_text()


def told(calls):
    """Since it was last asked."""
    news = [kind for call in calls for kind in ("new", "cleared") for item in call[kind] if item["key"] == KEY]
    calls.clear()
    return news


def statuses_on(page):
    """Of the key's items, on a history page or a report."""
    tags = re.findall(f'<li class="(\\w+)"[^>]* data-key="{re.escape(KEY)}"', page)
    return {*tags, *re.findall(f'data-key="{re.escape(KEY)}" data-status="(\\w+)"', page)}


def a_week_later(monkeypatch):
    monkeypatch.setattr(register, "utc_today", lambda: NEXT_WEEK + timedelta(1))


def test_an_accepted_finding_is_quiet_until_its_due_date_and_then_alerts_once(failed, calls, monkeypatch):
    assert track(failed, "accepted", "--due", NEXT_WEEK, "--note", "Retraining").exit_code == 0
    assert items(failed, "status", "state", "owner", "due") == [("fail", "accepted", "Ann", str(NEXT_WEEK))]
    done = backfill(failed.write(loans_csv=rows(BAD, BAD, BAD)), 2, 3)
    assert (done.exit_code, calls) == (0, [])
    assert f"Accepted by Ann until {NEXT_WEEK}." in done.stdout
    march = auditloop.open_store(failed.store).current[-1]
    assert march.exit_code == 0
    assert f"Accepted by Ann until {NEXT_WEEK}." in Path(march.report).read_text()
    assert "What needs attention" not in history(failed) and "Accepted for now" in history(failed)
    assert backfill(failed, 1).exit_code == 0

    a_week_later(monkeypatch)
    assert backfill(failed, 3).exit_code == 3
    assert "Ann had accepted it" in calls[0]["text"] and calls[0]["exit_code"] == 3
    assert told(calls) == ["new"]
    assert items(failed, "state", "overdue", "lapse") == [("open", True, "due")]
    assert (backfill(failed, 3).exit_code, told(calls)) == (3, [])


def test_an_accepted_finding_that_gets_surely_worse_alerts_once_and_fails_again(failed, calls):
    track(failed, "accepted", "--due", NEXT_WEEK)
    assert backfill(failed.write(loans_csv=rows(BAD, BAD, WORSE, WORSE, WORSE)), 3, 4).exit_code == 3
    assert told(calls) == ["new"]
    assert [run.exit_code for run in auditloop.open_store(failed.store).current] == [3] * 4
    assert items(failed, "state", "lapse") == [("open", "worse")]
    track(failed, "accepted", "--due", NEXT_WEEK)
    assert (backfill(failed, 5).exit_code, told(calls)) == (0, [])


def test_a_looser_limit_and_a_backfill_close_nothing_and_a_fix_does(project, calls):
    frame = rows(BAD, BAD, BAD, BAD, 0.7, GOOD)
    frame["applied"] = frame["applied"].map(lambda day: day + pd.DateOffset(months=2 * (day.month - 1)))
    quarterly = FAIRNESS + 'period = "quarter"\n'
    year = ("backfill", project.config, "--from", "2023-Q1", "--to", "2023-Q4", "--no-prefect")
    project.write(config(0.8, quarterly), loans_csv=frame)
    assert (cli(*year).exit_code, told(calls)) == (3, ["new"])
    before = auditloop.open_store(project.store).standing().set_index("key").loc[KEY]

    project.write(config(0.4, quarterly))
    done = cli(*year)
    store = auditloop.open_store(project.store)
    assert set(store.table("findings").query("key == @KEY")["status"]) == {"ok"}
    (ongoing,) = calls[-1]["ongoing"]
    assert (done.exit_code, told(calls)) == (3, [])
    assert cli("export", project.store, "--out", project.folder / "out").exit_code == 0
    exported = pd.read_csv(project.folder / "out" / "standing.csv").set_index("key").loc[KEY]
    standing = store.standing().set_index("key").loc[KEY]
    (listed,) = json.loads(cli("findings", project.store, "--json").stdout)["items"]
    answers = [ongoing, exported, standing, listed]
    assert {(answer["status"], answer["onset"]) for answer in answers} == {("fail", "2023-Q1")}
    assert standing["value"] == before["value"] == pytest.approx(BAD)
    assert f'data-key="{KEY}" data-status="fail" data-onset="2023-Q1"' in history(project)
    pages = [history(project), Path(store.current[-1].report).read_text()]
    for text in [*(answer["message"] for answer in answers), done.stdout, *map(text_of, pages)]:
        change = "the limit fairness.impact_ratio was changed from at least 0.8 (fail) to at least 0.4 (fail)"
        assert f"on {register.utc_today()}, {change}" in text
        assert "It closes when a later period is within the limit that it crossed (at least 0.8)" in text
    first, *later = [Path(run.report).read_text() for run in store.current]
    assert "but an earlier warning is still open" in first
    assert [statuses_on(page) for page in later] == [{"fail"}] * 3
    assert [run.exit_code for run in store.current] == [3] * 4
    assert all(f"{run.period}/{run.run_id}/report.html" in history(project) for run in store.runs)

    assert project.run(period="2024-Q1").exit_code == 3
    assert project.run(period="2024-Q2").exit_code == 0
    assert told(calls) == ["cleared"]
    assert items(project, "status", "state", "onset", "closed") == [("ok", "closed", "2023-Q1", "2024-Q2")]


@pytest.mark.parametrize("first", [3, 1], ids=["from then on", "backfilled"])
def test_a_held_item_has_the_current_figure_and_reads_as_a_pass_nowhere(failed, calls, first):
    track(failed, "accepted", "--due", NEXT_WEEK)
    done = backfill(failed.write(config(0.1), loans_csv=rows(BAD, BAD, WORSE, WORSE, WORSE)), first, 4)
    store = auditloop.open_store(failed.store)
    standing = store.standing().set_index("key").loc[KEY]
    assert list(standing[["value", "breach_value", "limit"]]) == pytest.approx([WORSE, WORSE, 0.8])
    assert (done.exit_code, items(failed, "lapse", "due")) == (3, [("worse", None)])
    call = calls[-1]
    pages = [history(failed), Path(store.current[-1].report).read_text()]
    messages = [item["message"] for item in call["findings"] + call["ongoing"] if item["key"] == KEY]
    for text in [*messages, cli("findings", failed.store).stdout, *map(text_of, pages)]:
        assert re.search(r"2023-03 to 2023-04, the impact ratio for [^.]* is 0\.20 \(", text)
        assert "below the limit of 0.80" in text and "rules out a harm" not in text
    for page in pages:
        card = page[page.index("So far</th>") :].partition("</table>")[0]
        assert (card.count("badge fail"), card.count("badge ok"), statuses_on(page)) == (4, 0, {"fail"})
    assert "failing the run:\n- " in call["text"] and "its limit was loosened" in call["text"]
    assert "0 limit(s)" not in call["text"]

    track(failed, "accepted", "--due", NEXT_WEEK)
    assert (backfill(failed, 5).exit_code, items(failed, "state")) == (0, [("accepted",)])


def test_an_item_keeps_its_dates_when_its_first_period_is_deleted(failed):
    shutil.rmtree(failed.store / "loans" / "2023-01")
    backfill(failed.write(loans_csv=rows(BAD, BAD, BAD)), 3)
    ((opened, onset, message),) = items(failed, "opened", "onset", "message")
    assert opened == onset == "2023-01"
    report = Path(auditloop.open_store(failed.store).current[-1].report).read_text()
    for text in (message, text_of(history(failed)), text_of(report)):
        assert set(re.findall(r"(\S+), the first period audited", text)) == {"2023-01"}
        assert "first found in 2023-02" not in text


def test_the_first_period_of_a_new_group_is_not_called_the_first_audited(project):
    frame = rows(GOOD, BAD, BAD)
    frame.loc[frame.index < ROWS, "sex"] = frame["sex"].replace("female", "other")
    backfill(project.write(config(), loans_csv=frame), 1, 3)
    ((message,),) = items(project, "message")
    assert "2023-02, the first period that has a figure for it" in message


def test_the_money_of_deleted_runs_is_dated_and_a_total_is_no_item(project, calls):
    frame = rows(GOOD, GOOD).assign(branch=lambda frame: frame.index % 20)
    frame["waived"] = (frame.index // 20 % 10 < 1 + 5 * frame["branch"].isin([3, 4])).astype(int)
    gaming = FAIRNESS.replace("[fairness]", '[gaming]\nagent = "branch"\noutcome = "waived"\npayment = 500')
    backfill(project.write(gaming + HOOK, loans_csv=frame), 1, 2)
    for period in ("2023-01", "2023-02"):
        shutil.rmtree(project.store / "loans" / period)
    project.run()
    store = auditloop.open_store(project.store)
    assert store.table("findings").query("check == 'at_stake'")["status"].tolist() == ["warn"]
    assert sorted(store.register()["key"]) == [f"gaming.excess|branch|{branch}|waived" for branch in (3, 3, 4, 4)]
    listed = cli("findings", project.store).stdout
    assert "at stake as of 2023-01" in listed and "That amount is as of 2023-01" in listed


@pytest.mark.parametrize(
    ("other", "setting"),
    [
        (FAIRNESS.replace('["sex"]', '["region"]'), "data.protected"),
        (FAIRNESS.replace("[fairness]", '[fairness]\nreference = { sex = "female" }'), "fairness.reference.sex"),
    ],
)
def test_another_config_and_a_backfill_close_nothing(failed, calls, other, setting):
    assert backfill(failed.write(config(start=other)), 1, 2).exit_code == 3
    ((state, message),) = items(failed, "state", "message")
    assert (state, told(calls)) == ("open", [])
    assert f"the setting {setting} was changed from" in message


def test_a_breach_whose_audit_was_removed_stays_until_a_person_closes_it(failed, calls):
    frame = rows(BAD, BAD).assign(branch=lambda frame: frame.index % 8, waived=lambda frame: frame.index // 8 % 2)
    gaming = FAIRNESS.replace("[fairness]", '[gaming]\nagent = "branch"\noutcome = "waived"')
    backfill(failed.write(gaming + HOOK, loans_csv=frame), 1, 2)
    assert (items(failed, "state", "onset"), told(calls)) == ([("open", "2023-01")], [])
    assert "the setting fairness was changed from" in text_of(history(failed))
    track(failed, "closed", "--note", "The model is retired")
    assert (backfill(failed, 2).exit_code, told(calls)) == (0, ["cleared"])
    assert KEY not in cli("findings", failed.store).stdout
    assert "The model is retired" in history(failed)


def test_corrected_rows_close_an_item(failed, calls):
    assert backfill(failed.write(loans_csv=rows(GOOD, GOOD)), 1, 2).exit_code == 0
    assert (items(failed, "state", "ending"), told(calls)) == ([("closed", "corrected")], ["cleared"])
    assert "closed by the evidence of" in track(failed, "fixing").stderr
    assert track(failed, "closed").exit_code == 2
    ended = items(failed, "status", "state", "ending", "closed")
    assert track(failed, "closed", "--note", "Export mended").exit_code == 0
    assert items(failed, "status", "state", "ending", "closed") == ended
    assert "Noted afterwards by Ann. Export mended" in text_of(history(failed))
    assert (backfill(failed, 2).exit_code, calls) == (0, [])


def test_a_deleted_failed_period_is_named_and_its_item_stays(project, calls):
    backfill(project.write(config(), loans_csv=rows(GOOD, BAD, GOOD)), 1, 2)
    february = auditloop.open_store(project.store).current[-1]
    shutil.rmtree(Path(february.location).parent)
    named = f"The run {february.run_id} of 2023-02 has been deleted."
    assert named in cli("verify", project.store).stderr
    assert named in cli("findings", project.store).stdout
    assert (backfill(project, 1).exit_code, told(calls)) == (3, ["new"])
    assert items(project, "status", "state", "onset") == [("fail", "open", "2023-02")]
    assert named in history(project) and "What needs attention" in history(project)
    assert (backfill(project, 3).exit_code, told(calls)) == (0, ["cleared"])


def test_a_run_that_is_not_in_the_log_closes_nothing(failed, tmp_path):
    other = Project(tmp_path / "other").write(FAIRNESS, loans_csv=rows(GOOD, GOOD, GOOD))
    march = Path(other.run(period="2023-03").location).parent
    shutil.copytree(march, failed.store / "loans" / "2023-03")
    assert items(failed, "status", "state") == [("fail", "open")]
    assert auditloop.open_store(failed.store).standing().set_index("key").loc[KEY, "held_by"] == "record"


def test_a_kill_before_the_item_loses_nothing_though_the_next_command_supersedes_the_run(project, monkeypatch):
    with monkeypatch.context() as killed:
        killed.setattr(entering._Writer, "enter", lambda _: None)
        backfill(project.write(config(), loans_csv=rows(BAD)), 1)
    home = str(project.store / "loans")
    assert Log(home).events(ItemOpened) == []
    assert backfill(project.write(config(0.4)), 1).exit_code == 3
    ((_, opened),) = Log(home).events(ItemOpened)
    first_run = auditloop.open_store(project.store).runs[0]
    assert (opened.run.id, opened.snapshot.limit.min) == (first_run.run_id, 0.8)
    assert opened.snapshot.standing["value"] == pytest.approx(BAD)
    stored = snapshot(project.store)
    entering.enter_items(home)
    assert snapshot(project.store) == stored


def test_breaches_that_open_and_close_between_two_readings_have_their_items(project, monkeypatch):
    monkeypatch.setattr(publish, "_enter_news", lambda *_: None)
    backfill(project.write(config(), loans_csv=rows(WORSE, GOOD, WORSE)), 1, 3)
    assert items(project, "opened", "state", "closed") == [("2023-03", "open", None), ("2023-01", "closed", "2023-02")]
    assert register.read_register(str(project.store / "loans")).unentered == []


def test_an_item_that_a_person_closed_stays_closed_until_a_later_period_crosses(failed, calls):
    track(failed, "closed")
    assert (backfill(failed.write(loans_csv=rows(BAD, BAD, BAD)), 1, 2).exit_code, told(calls)) == (0, ["cleared"])
    assert "Closed by a person, not by evidence" in history(failed)
    assert (backfill(failed, 3).exit_code, told(calls)) == (3, ["new"])
    assert items(failed, "opened", "state", "owner") == [("2023-03", "open", None), ("2023-01", "closed", "Ann")]


def test_runs_of_all_rows_have_items_that_a_looser_limit_does_not_close(project, calls):
    assert project.write(config(), loans_csv=rows(BAD)).run().exit_code == 3
    done = cli("run", project.write(config(0.4)).config, "--no-prefect")
    assert done.exit_code == 3 and "from at least 0.8 (fail) to at least 0.4 (fail)" in done.stdout
    assert (items(project, "opened", "state"), told(calls)) == ([("all", "open")], ["new"])
    assert "The runs of all rows have 1 open item." in history(project)
    assert project.write(loans_csv=rows(0.5)).run().exit_code == 3
    ((message,),) = items(project, "message")
    assert "is 0.50 (" in message and "below the limit of 0.80" in message
    assert "badge ok" not in Path(auditloop.open_store(project.store).current[-1].report).read_text()
    assert project.write(loans_csv=rows(0.99)).run().exit_code == 0
    assert (items(project, "state", "ending"), told(calls)) == ([("closed", "within_limit")], ["cleared"])


def test_a_store_with_no_log_gives_its_register_and_is_unchanged(tmp_path):
    store = shutil.copytree(ROOT / "tests" / "stores" / "format-3", tmp_path / "store")
    stored = snapshot(store)
    opened = auditloop.open_store(store)
    breaches = opened.standing().query("status in ['warn', 'fail']")
    still_open = opened.register().query("state == 'open'")
    columns = ["key", "status", "onset", "amount"]
    assert len(breaches) and cli("findings", store).exit_code == 0
    assert sorted(still_open[columns].to_csv(index=False).splitlines()) == sorted(
        breaches[columns].to_csv(index=False).splitlines()
    )
    assert snapshot(store) == stored
    assert cli("track", store, breaches["key"].iloc[0], "--state", "fixing", "--by", "Ann").exit_code == 0
    assert ", found" in (store / "simulated-loans" / "index.html").read_text()
    assert cli("verify", store).exit_code == 0


@pytest.mark.parametrize(
    ("arguments", "options", "complaint"),
    [
        (["fixing"], {"key": KEY.replace("female", "femal")}, KEY),
        (["done"], {}, "open, fixing, accepted or closed"),
        (["accepted"], {}, "Give --due"),
        (["accepted", "--due", "03/04/2099"], {}, "YYYY-MM-DD"),
        (["accepted", "--due", "2099-02-30"], {}, "no such day"),
        (["accepted", "--due", "2020-01-01"], {}, "has passed"),
        (["closed", "--due", "2099-01-01"], {}, "no due date"),
        (["fixing"], {"by": " \u200b"}, "--by is blank"),
    ],
)
def test_a_mistaken_decision_is_refused_and_writes_nothing(failed, arguments, options, complaint):
    stored = snapshot(failed.store)
    done = track(failed, *arguments, **options)
    assert done.exit_code == 2 and complaint in done.stderr
    assert snapshot(failed.store) == stored


def test_twenty_decisions_at_once_lose_none(failed):
    home = str(failed.store / "loans")
    names = [f"Reviewer {number}" for number in range(20)]
    with ThreadPoolExecutor(20) as pool:
        list(pool.map(lambda name: entering.track(home, KEY, "fixing", name), names))
    assert sorted(decision.by for _, decision in Log(home).events(Decision)) == sorted(names)
    assert cli("verify", failed.store).exit_code == 0


def test_names_and_notes_stay_text(failed, calls, monkeypatch):
    done = track(failed, "accepted", "--due", NEXT_WEEK, "--note", MARKUP, by=MARKUP)
    a_week_later(monkeypatch)
    audited = backfill(failed.write(loans_csv=rows(BAD, BAD, BAD)), 3)
    for printed in (done.stdout, audited.stdout, cli("findings", failed.store).stdout):
        assert "<script>" in printed and "\x1b" not in printed and not re.search("(?m)^fail: forged", printed)
    for page in (history(failed), Path(auditloop.open_store(failed.store).current[-1].report).read_text()):
        assert "&lt;script&gt;" in page and "<script>" not in page
    assert calls[0]["new"][0]["note"] == MARKUP
    assert "script" in calls[0]["text"] and not re.search("[<>\x1b]", calls[0]["text"])


def test_a_small_groups_item_and_its_note_are_hidden_even_once_its_attribute_is_dropped(project, calls):
    frame = rows(GOOD, GOOD)
    frame.loc[frame.index % ROWS < 20, ["sex", "approved"]] = ["rarest", 0]
    hiding = "[report]\nmin_cell = 100\n"
    start = FAIRNESS.replace("[fairness]", "[fairness]\nmin_share = 0")
    backfill(project.write(config(start=start) + hiding, loans_csv=frame), 1)
    (call,) = calls
    assert (call["exit_code"], call["n_new"], call["small_group_fails"]) == (3, 0, True)
    assert "a group too small to show crossed a limit" in call["text"] and "0 limit(s)" not in call["text"]
    key = KEY.replace("female", "rarest")
    assert track(project, "fixing", "--note", "A secret", key=key).exit_code == 0
    shown = [history(project)]
    backfill(project.write(config(start=start.replace('["sex"]', '["region"]')) + hiding), 1, 2)
    shown += [history(project), json.dumps(calls), cli("findings", project.store).stdout]
    shown += [Path(run.report).read_text() for run in auditloop.open_store(project.store).runs]
    assert not any("rarest" in text or "A secret" in text for text in shown)
    assert "Warnings on fewer than 100 people are left out" in history(project)
    assert "A secret" in cli("findings", project.store, "--min-cell", 0).stdout


def test_an_item_can_be_followed_from_its_breach_to_its_close_on_the_pages_alone(failed):
    track(failed, "fixing", "--due", NEXT_WEEK, "--note", "Retraining")
    backfill(failed.write(config(0.75), loans_csv=rows(BAD, BAD, GOOD)), 3)
    with in_chromium(auditloop.open_store(failed.store).current[0].report) as page:
        assert "Fail" in page.inner_text(f'li[data-key="{KEY}"]')
        page.click("a.history")
        page.click(f'li[data-key="{KEY}"] >> text=In the register')
        steps = page.locator(":target .timeline li").all_inner_texts()
        expected = ["which was at least 0.8", f"fixing by Ann, due {NEXT_WEEK}", "back within the limit"]
        assert all(words in step for words, step in zip(expected, steps, strict=True))
        assert "at least 0.75" in page.inner_text("#changes + div")
        for width in WIDTHS:
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate(LAYOUT_FAULTS) == []
        page.click(':target [data-step="closure"] a')
        assert page.inner_text("h1").endswith("2023-03")
