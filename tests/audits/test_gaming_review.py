"""The review sample on its way to a spreadsheet and back."""

import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from gaming_suspects import bound_holds, cases, draw_stratified, extrapolated
from support import FULL, Project, cli, require

from auditloop.core.reviews import ReviewTotal, most_overpaid_share
from auditloop.core.wording.templates import params_of

CONFIG = """
[report]
currency = "EUR"
[data]
path = "{path}"
time = "month"
[gaming]
agent = "agent"
outcome = "reported"
covariates = ["risk"]
paid = "paid"
cases = 20
sensitivity = false
by_period = false
"""
VERDICTS = CONFIG.format(path="claims.csv") + 'verdicts = "verdicts.{kind}"\n'
NAMES = ["007", "=1+1", *"CDEFGHIJ"]


def claims():
    rng = np.random.default_rng(0)
    frame, truth = cases(rng, 10, 400)
    frame["reported"] = (rng.random(4000) < truth + 0.4 * (frame["agent"] < 2)).astype(int)
    frame["agent"] = np.array(NAMES)[frame["agent"]]
    frame = frame.assign(paid=rng.lognormal(5, 1, 4000).round(2), month=rng.integers(1, 3, 4000))
    return frame.sample(frac=1, random_state=0).reset_index(drop=True)


@pytest.fixture(scope="module")
def review_file(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("review"))
    run = project.write(CONFIG.format(path="claims.csv"), claims_csv=claims()).run()
    assert 'href="review.csv"' in Path(run.report).read_text()
    assert cli("verify", project.store).exit_code == 0
    return pd.read_csv(Path(run.location, "review.csv"), dtype={"agent": str})


@pytest.fixture
def sample(project, review_file):
    """The review file of the claims, which are written to the project."""
    project.write(claims_csv=claims())
    return review_file.copy()


def given_back(project, kind="csv", **files):
    run = project.write(VERDICTS.format(kind=kind), **files).run()
    return run.table("gaming_overpayment").set_index("agent").sort_index(), run.table("findings")


@pytest.mark.quick
@pytest.mark.parametrize("kind", ["csv", "jsonl", "xlsx", "parquet"])
def test_each_case_leads_to_its_line_of_the_source(project, kind):
    frame, path = claims(), project.folder / f"claims.{kind}"
    if kind == "csv":
        noted = frame.assign(note=np.where(frame.index % 50, "", "two\nlines")).to_csv(index=False)
        path.write_text("Claims of the year\n\n" + noted.replace(",1,\n", ",1,\n\n", 40))
    elif kind == "jsonl":
        path.write_text("\n" + frame.to_json(orient="records", lines=True))
    elif kind == "xlsx":
        frame.replace("=1+1", "B").to_excel(path, index=False, startrow=2)
    else:
        frame.to_parquet(path, row_group_size=300)
    review = project.write(CONFIG.format(path=path.name)).run(period=2).table("gaming_review")
    assert len(review) == 40
    for source, paid in zip(review["source"], review["paid"], strict=True):
        name, number = source.split(":")
        assert name == path.name
        if kind in ("csv", "jsonl"):
            assert str(paid) in path.read_text().splitlines()[int(number) - 1]
        else:
            assert frame["paid"][int(number) - (4 if kind == "xlsx" else 1)] == paid


def test_rows_that_prepare_made_ask_for_an_id(project):
    config = CONFIG.format(path="claims.csv").replace("[gaming]", 'prepare = "p.py:same"\n[gaming]')
    run = project.write(config, claims_csv=claims(), p_py="def same(rows):\n    return rows").run()
    untraceable = run.table("findings").set_index("check").loc["untraceable"]
    assert (untraceable["kind"], untraceable["status"]) == ("gaming.untraceable", "undetermined")


def test_verdicts_give_the_stratified_total_however_the_file_was_saved(project, sample):
    assert sample["overpaid"].isna().all()
    sample["overpaid"] = sample["paid"].where((sample["agent"] == "'007") & (sample.index % 3 > 0), 0)
    table, findings = given_back(project, verdicts_csv=sample)
    by_hand = (sample["overpaid"] * sample["stratum_size"] / sample["stratum_drawn"]).sum()
    assert table["estimate"].to_dict() == pytest.approx({"007": by_hand, "=1+1": 0})
    assert sample["overpaid"].sum() < table["lower_bound"]["007"] < by_hand
    assert findings.set_index("check")["value"]["confirmed"] == 0.5
    n_more = table["n_more"]["007"]
    (overpaid,) = findings.query("check == 'overpayment' and status == 'warn'").to_dict("records")
    assert params_of(overpaid)["then"] == [
        {"kind": "gaming.extrapolated", "params": {"currency": "EUR"}},
        {"kind": "gaming.sampled_periods", "params": {"spans": [["1", "2"]]}},
        {"kind": "gaming.more_cases", "params": {"n_more": n_more, "precision": 0.2, "span": None}},
        {"kind": "gaming.draw_more_cases", "params": {"n_cases": 20 + n_more}},
    ]
    assert (overpaid["value"], overpaid["low"]) == (table["estimate"]["007"], table["lower_bound"]["007"])

    messy = pd.concat([sample, sample.head(3)]).sample(frac=1, random_state=0).iloc[:, ::-1].assign(remark="seen")
    european = "Reviewed by the unit\n\n" + messy.rename(columns=str.title).to_csv(sep=";", decimal=",", index=False)
    pd.testing.assert_frame_equal(given_back(project, verdicts_csv=european)[0], table)
    # The report adds nothing to what these claims are paid, so a yes confirms the flag and counts no whole claim.
    in_words = given_back(project, verdicts_csv=sample.assign(overpaid=np.where(sample["overpaid"] > 0, "Yes", "no")))[
        0
    ]
    pd.testing.assert_frame_equal(in_words[["n_overpaid", "confirmed"]], table[["n_overpaid", "confirmed"]])
    assert in_words["lower_bound"].tolist() == [0, 0]


