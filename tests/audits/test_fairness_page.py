"""What the first screen and the section say. Here the wording is what is tested: each was once false or unclear."""

import html
import re
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy.special import expit
from scipy.stats import fisher_exact
from support import FAIRNESS, Rule, cli

import auditloop
from auditloop import Roles
from auditloop.audits.fairness import audit_fairness
from auditloop.audits.fairness.plugin import Fairness
from auditloop.audits.fairness.report.headline_figures import FindingFigures
from auditloop.audits.fairness.report.stored import StoredGaps
from auditloop.reports.kit import Source, charts
from auditloop.store.disclosure.findings import at_precision

pytestmark = pytest.mark.quick


@pytest.fixture(scope="module", autouse=True)
def no_charts():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(charts, "intervals", lambda *_, **__: None)
        patch.setattr(charts, "curves", lambda *_, **__: None)
        yield


class FairnessPage:
    """A run of the fairness audit on the column `approved`, and what a reader is shown of it."""

    def __init__(self, frame, protected=("race",), name="audit", **settings):
        data = {"protected": list(protected), "decision": "approved", "favourable": 1}
        self.result = auditloop.audit(frame, {"name": name, "data": data, "fairness": settings})
        config = {"name": name, "data": data, "fairness": settings, "report": {"min_cell": 11}}
        self.source = Source(config, self._read, self.result.tables)
        self.headlines = Fairness.headlines(self.source)

    def _read(self, table):
        return pa.Table.from_pandas(self.result.table(table))

    def finding(self, check, group):
        (row,) = self.source.rows("findings", check=[check], group=[group])
        return row

    def headline(self, check, group):
        key = self.finding(check, group)["key"]
        (headline,) = [headline for headline in self.headlines if headline.findings[0]["key"] == key]
        return headline

    def rates_table(self):
        grid = Fairness.section(self.source)["parts"][0]["rates"]
        return {row[0]: dict(zip(grid.headers, row, strict=True)) for row in grid.rows}

    @property
    def page(self):
        return visible(self.result.to_html())


def visible(page):
    text = re.sub(r"(?s)<style.*?</style>|<[^>]*>", " ", page)
    return " ".join(html.unescape(text).split())


def decided(**groups):
    """Each keyword is a group's (approved, all)."""
    frames = [pd.DataFrame({"race": name, "approved": np.arange(n) < yes}) for name, (yes, n) in groups.items()]
    return pd.concat(frames, ignore_index=True).astype({"approved": int})


@cache
def lender():
    """After controls, Black applicants have lower odds. Asian ones pay 1.5 more, in an APR that varies by 4."""
    rng = np.random.default_rng(0)
    n = 3000
    race = rng.choice(["White", "Black", "Asian"], n)
    income = rng.normal(size=n)
    approved = rng.random(n) < expit(income + np.log(0.4) * (race == "Black"))
    apr = rng.normal(15 + 1.5 * (race == "Asian"), 4)
    frame = pd.DataFrame({"race": race, "income": income, "approved": approved.astype(int), "apr": apr})
    return FairnessPage(frame, controls=["income"], amounts={"apr": "low"}, reference={"race": "White"})


@cache
def register():
    """Denials of 37.9% against 26.2%. Another group is surely within the limit."""
    return FairnessPage(decided(Black=(108, 174), White=(1476, 2000), Asian=(220, 300)))


def test_a_significant_gap_is_told_though_its_limit_is_not_settled():
    headline = register().headline("impact_ratio", "Black")
    p_value = 3 * fisher_exact([[108, 66], [1476, 524]]).pvalue
    assert headline.status == "undetermined"
    assert f"statistically significant (p-value {p_value:.3f})" in headline.says
    assert headline.says in register().page


def test_a_significant_gap_within_its_limit_is_told_and_one_in_the_groups_favour_is_not():
    frame = decided(Black=(2700, 6000), White=(3000, 6000), Asian=(3600, 6000), Other=(2990, 6000))
    (headline,) = FairnessPage(frame, reference={"race": "White"}).headlines
    assert (headline.status, headline.findings[0]["group"]) == ("ok", "Black")
    assert "within the limit, but it is statistically significant" in headline.says


def test_what_a_run_could_not_have_seen_allows_for_an_unsettled_group():
    low = register().finding("impact_ratio", "Black")["low"]
    assert register().finding("impact_ratio", "Asian")["low"] > 0.8 > low
    assert re.findall(r"as low as (0\.\d+)", register().page) == [f"{low:.2f}"]


def test_a_gap_in_standard_deviations_is_no_percentage():
    apr = np.tile(np.linspace(5, 9, 4000), 2)
    frame = decided(Black=(2000, 4000), White=(2000, 4000)).assign(apr=apr)
    audited = FairnessPage(frame, amounts={"apr": "low"}, reference={"race": "White"})
    gap = audited.finding("amount_gap", "Black")
    assert (gap["status"], gap["unit"]) == ("ok", "standard deviations")
    page = audited.page
    assert f"{gap['high']:.2f} standard deviations, for Black" in page
    assert f"{gap['high']:.1%}" not in page


