"""The monitor watches every agent and code, in every peer group."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import chi2, norm
from support import FULL, cli

import auditloop
from auditloop import Limit, Roles
from auditloop.audits import About, Reading, Watch
from auditloop.audits.gaming import GamingConfig, audit_gaming
from auditloop.audits.gaming.watch import watches
from auditloop.core.periods import Period
from auditloop.core.watch import Excesses
from auditloop.monitor import agent_batches, table
from auditloop.monitor.methods import funnel
from auditloop.monitor.methods.confidence_sequence import byar_interval
from auditloop.monitor.periods import MonitoredRun, WatchWithLimit
from auditloop.monitor.table import monitor_table
from auditloop.reports.kit import Source
from auditloop.tasks import posting

MONTHS, LINES = 6, 400  # of each clinic in a month
SETTINGS = {"agent": "clinic", "codes": "code", "peers": "kind", "covariates": ["risk"], "downstream": ["admitted"]}
CONFIG = """
name = "clinics"
[data]
path = "lines.csv"
time = "day"
[gaming]
agent = "clinic"
codes = "code"
peers = "kind"
covariates = ["risk"]
downstream = ["admitted"]
[schedule]
webhook_env = "HOOK"
"""
STEADY, LATE, RARE, SICKER = (
    f"gaming.excess|clinic|{name}" for name in ("r1|severe", "u2|severe", "u5|implant", "u7|severe")
)


def lines(seed, planted):
    """Eight rural and eight urban clinics. Urban ones rightly report more, and severe cases are admitted more.

    Planted: R1 adds severe cases throughout and U2 from April. U5 adds six implants a month, where all its peers have
    one between them. U7 is honest, and has more severe cases than `risk` shows.
    """
    rng = np.random.default_rng(seed)
    names = np.array([f"{kind}{number}" for kind in "RU" for number in range(8)])
    month, clinic, line = np.unravel_index(np.arange(MONTHS * 16 * LINES), (MONTHS, 16, LINES))
    risk = rng.normal(rng.normal(0, 0.15, 16)[clinic])
    odds = -2.5 + 0.5 * risk + 0.5 * (clinic >= 8) + rng.normal(0, 0.04, 16)[clinic]
    is_severe = rng.random(len(line)) < expit(odds + planted * 1.0 * (names[clinic] == "U7"))
    code = np.where(is_severe, "severe", rng.choice(["visit", "test"], len(line))).astype(object)
    code[rng.random(len(line)) < 1 / (8 * LINES)] = "implant"
    if planted:
        is_gaming = (names[clinic] == "R1") | ((names[clinic] == "U2") & (month >= 3))
        code[is_gaming & (rng.random(len(line)) < 0.2)] = "severe"
        code[(names[clinic] == "U5") & (line < 6)] = "implant"
    columns = {"day": [f"2023-{number + 1:02}-15" for number in month], "clinic": names[clinic], "risk": risk.round(2)}
    columns |= {"kind": np.where(clinic >= 8, "urban", "rural"), "code": code}
    return pd.DataFrame(columns | {"admitted": (rng.random(len(line)) < np.where(is_severe, 0.7, 0.05)).astype(int)})


def monitored(by_month, people=None):
    """The monitor's table, from each month's watches."""
    runs = []
    for month, own in enumerate(by_month, 1):
        watched = [WatchWithLimit("gaming", watch, Limit(max=0)) for watch in own]
        runs.append(MonitoredRun(str(month), Period(month, None), 0, people and people(month), set(), [], watched))
    return monitor_table(runs).to_pandas()


def audited(frame, settings=SETTINGS):
    by_month = []
    for _, rows in frame.groupby("day"):
        tables = audit_gaming(rows.reset_index(drop=True), GamingConfig(**settings), roles=Roles()).tables
        by_month.append(watches(Source({"gaming": settings}, tables.__getitem__, tables)))
    return monitored(by_month)


def alerted(rows):
    return set(rows.loc[(rows["status"] == "warn") | rows["changed"], "key"])


@pytest.mark.slow
def test_a_backfill_shows_the_planted_gamers_and_nobody_else(project, monkeypatch, chart_specs):
    calls, frame = [], lines(0, planted=True)
    monkeypatch.setenv("HOOK", "http://127.0.0.1:9/unused")
    monkeypatch.setattr(posting, "_post", lambda url, body: calls.append(body))
    project.write(CONFIG, lines_csv=frame)
    assert set(project.backfill("2023-01", "2023-06").values()) == {"succeeded"}
    store = auditloop.open_store(project.store)
    rows = store.monitor()
    assert not rows.duplicated(["key", "period"]).any()
    misreporting = {key.replace("excess", "misreporting") for key in (STEADY, LATE)}
    assert alerted(rows) == {STEADY, LATE, RARE} | misreporting
    last = rows.query("period == '2023-06' and check == 'excess'").set_index("key")
    assert last.groupby("peer_group").size().loc["urban"] == 8 * 4
    assert last.loc[[STEADY, LATE, RARE], "status"].tolist() == ["warn"] * 3
    assert last["since"].dropna().to_dict() == {LATE: "2023-04"}
    assert last.loc[[STEADY, LATE], "value"].tolist() == pytest.approx([0.2 * 0.92, 0.2 * 0.87], abs=0.035)
    assert (last.loc[RARE, "value"], last.loc[RARE, "n_periods"]) == (pytest.approx(6 / LINES, rel=0.1), MONTHS)
    assert last.loc[SICKER, "status"] == "undetermined"
    assert last["reason_kind"].dropna().to_dict() == {SICKER: "unrecorded_case_mix"}
    assert last["reason"].dropna().index.tolist() == [SICKER]
    assert {STEADY, LATE} <= set(store.table("findings")["key"])
    assert "implant" not in set(store.table("gaming_agents").query("run_period == '2023-01'")["outcome"])

    named = ["R1", "R1", "U2", "U2", "U5"]  # for their excess, and two for misreporting
    page = (project.store / "clinics" / "index.html").read_text()
    titles = [card.partition("</h4>")[0] for card in page.split('<div class="story watched">')[1:]]
    assert sorted(name for title in titles for name in set(frame["clinic"]) if name in title) == named
    assert len(titles) == len(named)
    told = [row["key"] for call in calls for row in call["new"] if row["check"] == "excess"]
    assert sorted(told) == [STEADY, LATE, RARE]
    assert cli("export", project.store, "--out", project.folder / "export").exit_code == 0
    exported = pd.read_csv(project.folder / "export" / "monitor.csv").query("period == '2023-06' and status == 'warn'")
    exported = exported[exported["check"] == "excess"]
    assert exported.set_index("key")["value"].to_dict() == pytest.approx(
        last.loc[[STEADY, LATE, RARE], "value"].to_dict()
    )


def test_its_twin_with_nothing_planted_stays_quiet():
    tables = [audited(lines(seed, planted=False)) for seed in range(20 if FULL else 1)]
    assert all((rows["status"] == "ok").any() for rows in tables)
    noisy = [bool(alerted(rows)) for rows in tables]
    assert sum(noisy) <= len(noisy) // 10


def test_an_outcome_is_watched_in_every_peer_group():
    frame = lines(1, planted=True).query("day >= '2023-05' and clinic != 'U7'")
    settings = {"agent": "clinic", "outcome": "severe", "peers": "kind", "covariates": ["risk"], "sensitivity": False}
    rows = audited(frame.assign(severe=(frame["code"] == "severe").astype(int)), settings)
    assert (rows["key"].nunique(), alerted(rows)) == (15, {STEADY, LATE})


def test_a_plug_ins_watches_of_one_check_are_all_followed_each_among_its_own():
    def watch(names, high):
        readings = [Reading(About.one_group("desk", name), float(name == high), 100, error=0.05) for name in names]
        return Watch("excess", "wait", "outlier", readings, matters=0.5)

    rows = monitored([[watch("abcde", "a"), watch("uvwxyz", "z")]] * 2)
    assert alerted(rows) == {"gaming.excess|desk|a", "gaming.excess|desk|z"}
    assert rows.groupby("n_peers")["key"].nunique().to_dict() == {5: 5, 6: 6}


def counted(counts, people=None, n=1000, **columns):
    """From reports by month, agent and code, of which no month has a model. The last code fills every agent's rows."""
    by_month = []
    for month in np.concatenate([counts, np.full((*counts.shape[:2], 1), n // 2)], axis=2):
        agent, code = np.nonzero(month)
        names = {"agent": agent.astype(str), "outcome": code.astype(str)}
        rows = pd.DataFrame(names | {"n": n, "value": month[agent, code] / n, "size": n, "imbalance": 0.0} | columns)
        about = lambda agent, code: About(agent, "agent", agent, code)  # noqa: E731
        excesses = Excesses("agent", about, rows.reindex(columns=Excesses.COLUMNS), True, 10, is_complete=True)
        by_month.append([replace(Watch("excess", "", "outlier", []), excesses=excesses)])
    return monitored(by_month, people)


def test_a_count_interval_is_never_narrower_than_garwoods_by_much():
    count, z = np.arange(1, 200), 4.5
    _, low, high = byar_interval(count, 1e6, np.array(z))
    assert (low * 1e6 <= 1.001 * chi2.ppf(norm.sf(z), 2 * count) / 2).all()
    assert high * 1e6 == pytest.approx(chi2.isf(norm.sf(z), 2 * count + 2) / 2, rel=0.06)


def test_thousands_of_rare_counts_raise_no_alarm_but_for_the_planted_one():
    false_alarms = []
    for seed in range(20 if FULL else 3):
        rng = np.random.default_rng(seed)
        habit = rng.lognormal(0, 0.3, (20, 100)) * np.geomspace(0.02, 2, 100)
        habit[3, 30] = 3
        found = alerted(counted(rng.poisson(habit, (12, 20, 100))))
        assert "gaming.excess|agent|3|30" in found
        false_alarms.append(len(found) > 1)
    assert sum(false_alarms) <= len(false_alarms) // 10


def test_a_month_with_no_report_counts_and_later_months_change_no_row():
    counts = np.zeros((8, 6, 1), dtype=int)
    counts[::2, 0] = 8
    rows = counted(counts)
    own = rows[rows["key"] == "gaming.excess|agent|0|0"].set_index("period")
    assert own["value"].to_dict() == pytest.approx(
        {str(month): -(-month // 2) * 0.008 / month for month in range(3, 9)}
    )
    earlier = rows[rows["period"] <= "4"].reset_index(drop=True)
    pd.testing.assert_frame_equal(counted(counts[:4]), earlier, check_dtype=False)


@pytest.mark.parametrize(
    ("billing", "columns", "is_warned_of", "reasons"),
    [
        (1, {}, True, []),
        (4, {}, False, []),
        (1, {"cheaper": 1.0}, False, ["cheaper_code"]),
        (1, {"withheld": 1.0}, False, ["never_warned"]),
        (1, {"imbalance": 2.0}, False, []),
        (1, {"false_rate": 0.0, "false_error": 0.004}, False, ["unrecorded_case_mix"]),
        (1, {"false_rate": 0.015, "false_error": 0.004}, True, []),
    ],
    ids=["alone", "one of many", "cheaper", "withheld", "other cases", "true reports", "false reports"],
)
def test_an_excess_that_a_run_would_not_warn_of_is_no_warning_here(billing, columns, is_warned_of, reasons):
    counts = np.full((12, 10, 1), 3)
    counts[:, :billing] = 18
    rows = counted(counts, **columns)
    assert (rows["status"] == "warn").any() == is_warned_of
    assert rows["reason_kind"].dropna().unique().tolist() == reasons


@pytest.mark.parametrize(("reports", "status"), [(2, "undetermined"), (3, "warn")])
def test_two_patients_who_come_every_month_are_no_finding(reports, status):
    counts = np.zeros((24, 10, 1), dtype=int)
    counts[:, 0] = reports
    strangers = lambda month: " ".join(str(1000 * (place == month)) for place in range(25))  # noqa: E731
    last = counted(counts, strangers).query("key == 'gaming.excess|agent|0|0'").iloc[-1]
    assert (last["status"], last["reason_kind"] == "few_people") == (status, status == "undetermined")


def test_with_many_agents_and_codes_only_quiet_rows_are_left_out(monkeypatch):
    counts = np.random.default_rng(0).poisson(2, (6, 10, 12))
    counts[:, 4, 11] += 20
    monkeypatch.setattr(funnel, "MIN_COMMON_ENTRIES", np.inf)  # that spread is a batch's own, and these are tiny
    whole = counted(counts)
    monkeypatch.setattr(agent_batches, "BATCH_SIZE", 25)
    monkeypatch.setattr(table, "MAX_AGENT_ROWS", 50)
    warned = whole[whole["status"] == "warn"].reset_index(drop=True)
    assert set(warned["key"]) == {"gaming.excess|agent|4|11"}
    pd.testing.assert_frame_equal(counted(counts), warned, check_dtype=False)
