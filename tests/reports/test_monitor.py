import json

import pandas as pd
import pytest
from markup import items_of
from support import FAIRNESS, GAMING, ROOT, SCORECARD, Project, cli, loans, months

import auditloop

KEY = "fairness.impact_ratio|sex|female"
pytestmark = pytest.mark.usefixtures("chart_specs")


def women(project):
    return auditloop.open_store(project.store).monitor().query("key == @KEY").set_index("period")


def test_months_too_small_alone_add_up_to_a_warning_that_reaches_the_report(project):
    project.write(FAIRNESS, loans_csv=months([0.65] * 8)).backfill("2023-01", "2023-08")
    store = auditloop.open_store(project.store)
    assert set(store.table("findings").query("key == @KEY")["status"]) == {"undetermined"}
    rows = women(project)
    assert (rows["status"].iloc[0], rows["status"].iloc[-1]) == ("undetermined", "warn")
    assert rows["value"].tolist() == pytest.approx([0.65] * 8)
    assert not rows["changed"].any()
    last = store.current[-1]
    (pooled,) = [finding for finding in last.record.monitor.findings if finding["key"] == KEY]
    params = json.loads(pooled["params"])
    assert (pooled["kind"], params["first_period"], params["n_periods"]) == ("monitor.pooled_estimate", "2023-01", 8)
    assert [sequel["kind"] for sequel in params["then"]] == ["monitor.past_limit", "monitor.began"]
    (item,) = items_of(last.report)
    assert 'href="#monitor"' in item and "0.65" in item
    assert last.exit_code == 0
    stored = pd.read_parquet(project.store / "loans" / "monitor.parquet")
    pd.testing.assert_frame_equal(stored, store.monitor().drop(columns="run_name"))


def test_only_a_limit_set_to_fail_changes_the_exit_code(project):
    limit = '[limits]\n"fairness.impact_ratio" = { min = 0.8, severity = "fail" }'
    project.write(FAIRNESS + limit, loans_csv=months([0.65] * 8)).backfill("2023-01", "2023-08")
    codes = [run.exit_code for run in auditloop.open_store(project.store).current]
    assert codes == [3 * (status == "fail") for status in women(project)["status"]]
    assert (codes[0], codes[-1]) == (0, 3)


def test_any_order_and_a_period_audited_again_give_the_same_table(project, tmp_path):
    frame = months([1] * 3 + [0.5] * 3, rows=1000)
    project.write(FAIRNESS, loans_csv=frame).backfill("2023-01", "2023-06", "--parallel", 3)
    other = Project(tmp_path / "other").write(FAIRNESS, loans_csv=frame)
    for month in (5, 2, 6, 1, 2, 4, 3, 5):
        other.run(period=f"2023-0{month}")
    other.run()
    pd.testing.assert_frame_equal(women(project), women(other))
    last = women(project).iloc[-1]
    assert (last["changed"], last["since"], last["n_periods"], last["before"], last["value"]) == (
        True,
        "2023-04",
        3,
        1,
        0.5,
    )


def test_periods_that_share_rows_or_people_are_not_counted_as_new(project, tmp_path):
    def width(name, extra, frame):
        own = Project(tmp_path / name).write(FAIRNESS + extra, loans_csv=frame)
        own.backfill("2023-01", "2023-04")
        rows = women(own)
        return (rows["high"] - rows["low"]).iloc[[0, -1]].tolist()

    frame = months([0.65] * 4)
    first, last = width("plain", "", frame)
    assert last < 0.6 * first
    assert width("lookback", "lookback = 3", frame)[1] >= 0.85 * last
    # The same people four times are a quarter of the evidence, so their interval is twice as wide.
    same_people = width("panel", 'person = "who"', frame.assign(who=frame.index % 300))
    assert same_people[1] == pytest.approx(2 * last, rel=0.1)
    assert width("strangers", 'person = "who"', frame.assign(who=frame.index))[1] == pytest.approx(last, rel=0.1)