def test_a_related_finding_that_is_undetermined_is_not_told_as_fact():
    assert register().finding("refusal_ratio", "Black")["status"] == "undetermined"
    (related,) = register().headline("impact_ratio", "Black").also
    assert related == "possibly Black (denial rate 1.45 times as high, which is not settled)"
    assert "possibly" not in lender().headline("impact_ratio", "Black").also[0]


def test_an_intersection_is_explained_by_the_columns_in_which_it_differs():
    """White men fare best. Among the others women do better than men, and so they do overall."""
    cells = [("male", "White", 80), ("female", "White", 78), ("male", "Black", 20), ("female", "Black", 70)]
    frames = [decided(**{race: (6 * rate, 600)}).assign(sex=sex) for sex, race, rate in cells]
    frame = pd.concat(frames, ignore_index=True).assign(office=["north", "south"] * 1200)
    audited = FairnessPage(frame, protected=["sex", "race"], controls=["office"])
    assert audited.finding("impact_ratio", "male")["status"] == "warn"
    why = audited.headline("impact_ratio", "male & Black").why
    assert why.startswith("By race alone, the gap between Black and White is 34.0 points")
    assert "male" not in why


def test_an_amounts_interval_and_limit_are_in_its_own_units():
    gap = lender().finding("amount_gap", "Asian")
    (row,) = lender().source.rows("fairness_adjusted", outcome=["apr"], group=["Asian"])
    deviation = row["raw"] / row["raw_standardised"]
    assert deviation == pytest.approx(4, rel=0.05)
    headline = lender().headline("amount_gap", "Asian")
    assert f"{gap['low'] * deviation:.3g} to {gap['high'] * deviation:.3g} in apr" in headline.sure
    assert f"0.1 standard deviations, which is {0.1 * deviation:.3g} in apr" in headline.says
    assert f"In apr, the limit comes to {0.1 * deviation:.3g}." in gap["message"]


def test_the_two_intervals_of_an_adjusted_gap_are_explained():
    (row,) = lender().source.rows("fairness_adjusted", measure=["odds_ratio"], group=["Black"])
    assert lender().finding("adjusted_odds_ratio", "Black")["low"] < row["ci_low"]
    assert "A confidence interval in this table is for that one comparison" in lender().page
    assert "for all groups at once" in lender().headline("amount_gap", "Asian").sure
    odds_ratio = FindingFigures(lender().finding("adjusted_odds_ratio", "Black"), StoredGaps(lender().source))
    assert "for all groups at once" in odds_ratio.confidence_interval()


def test_the_selection_rates_name_their_law_their_reference_and_a_ratio_above_one():
    audited = FairnessPage(
        decided(Black=(300, 1000), White=(420, 1000), Asian=(500, 1000)), name="hiring", reference={"race": "White"}
    )
    table = audited.rates_table()
    assert table["Asian"]["Impact ratio"].value == "1.19"
    assert (table["White"]["Impact ratio"], table["White"]["Note"]) == ("1.00", "reference group")
    page = audited.page
    assert "New York City's Local Law 144" in page
    assert "An impact ratio above 1 means that a group fares better" in page
    assert "above 1 means" not in register().page
    assert audited.headline("impact_ratio", "Black").how_many.startswith("700 of the group's 1,000 cases had")


@cache
def mortgages(*further_controls):
    """Income accounts for the Hispanic gap. The Black one is small, remains, and is put down to credit history."""
    rng = np.random.default_rng(0)
    n = 18000
    race = rng.choice(["White", "Black", "Hispanic"], n)
    frame = pd.DataFrame({"race": race, "income": rng.normal(-1.2 * (race == "Hispanic"))})
    frame[["loan_amount", "credit_score"]] = rng.normal(size=(n, 2))
    frame["approved"] = (rng.random(n) < expit(1 + frame["income"] - 0.2 * (race == "Black"))).astype(int)
    reasons = np.where(rng.random(n) < np.where(race == "Black", 0.5, 0.25), "credit history", "collateral")
    frame["reason"] = pd.Series(reasons).where(frame["approved"] == 0)
    controls = ["income", "loan_amount", *further_controls]
    return FairnessPage(frame, controls=controls, reasons=["reason"], reference={"race": "White"})


def test_the_files_to_review_are_those_of_the_gap_that_remains_after_controls():
    (explained,) = [headline for headline in mortgages().headlines if headline.is_crossed]
    assert explained.findings[0]["group"] == "Hispanic"
    assert explained.next_step.startswith("The controls account for this gap")
    remaining = mortgages().headline("adjusted_odds_ratio", "Black")
    assert "matched pairs" in remaining.next_step and not remaining.is_crossed
    top, _, _ = mortgages().page.partition("In all, the data cannot settle")
    assert top.count(f"Next step: {remaining.next_step}") == 1
    assert top.count("cite “credit history”") == 1
    assert top.count("No control is named as a credit score") == 1
    assert "credit score" not in mortgages("credit_score").headline("adjusted_odds_ratio", "Black").why


