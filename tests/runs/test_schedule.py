"""A schedule misses nothing: late, corrected and withdrawn periods, failures, kills, and two runs at once."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import kills
import pytest
from markup import text_of
from support import FAIRNESS, cli, months
from years.receiver import receiving

import auditloop
from auditloop.config import load_config
from auditloop.flows import dag
from auditloop.flows.due import due
from auditloop.flows.launch import run_audits
from auditloop.store.journal import Journal
from auditloop.tasks import notify, posting

HOOKED = FAIRNESS + '\n[schedule]\nwebhook_env = "HOOK"\n'
WOMEN = "fairness.impact_ratio|sex|female"


@pytest.fixture
def calls(monkeypatch):
    with receiving() as (address, calls):
        monkeypatch.setenv("HOOK", address)
        monkeypatch.setattr(dag, "RETRY_DELAYS", [0, 0, 0])
        yield calls


def scheduled(project, month):
    """The periods that are audited or withdrawn on the first of that month."""
    jobs = due(load_config(project.config), str(project.store), datetime(2023, month, 1, tzinfo=UTC))
    outcomes = run_audits(jobs, prefect=False)
    return [outcome.period for outcome in outcomes if outcome.status not in ("up_to_date", "empty")]


def without(frame, *numbers):
    return frame[~frame["applied"].dt.month.isin(numbers)]


def stored(project):
    return [run.period for run in auditloop.open_store(project.store).current]


def status(project):
    return auditloop.open_store(project.store).standing().set_index("key")["status"][WOMEN]


def told(calls, kind):
    return [breach for call in calls for breach in call[kind]]


def test_a_period_that_arrives_after_later_ones_is_caught_up(project):
    frame = months([1] * 6)
    project.write(FAIRNESS, loans_csv=without(frame, 2)).backfill("2023-01", "2023-06")
    assert scheduled(project, 7) == []
    project.write(loans_csv=frame)
    assert scheduled(project, 7) == ["2023-02"]


def test_an_old_period_that_is_corrected_in_place_is_audited_again_and_its_breach_leaves(project, calls):
    project.write(HOOKED, loans_csv=months([0.2, 0.8, 0.8, 0.8, 0.8], rows=600)).backfill("2023-01", "2023-05")
    assert status(project) == "warn"
    project.write(loans_csv=months([1, 0.8, 0.8, 0.8, 0.8], rows=600).sample(frac=1, random_state=0))
    assert scheduled(project, 6) == ["2023-01", "2023-05"]  # only the last goes by the order of its rows too
    assert status(project) == "undetermined"
    (new,), (cleared,) = told(calls, "new"), told(calls, "cleared")
    assert (cleared["id"], cleared["ending"]) == (new["id"], "corrected")


@pytest.mark.parametrize("command", ["backfill", "serve"])
def test_a_load_that_is_taken_back_takes_its_breach_with_it_and_may_return(project, calls, command):
    def audit():
        return project.backfill("2023-01", "2023-03") if command == "backfill" else scheduled(project, 4)

    frame = months([0.9, 0.2, 0.8])
    project.write(HOOKED, loans_csv=frame).backfill("2023-01", "2023-03")
    assert status(project) == "warn"
    project.write(loans_csv=without(frame, 2))
    audit()
    assert (stored(project), status(project)) == (["2023-01", "2023-03"], "undetermined")
    assert [breach["ending"] for breach in told(calls, "cleared")] == ["withdrawn"]
    assert "withdrawn" in text_of((project.store / "loans" / "index.html").read_text())
    assert cli("verify", project.store).exit_code == 0

    project.write(loans_csv=frame)
    audit()
    assert (len(stored(project)), status(project)) == (3, "warn")
    assert len({breach["id"] for breach in told(calls, "new")}) == 2


def test_a_source_that_keeps_only_recent_rows_withdraws_nothing_unless_forced(project):
    frame = months([0.2, 0.8, 0.8])
    project.write(FAIRNESS, loans_csv=frame).backfill("2023-01", "2023-03")
    project.write(loans_csv=without(frame, 1))
    assert scheduled(project, 4) == []
    project.backfill("2023-01", "2023-03")
    assert (len(stored(project)), status(project)) == (3, "warn")
    project.backfill("2023-01", "2023-01", "--force")
    assert stored(project) == ["2023-02", "2023-03"]


@pytest.mark.parametrize(
    "command",
    [("run", "--period", "2023-01"), ("backfill", "--from", "2023-01", "--to", "2023-02")],
    ids=lambda c: c[0],
)
@pytest.mark.parametrize("fault", ["no source", "renamed column", "broken config"])
def test_a_failure_before_the_first_stage_is_posted(project, calls, command, fault):
    project.write(HOOKED + "[" * (fault == "broken config"))
    if fault != "no source":
        project.write(loans_csv=months([1, 1]).rename(columns={"sex": "gender"}))
    assert cli(command[0], project.config, *command[1:], "--no-prefect").exit_code == 2
    (call,) = calls
    assert (call["name"], call["status"], call["exit_code"]) == ("loans", "failed", 2)
    assert call["errors"]


@pytest.mark.parametrize("step", ["before the journal", "before the call", "before its mark"])
def test_a_command_that_dies_at_any_step_loses_no_alert(project, calls, monkeypatch, step):
    def die(*arguments):
        raise SystemExit(9)

    project.write(HOOKED, loans_csv=months([0.2, 0.2]))
    target = {
        "before the journal": (Journal, "append"),
        "before the call": (posting, "_post"),
        "before its mark": (Journal, "mark_sent"),
    }
    with monkeypatch.context() as patch:
        patch.setattr(*target[step], die)
        assert cli("run", project.config, "--period", "2023-01", "--no-prefect").exit_code == 9
    project.run(period="2023-02")
    new = told(calls, "new")
    assert len(new) == (2 if step == "before its mark" else 1)
    assert {(breach["key"], breach["id"]) for breach in new} == {(WOMEN, new[0]["id"])}


def test_several_commands_at_once_call_a_breach_new_once(project, calls):
    project.write(HOOKED, loans_csv=months([0.2])).run(period="2023-01")
    project.run(period="2023-01")
    assert len(told(calls, "new")) == 1

    calls.clear()
    shutil.rmtree(project.store / "loans" / "webhook")  # so that both runs are stored, and neither has been told of
    webhook = notify.Webhook.of(load_config(project.config), str(project.store))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: notify._catch_up(webhook, webhook.home), range(4)))
    assert (len(calls), len(told(calls, "new"))) == (2, 1)


@pytest.mark.slow
def test_sigkill_at_a_random_moment_loses_no_alert(tmp_path):
    trials = kills.kill(2, tmp_path)
    assert [(trial.n_lost, trial.n_doubled) for trial in trials] == [(0, 0)] * 2


def test_a_backfill_fails_while_a_breach_is_open_and_not_for_ever(project):
    def exit_code(last):
        return cli("backfill", project.config, "--from", "2023-01", "--to", last, "--no-prefect").exit_code

    limit = '[limits]\n"fairness.impact_ratio" = { min = 0.8, severity = "fail" }'
    project.write(FAIRNESS + limit, loans_csv=months([0.2, 1, 1], rows=6000))
    assert [exit_code(last) for last in ("2023-01", "2023-01", "2023-03")] == [3, 3, 0]