@pytest.mark.parametrize(
    ("audits", "checks"),
    [
        (GAMING + "sensitivity = false", {"wrongly_refused", "wrongly_accepted", "excess"}),
        ('[recourse]\n[model]\npython = "model.py:model"', {"wrongly_refused", "wrongly_accepted", "burden", "reach"}),
        (
            '[feedback]\nmode = "observed"\nlabel_verified = "seen"\ntarget_fpr = 0.05\ntaxonomy = false',
            {"fpr_true", "fpr_ratio"},
        ),
    ],
    ids=["gaming", "recourse", "feedback"],
)
def test_each_audits_figures_are_watched_under_their_findings_keys(project, audits, checks):
    frame = loans(months=2, per_month=1500).assign(seen=1)
    frame.loc[frame["branch"] == "A", "waived"] = 1
    project.write(FAIRNESS + 'label = "repaid"\n' + audits, loans_csv=frame, model_py=SCORECARD)
    project.backfill("2023-01", "2023-02")
    store = auditloop.open_store(project.store)
    both = store.table("findings").merge(store.monitor(), left_on=["key", "run_period"], right_on=["key", "period"])
    assert set(both["check_x"]) == {"impact_ratio", *checks}
    # A run gives the size of a gap in calibration, and the monitor a negative one for the overrated group.
    signs = [1 if json.loads(params).get("is_underrated", True) else -1 for params in both["params"]]
    assert both["period_value"].tolist() == pytest.approx((signs * both["value_x"]).tolist())


@pytest.mark.parametrize("folder", ["format-1", "format-2", "format-3"])
def test_runs_of_earlier_formats_are_watched_too(folder):
    store = auditloop.open_store(ROOT / "tests" / "stores" / folder)
    both = store.table("findings").merge(store.monitor(), left_on=["key", "run_period"], right_on=["key", "period"])
    both = both.dropna(subset="value_x")
    assert {"impact_ratio", "fpr_true"} <= set(both["check_x"])
    # A run gives the size of a gap in calibration, and the monitor a negative one for the overrated group.
    signs = [1 if json.loads(params).get("is_underrated", True) else -1 for params in both["params"]]
    assert both["period_value"].tolist() == pytest.approx((signs * both["value_x"]).tolist())


def test_compare_says_what_moved_and_what_differs(project):
    def compared(first, second):
        return json.loads(cli("compare", first.location, second.location, "--json").stdout)

    project.write(FAIRNESS, loans_csv=months([1, 0.5], rows=2000))
    january, february, again = (project.run(period=period) for period in ("2023-01", "2023-02", "2023-02"))
    lenient = project.write(FAIRNESS + '[limits]\n"fairness.impact_ratio" = { min = 0.3 }').run(period="2023-02")
    assert [compared(february, again)[part] for part in ("findings", "rows", "config", "model")] == [[]] * 4
    by_rows, by_config = compared(january, february), compared(february, lenient)
    assert (bool(by_rows["rows"]), by_rows["config"], by_config["rows"]) == (True, [], [])
    assert [each["what"] for each in by_config["config"]] == ["limits.fairness.impact_ratio"]
    (moved,) = by_config["findings"]
    assert (moved["key"], moved["before"]["status"], moved["after"]["status"]) == (KEY, "warn", "ok")
    assert (moved["audit"], moved["check"], moved["before"]["value"]) == ("fairness", "impact_ratio", 0.5)
    printed = cli("compare", project.store / "loans" / "2023-02" / february.run_id, lenient.location).stdout
    assert f"fairness.impact_ratio, {moved['subject']}: warn 0.5" in printed
    assert "holds 2 periods" in cli("compare", project.store, lenient.location).stderr


def test_compare_tells_another_model_on_the_same_rows(project):
    config = FAIRNESS.replace('decision = "approved"\n', "") + '[model]\npython = "model.py:model"'
    first = project.write(config, loans_csv=loans(), model_py=SCORECARD).run()
    second = project.write(model_py=SCORECARD.replace("30", "25")).run()
    summary = json.loads(cli("compare", first.location, second.location, "--json").stdout)
    assert ([each["what"] for each in summary["model"]], summary["rows"]) == (["hash", "predictions"], [])