def test_a_mortgage_review_cites_no_hiring_law():
    assert "Local Law" not in mortgages().page


def test_a_models_gap_is_nobodys_discretion_and_one_that_may_be_chance_has_no_driver():
    rng = np.random.default_rng(0)
    half = pd.DataFrame({"sex": rng.choice(["F", "M"], 1000), "income": rng.normal(0, 1, 1000)})
    half["retail"] = rng.normal(half["sex"] == "F", 0.5)
    # The races are alike but for tenure, whose part is certain and is lost in the spread of the amounts.
    frame = pd.concat([half.assign(race="White", tenure=0.0), half.assign(race="Asian", tenure=1.0)], ignore_index=True)
    model = auditloop.Model(
        lambda rows: 5000 + 1000 * rows["income"] - 700 * rows["retail"] + 15 * rows["tenure"],
        features=["income", "retail", "tenure"],
    )
    config = {"data": {"protected": ["sex", "race"]}, "fairness": {"amounts": {"model_output": "high"}}}
    result = auditloop.audit(frame, config, model=model)
    tenure = result.table("fairness_drivers").query("group == 'White' and feature == 'tenure'")
    assert tenure["ci_high"].item() < 0 and not tenure["gap_significant"].item()
    page = visible(result.to_html())
    assert "comes most from retail" in page and "comes most from tenure" not in page
    assert "The gap is the model's own" in page and "who may depart" not in page
    assert "who may depart" in lender().headline("amount_gap", "Asian").next_step


def test_the_page_speaks_no_private_language():
    page = lender().page
    assert "Does the gap remain after controls?" in page
    assert not re.findall(r"(?i)like rows|their like|flexible check|favourable here means", page)


def test_a_models_favourable_answer_is_told_by_its_label():
    frame = decided(Black=(100, 200), White=(150, 200))
    frame = frame.assign(debt=1 - frame["approved"], default=(1 - frame["approved"]) ^ (frame.index % 4 == 0))
    model = Rule(lambda rows: rows["debt"] == 1, ["debt"])
    result = audit_fairness(frame, roles=Roles(protected=["race"], label="default", favourable=0), model=model)
    assert set(result["fairness_groups"]["favourable"]) == {"the model predicts that default is 0"}


def test_effective_sizes_are_withheld_as_counts_and_the_monitor_still_has_them(project):
    cells = [
        ("F", "A", 617, 2237),
        ("M", "A", 1411, 2343),
        ("F", "B", 231, 943),
        ("M", "B", 643, 1057),
        ("X", "B", 0, 2),
    ]
    month = pd.concat([decided(**{race: (yes, n)}).assign(sex=sex) for sex, race, yes, n in cells], ignore_index=True)
    month["repaid"] = (month.index % 3 > 0).astype(int)
    frame = pd.concat([month.assign(applied=day) for day in ("2023-01-05", "2023-02-05")])
    config = FAIRNESS.replace('["sex"]', '["sex", "race"]') + 'label = "repaid"'
    assert set(project.write(config, loans_csv=frame).backfill("2023-01", "2023-02").values()) == {"succeeded"}
    store = auditloop.open_store(project.store)
    pooled = store.monitor().query("period == '2023-02' and group == 'F'").set_index("check")
    assert pooled.loc[["impact_ratio", "wrongly_refused"], "status"].tolist() == ["warn", "warn"]

    assert cli("export", project.store, "--out", project.folder / "shared").exit_code == 0
    for table in ("fairness_groups", "fairness_errors"):
        shared = pd.read_csv(project.folder / "shared" / f"{table}.csv")
        assert shared["n"].isna().any()
        for column in shared.filter(like="effective_n"):
            assert shared[column].isna().equals(shared["n"].isna())
    assert "withheld" in visible(Path(store.current[-1].report).read_text())


def test_a_gap_that_is_rounded_for_a_small_groups_sake_is_still_told_in_its_unit():
    rng = np.random.default_rng(0)
    race = np.repeat(["white", "asian"], [3000, 1500])
    frame = pd.DataFrame({"race": race, "approved": np.arange(len(race)) % 5 > 0})
    frame["apr"] = rng.normal(7, 0.7, len(race)) + 0.3 * (race == "asian")
    page = FairnessPage(frame, amounts={"apr": "low"}, reference={"race": "white"})
    rounded = [at_precision(finding, 2, 11) for finding in page.source.rows("findings", check=["amount_gap"])]

    def read(table):
        return pa.Table.from_pylist(rounded) if table == "findings" else page.source.read(table)

    (headline,) = Fairness.headlines(Source(page.source.config, read, page.source.tables))
    size = re.search(
        r"Asian, worse terms by .* deviations, against white\. That is about ([\d.]+) in apr", headline.says
    )
    assert float(size[1]) == pytest.approx(0.3, abs=0.07)