@pytest.mark.slow
def test_a_spreadsheet_keeps_the_cells_as_text(project, sample):
    require(shutil.which("soffice"), "LibreOffice is not installed")
    project.write(verdicts_csv=sample.assign(overpaid=sample["paid"]))
    profile = f"-env:UserInstallation={(project.folder / 'profile').as_uri()}"
    command = ["soffice", profile, "--headless", "--convert-to", "xlsx", "verdicts.csv"]
    subprocess.run(command, cwd=project.folder, check=True, capture_output=True, timeout=120)
    table, _ = given_back(project, "xlsx")
    assert table.index.tolist() == ["007", "=1+1"]
    assert (table["found"] < table["lower_bound"]).all() and (table["lower_bound"] < 0.95 * table["paid"]).all()


def test_a_partly_filled_file_says_what_is_missing(project, sample):
    empty, findings = given_back(project, verdicts_csv=sample)
    assert empty["reason"].tolist() == ["no case has a verdict yet"] * 2
    assert findings.set_index("check")["status"]["confirmed"] == "undetermined"
    is_first = sample["agent"] == "'007"
    filled = sample.assign(
        overpaid=sample["paid"].where(np.where(is_first, sample["stratum"] > 1, sample.index % 2 == 1))
    )
    table, _ = given_back(project, verdicts_csv=filled)
    assert table["reason"].tolist() == [
        "no case of stratum 1 has a verdict",
        "10 cases have no verdict, and count as not overpaid in the lower bound",
    ]
    assert table["estimate"].isna().tolist() == [True, False]
    without_blanks, _ = given_back(project, verdicts_csv=filled.dropna(subset="overpaid"))
    assert without_blanks["lower_bound"]["=1+1"] == table["lower_bound"]["=1+1"] < 0.5 * table["paid"]["=1+1"]


def test_a_file_that_cannot_be_right_is_refused(project, sample):
    sample["overpaid"] = 1.0
    for broken, said in [
        (sample.drop(columns="stratum_size"), "must keep the columns of review.csv"),
        (sample.assign(overpaid=sample["paid"] * 100), "more than was paid"),
        (sample.assign(overpaid=["pending", *sample["overpaid"][1:]]), "'pending'"),
        (pd.concat([sample, sample.head(1).assign(overpaid=0)]), "two verdicts"),
        (sample.assign(agent=sample["agent"].sample(frac=1, random_state=0).to_numpy()), "part of the sheet sorted"),
    ]:
        checked = cli("check", project.write(VERDICTS.format(kind="csv"), verdicts_csv=broken).config)
        assert checked.exit_code == 2
        assert said in " ".join(checked.output.split())


@pytest.mark.parametrize("error_rate", [0.05, 0.3, 0.7, 0.95])
def test_the_lower_bound_holds_on_skewed_money(error_rate):
    assert np.mean([bound_holds(seed, error_rate) for seed in range(500 if FULL else 60)]) >= 0.9


@pytest.mark.parametrize(
    "money", [np.ones(300), np.arange(300.0), np.append(1e6, np.ones(299)), np.zeros(300), np.ones(7)]
)
@pytest.mark.parametrize("count", [1, 20])
def test_strata_cover_every_case_once(money, count):
    sample = draw_stratified(money, count, np.random.default_rng(0))
    strata = sample.groupby("stratum").first()
    assert sample.index.is_unique and len(sample) == strata["stratum_drawn"].sum() == min(count, len(money))
    assert (strata["stratum_size"].sum(), strata["stratum_paid"].sum()) == (len(money), money.sum())


def test_a_review_of_every_case_is_exact():
    sample = draw_stratified(np.arange(1.0, 8), 20, np.random.default_rng(0))
    overpayment = extrapolated(sample, sample.index % 2)
    assert overpayment.estimate == overpayment.lower_bound == 3


def reviewed_months(seed, error_rate, n_months):
    """Each month's review of 20 of 100 cases, and the true overpayment of them all."""
    rng = np.random.default_rng(seed)
    reviews, truth = [], 0
    for month in map(str, range(n_months)):
        paid = rng.lognormal(5, 1.5, 100)
        overpaid = paid * (rng.random(100) < error_rate)
        sample = draw_stratified(paid, 20, rng)
        review = extrapolated(sample, overpaid[sample.index])
        reviews.append(replace(review, sample=month, drawn_from=month, drawn_to=month))
        truth += overpaid.sum()
    return reviews, truth


@pytest.mark.parametrize("error_rate", [0.05, 0.5, 0.95] if FULL else [0.05])  # the first is the hardest
def test_the_lower_bound_of_several_months_total_holds(error_rate):
    years = [reviewed_months(seed, error_rate, n_months=4) for seed in range(300)]
    assert np.mean([ReviewTotal.of(reviews).lower_bound <= truth for reviews, truth in years]) >= 0.9


def test_reviews_with_nothing_overpaid_demand_nothing_and_seldom_rule_out_a_true_share():
    reviews, _ = reviewed_months(0, error_rate=0, n_months=4)
    assert ReviewTotal.of(reviews).lower_bound <= 0
    assert most_overpaid_share(reviews) < 0.1
    bounds = [most_overpaid_share(reviewed_months(seed, 0.15, 1)[0]) for seed in range(300 if FULL else 40)]
    assert np.mean(np.array(bounds) < 0.15) <= 0.1
