import json
import re
import signal
import threading
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx
import pandas as pd
import psutil
import pytest
from support import FAIRNESS, cli, is_gone, loans, months, process, wait_until

from auditloop.config import load_config
from auditloop.flows import dag, on_prefect
from auditloop.flows.due import due
from auditloop.flows.launch import run_audits
from auditloop.flows.schedule import known_cron
from auditloop.store.reader import find_runs

HOOKED = '\n[schedule]\nwebhook_env = "HOOK"\n'


@pytest.fixture
def webhook(monkeypatch):
    """A listener whose `calls` are the bodies that it got, and which refuses the first `refusals`."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            listener.calls.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            if self.path in listener.moved:
                self.send_response(listener.moved[self.path][0])
                self.send_header("Location", listener.moved[self.path][1])
            else:
                self.send_response(503 if len(listener.calls) <= listener.refusals else 200)
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as listener:
        listener.calls, listener.refusals, listener.moved = [], 0, {}
        monkeypatch.setenv("HOOK", f"http://127.0.0.1:{listener.server_port}/secret-token")
        monkeypatch.setattr(dag, "RETRY_DELAYS", [0, 0, 0])
        threading.Thread(target=listener.serve_forever, daemon=True).start()
        yield listener
        listener.shutdown()


@pytest.mark.slow
def test_a_scheduled_run_stores_the_last_complete_period_and_no_server_is_left(project, webhook, tmp_path):
    today, frame = pd.Timestamp(datetime.now(UTC).date()), loans(months=5, per_month=600)
    frame["applied"] = today + pd.to_timedelta(frame["applied"].dt.month - 4, "D")
    project.write(FAIRNESS + 'period = "day"' + HOOKED, loans_csv=frame)
    log = tmp_path / "serve.log"
    arguments = ("auditloop", "serve", project.config, "--cron", "* * * * *")
    with process(*arguments, log=log, PREFECT_HOME=tmp_path / "home") as serving:
        wait_until(lambda: webhook.calls or serving.poll() is not None, 400)
        assert serving.poll() is None, log.read_text()
        address = re.search(r"UI is at (http://127\.0\.0\.1:\d+)", log.read_text())[1]
        assert "<html" in httpx.get(address).text
        slots = httpx.post(f"{address}/api/flow_runs/filter", json={"sort": "EXPECTED_START_TIME_ASC"}).json()
        yesterday = str(datetime.fromisoformat(slots[0]["expected_start_time"]).date() - timedelta(days=1))
        assert [run.period for run in find_runs(str(project.store))] == [yesterday] == [webhook.calls[0]["period"]]
        (artifact,) = httpx.post(f"{address}/api/artifacts/filter").json()
        assert "impact_ratio" in artifact["data"]

        children = psutil.Process(serving.pid).children(recursive=True)
        assert children
        serving.send_signal(signal.SIGTERM)
        serving.wait(120)
        wait_until(lambda: all(map(is_gone, children)), 60)


def at(project, moment):
    """Run what a slot at that moment is due to, and give the periods."""
    jobs = due(load_config(project.config), str(project.store), datetime.fromisoformat(moment).replace(tzinfo=UTC))
    return [outcome.period for outcome in run_audits(jobs, prefect=False) if outcome.status == "succeeded"]


def test_a_slot_goes_by_its_own_time_and_catches_up(project):
    project.write(FAIRNESS + 'timezone = "America/New_York"', loans_csv=loans(months=6, per_month=40))
    assert at(project, "2023-03-01T02:00") == ["2023-01"]
    assert at(project, "2023-06-01T10:00") == ["2023-02", "2023-03", "2023-04", "2023-05"]
    assert at(project, "2023-06-02T10:00") == []


def test_a_period_is_audited_again_once_its_labels_are_mature(project):
    project.write(FAIRNESS + 'label = "repaid"\nlabel_maturity = "45d"', loans_csv=loans(months=4, per_month=40))
    assert [at(project, f"2023-0{month}-01T06:00") for month in (2, 3, 4)] == [
        ["2023-01"],
        ["2023-02"],
        ["2023-01", "2023-03"],
    ]
    young, ripe = find_runs(str(project.store / "loans" / "2023-01"))
    assert (young.manifest["rows"]["labels_unknown"], ripe.manifest["rows"]["labels_unknown"]) == (
        {"not yet mature": 40},
        {},
    )


def test_the_webhook_hears_of_crossed_limits_and_failures_and_nothing_else(project, webhook):
    frame, webhook.refusals = loans(per_month=500), 1
    project.write(FAIRNESS + 'id = "id"' + HOOKED, loans_csv=frame.assign(approved=1)).run()
    assert not webhook.calls
    assert project.write(loans_csv=frame).run().exit_code == 0
    assert [call["findings"][0]["check"] for call in webhook.calls] == ["impact_ratio"] * 2
    project.write(loans_csv=frame.assign(id="same")).run()
    assert "is unique within a period" in webhook.calls[-1]["errors"][0]


def test_a_webhook_that_stays_down_fails_the_command_and_keeps_its_url(server, project, webhook):
    webhook.refusals = 99
    done = cli("run", project.write(FAIRNESS + HOOKED, loans_csv=loans(per_month=500)).config)
    assert (done.exit_code, len(find_runs(str(project.store)))) == (1, 1)
    assert "answered 503" in done.stderr
    assert "secret-token" not in done.output


@pytest.mark.parametrize("cron", ["daily", "0 0 6 1 * *", "0 6 LW * *", "0 6 * * 5L", "0 25 * * *"])
def test_a_schedule_that_prefect_would_not_keep_is_named(project, cron):
    assert "no cron expression" in project.write(FAIRNESS, loans_csv=loans()).refusal("serve", "--cron", cron)
    assert "no cron expression" in project.write(f'{FAIRNESS}[schedule]\ncron = "{cron}"').refusal()


@pytest.mark.parametrize("cron", ["@monthly", "0 6 L * *", "0 6 * * MON#1"])
def test_a_schedule_that_prefect_keeps_is_taken(project, cron):
    assert (
        cli("check", project.write(f'{FAIRNESS}[schedule]\ncron = "{cron}"', loans_csv=loans()).config).exit_code == 0
    )
    assert known_cron(cron, "--cron") == cron


def test_the_webhook_says_what_is_new_what_goes_on_and_what_has_cleared(project, webhook):
    frame = months([1, 0.5, 0.5, 1, 1], rows=4000)
    project.write(FAIRNESS + HOOKED, loans_csv=frame)
    project.backfill("2023-01", "2023-05")
    told = [(call["period"], call["n_new"], call["n_ongoing"], call["n_cleared"]) for call in webhook.calls]
    assert told == [("2023-02", 1, 0, 0), ("2023-03", 0, 1, 0), ("2023-04", 0, 0, 1)]
    assert webhook.calls[1]["ongoing"][0]["began"] == webhook.calls[2]["cleared"][0]["began"] == "2023-02"


def test_the_webhook_gives_the_true_count(project, webhook):
    frame = pd.DataFrame({"sex": [*range(251)] * 40, "applied": "2023-01-01"})
    config = FAIRNESS.replace("[fairness]", "[fairness]\nmin_share = 0") + HOOKED
    project.write(config, loans_csv=frame.assign(approved=(frame["sex"] == 0) * 1)).run()
    (call,) = webhook.calls
    assert ("250 limit(s) crossed" in call["text"], call["n_findings"], len(call["findings"])) == (True, 250, 100)
    *_, first, _, _, rest = call["text"].splitlines()
    assert (first, rest) == (f"- Impact ratio: {call['new'][0]['subject']}.", "And 247 more.")


@pytest.mark.parametrize(
    ("status", "target", "followed"),
    [(307, "/new", True), (308, "/new", True), (302, "/new", False), (307, "//localhost:{}/new", False)],
)
def test_a_redirect_is_followed_only_with_its_body_and_on_its_host(project, webhook, status, target, followed):
    webhook.moved["/secret-token"] = status, target.format(webhook.server_port)
    done = cli("run", project.write(FAIRNESS + HOOKED, loans_csv=loans(per_month=500)).config, "--no-prefect")
    assert (done.exit_code, len(webhook.calls)) == ((0, 2) if followed else (1, 1))
    assert followed or "a redirect that is not followed" in done.stderr


def test_a_call_that_failed_is_made_by_the_next_run_and_only_once(project, webhook):
    webhook.refusals = 4
    project.write(FAIRNESS + HOOKED, loans_csv=loans(per_month=1000))
    assert project.backfill("2023-01", "2023-01") == {"2023-01": "succeeded"}
    for _ in range(2):
        assert project.backfill("2023-01", "2023-01") == {"2023-01": "up_to_date"}
        assert len(webhook.calls) == 5
    assert webhook.calls[-1] == webhook.calls[0]


def test_an_artifact_that_fails_does_not_skip_the_webhook(server, project, webhook, monkeypatch):
    monkeypatch.setattr(on_prefect, "create_table_artifact", lambda *_: 1 / 0)
    assert project.write(FAIRNESS + HOOKED, loans_csv=loans(per_month=500)).run(prefect=True).exit_code == 0
    assert len(webhook.calls) == 1


def test_teams_workflows_get_an_adaptive_card(project, monkeypatch):
    calls = []
    monkeypatch.setenv("HOOK", "https://example.logic.azure.com/workflows/1")
    monkeypatch.setattr(httpx, "post", lambda url, json, timeout: calls.append(json) or httpx.Response(202))
    project.write(FAIRNESS + HOOKED, loans_csv=loans(per_month=500)).run()
    assert calls[0]["attachments"][0]["content"]["body"][0]["text"] == calls[0]["text"]
