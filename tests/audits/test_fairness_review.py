"""A fair-lending review: from `init` on a mortgage register to its summary, regressions, reasons and pairs."""

import json
import runpy
import tomllib
from itertools import product

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy.special import expit
from scipy.stats import norm, t
from statsmodels.stats.proportion import confint_proportions_2indep, proportion_confint
from support import ROOT, Project, cli

import auditloop
from auditloop import InputError, Roles
from auditloop.audits.fairness import FairnessConfig, audit_fairness

EXAMPLE = ROOT / "examples/hmda"
RACE = "derived_race & derived_ethnicity"
WHITE = "White & Not Hispanic or Latino"
BLACK = "Black or African American & Not Hispanic or Latino"
HISPANIC = "White & Hispanic or Latino"
NUMBERS = ["income", "loan_amount", "property_value", "loan_to_value_ratio"]
CODES = ["loan_type", "loan_purpose", "lien_status", "occupancy_type"]
ROLES = Roles(protected=["group"], decision="approved", favourable=1)
AGAINST_A = {"group": "a"}


def register(rows=20_000):
    return runpy.run_path(str(EXAMPLE / "simulate.py"))["register"](rows)


def init(project, frame):
    """The config, with the two marked choices made."""
    project.write(lar_csv=frame)
    assert cli("init", project.folder / "lar.csv", "--out", project.config).exit_code == 0
    text = project.config.read_text()
    assert text.count('["CHOOSE"]') == 2
    text = text.replace('["CHOOSE"]', "[1, 2]", 1).replace('["CHOOSE"]', "[3]", 1)
    project.write(text)
    return tomllib.loads(text)


@pytest.fixture(scope="module")
def review(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("hmda"))
    config = init(project, register())
    run = project.run()
    assert run.exit_code == 0
    return project, config, run


@pytest.fixture(scope="module")
def files():
    """The register prepared for statsmodels."""
    frame = register()
    frame["race"] = frame["derived_race"] + " & " + frame["derived_ethnicity"]
    frame["approved"] = frame["action_taken"].map({1: 1, 2: 1, 3: 0})
    for name in [*NUMBERS, "rate_spread"]:
        frame[name] = pd.to_numeric(frame[name], errors="coerce")
    return frame


def specification(files, outcome):
    rows = files[files[outcome].notna() & ~files["race"].str.contains("Not Available")].copy()
    rows["no_income"] = rows["income"].isna().astype(int)
    rows[NUMBERS] = rows[NUMBERS].fillna(0)  # the band Exempt marks the same rows as the other two's gaps
    terms = [f"C(race, Treatment('{WHITE}'))", *NUMBERS, "no_income", "C(debt_to_income_ratio)"]
    terms += [f"C({name})" for name in CODES]
    formula = f"{outcome} ~ {' + '.join(terms)}"
    return rows, formula


def term(group):
    return f"C(race, Treatment('{WHITE}'))[T.{group}]"


@pytest.mark.xdist_group("hmda")
class TestTheExample:
    def test_its_config_is_what_init_writes(self, review):
        _, config, _ = review
        renamed = config | {"name": "hmda", "data": config["data"] | {"path": "lar.csv"}}
        assert renamed == tomllib.loads((EXAMPLE / "audit.toml").read_text())
        assert config["fairness"]["controls"] == [*NUMBERS, "debt_to_income_ratio", *CODES]
        assert config["data"]["categorical"] == CODES
        assert list(config["fairness"]["reference"].values()) == [WHITE, "Male", "No", "under 50"]

    def test_only_what_was_planted_is_past_a_limit(self, review):
        summary = review[2].table("fairness_summary")
        crossed = summary[summary["status"] == "warn"]
        assert crossed[["group", "outcome"]].values.tolist() == [[BLACK, "action_taken"], [HISPANIC, "rate_spread"]]
        assert crossed["odds_ratio"].iloc[0] == pytest.approx(0.5, abs=0.06)
        assert crossed["ci_low"].iloc[1] < 0.2 < crossed["ci_high"].iloc[1]
        assert summary.loc[summary["raw_status"] == "warn", "group"].tolist() == [BLACK]
        assert summary.groupby("outcome")["attribute"].nunique().tolist() == [4, 4]

    def test_denials_equal_statsmodels(self, review, files):
        rows, formula = specification(files, "approved")
        fit = smf.logit(formula, rows).fit(disp=0)
        summary = review[2].table("fairness_summary").query("outcome == 'action_taken'").set_index("group")
        denied = 1 - rows.groupby("race")["approved"].mean()
        for group in (BLACK, HISPANIC):
            ours = summary.loc[group]
            as_if = [fit.predict(rows.assign(race=race)).mean() for race in (WHITE, group)]
            assert ours["raw"] == pytest.approx(denied[group] - denied[WHITE])
            assert ours["adjusted"] == pytest.approx(as_if[0] - as_if[1], rel=1e-5)
            assert ours["odds_ratio"] == pytest.approx(np.exp(fit.params[term(group)]), rel=1e-5)
        assert_same_regression(review[2], "action_taken", fit)

    def test_prices_equal_statsmodels(self, review, files):
        rows, formula = specification(files, "rate_spread")
        fit = smf.ols(formula, rows).fit(cov_type="HC2", use_t=True)
        ours = review[2].table("fairness_summary").set_index(["outcome", "group"]).loc["rate_spread", HISPANIC]
        means = rows.groupby("race")["rate_spread"].mean()
        assert ours["raw"] == pytest.approx(means[HISPANIC] - means[WHITE])
        gap = fit.params[term(HISPANIC)]
        dof = (rows["race"] == HISPANIC).sum() - 1  # the smaller group's, where statsmodels takes the residuals'
        expected = [gap, *t.interval(0.95, dof, gap, fit.bse[term(HISPANIC)])]
        assert ours[["adjusted", "ci_low", "ci_high"]].tolist() == pytest.approx(expected, rel=1e-5)
        assert_same_regression(review[2], "rate_spread", fit)

    def test_reasons_equal_pandas_and_statsmodels(self, review, files):
        denied = files[files["approved"] == 0]
        reasons = review[2].table("fairness_reasons").query("attribute == @RACE")
        for row in reasons.query("group == @BLACK and reason.str.isdecimal()").itertuples():
            cites = (denied.filter(like="denial_reason") == int(row.reason)).any(axis=1)
            counts = cites.groupby(denied["race"]).agg(["sum", "size"])
            assert [row.n_citing, row.n] == counts.loc[BLACK].tolist()
            assert (row.ci_low, row.ci_high) == pytest.approx(proportion_confint(*counts.loc[BLACK], method="wilson"))
            expected = confint_proportions_2indep(*counts.loc[BLACK], *counts.loc[WHITE], method="newcomb")
            assert (row.difference_low, row.difference_high) == pytest.approx(expected)
        assert reasons["reason"].nunique() == 11  # nine codes, none and exempt
        assert reasons.query("q_value <= 0.05")[["group", "name"]].values.tolist() == [[BLACK, "Credit history"]]

    def test_pairs_are_within_their_tolerances_and_name_their_lines(self, review, files):
        pairs = review[2].table("fairness_pairs").query("group == @BLACK")
        refused, accepted = (at_lines(files, pairs[f"{side}_line"]) for side in ("refused", "accepted"))
        assert len(pairs) >= 20
        assert pairs["distance"].is_monotonic_increasing
        assert (set(refused["race"]), set(refused["approved"])) == ({BLACK}, {0})
        assert (set(accepted["race"]), set(accepted["approved"])) == ({WHITE}, {1})
        assert refused[CODES].equals(accepted[CODES])
        assert (refused["loan_to_value_ratio"] - accepted["loan_to_value_ratio"]).abs().max() <= 5
        for first, second in zip(refused["debt_to_income_ratio"], accepted["debt_to_income_ratio"], strict=True):
            assert first == second or abs(int(first) - int(second)) <= 3
        cites_history = (refused.filter(like="denial_reason") == 3).any(axis=1)
        assert pairs["refused_reasons"].str.contains("Credit history").tolist() == cites_history.tolist()

    def test_price_pairs_differ_in_price(self, review, files):
        pairs = review[2].table("fairness_price_pairs").query("group == @HISPANIC")
        worse, better = (at_lines(files, pairs[f"{side}_line"]) for side in ("worse", "better"))
        assert len(pairs) >= 20
        assert (set(worse["race"]), set(better["race"])) == ({HISPANIC}, {WHITE})
        assert worse[CODES].equals(better[CODES])
        assert (worse["rate_spread"] - better["rate_spread"]).min() > 0.25

    def test_the_page_has_every_part_and_no_file(self, review):
        (path,) = review[0].store.rglob("report.html")
        page = path.read_text()
        first_screen, _, rest = page.partition('id="summary"')
        assert "The gap is within the limit, but it is statistically significant" in first_screen
        assert "Significant, within the limit" in rest
        assert "Credit history, for “Non-Hispanic Black”" in rest
        assert rest.partition('id="appendix"')[2].count("<summary>Regression of") == 8
        assert "The numbers of rows are withheld" in rest  # by race and ethnicity, which has tiny groups
        assert review[2].table("fairness_pairs")["refused_line"][0] not in page


def assert_same_regression(run, outcome, fit):
    table = run.table("fairness_regression").query("attribute == @RACE and outcome == @outcome")
    assert set(table["n"]) == {fit.nobs}
    names = {}
    for index, row in table.iterrows():
        if row["kind"] == "group":
            names[index] = term(row["group"])
        elif row["kind"] == "number":
            names[index] = row["term"]
        elif row["kind"] == "level" and row["term"] in CODES:
            names[index] = f"C({row['term']})[T.{row['level']}]"
    assert len(names) >= 18
    ours = table.loc[list(names)]
    theirs = list(names.values())
    assert ours["coefficient"].tolist() == pytest.approx(fit.params[theirs].tolist(), rel=1e-4)
    assert ours["standard_error"].tolist() == pytest.approx(fit.bse[theirs].tolist(), rel=1e-4)


def at_lines(files, lines):
    numbers = lines.str.extract(r"(\d+)$")[0].astype(int)
    return files.iloc[numbers - 2].reset_index(drop=True)


def test_the_snapshot_layout_gets_the_same_review(project):
    frame = register(1500).rename(columns=lambda name: name.replace("-", "_"))
    frame = frame.rename(columns={"loan_to_value_ratio": "combined_loan_to_value_ratio"})
    frame.loc[:40, "tract_minority_population_percent"] = 0
    config = init(project, frame)
    assert config["fairness"]["reasons"] == [f"denial_reason_{place}" for place in "1234"]
    assert config["fairness"]["tolerances"]["combined_loan_to_value_ratio"] == 5
    assert config["data"]["missing"]["tract_minority_population_percent"] == [0]
    assert "looks like numbers" not in project.config.read_text()
    assert cli("check", project.config).exit_code == 0


def test_figures_that_a_lender_is_exempt_from_are_no_controls(project):
    frame = register(1500)
    exempt = ["loan_to_value_ratio", "property_value", "debt_to_income_ratio", "rate_spread", "interest_rate"]
    for name in exempt:
        frame[name] = np.where(frame["action_taken"] == 6, "NA", "Exempt")
    fairness = init(project, frame)["fairness"]
    assert fairness["controls"] == ["income", "loan_amount", *CODES]
    assert "amounts" not in fairness
    assert cli("check", project.config).exit_code == 0


def applications(n=600, seed=0):
    rng = np.random.default_rng(seed)
    approved = rng.random(n) < 0.6
    columns = {
        "group": rng.choice(["a", "b"], n),
        "score": rng.normal(700, 50, n),
        "income": rng.lognormal(4, 0.5, n),
        "product": rng.choice(["fixed", "floating"], n),
        "approved": approved.astype(int),
        "why": np.where(approved, None, rng.choice(["debts", "history"], n)),
        "rate": np.where(approved, rng.normal(6, 0.5, n), np.nan),
    }
    return pd.DataFrame(columns)


def test_pairs_equal_a_greedy_search_of_every_pair():
    frame = applications()
    tolerances = {"score": 8, "income": 6}
    config = FairnessConfig(controls=["score", "income", "product"], tolerances=tolerances, reference=AGAINST_A)
    ours = audit_fairness(frame, config, roles=ROLES)["fairness_pairs"]
    numbers = frame[list(tolerances)]
    scores = norm.ppf((numbers.rank() - 0.5) / len(frame))
    refused = frame.query("group == 'b' and approved == 0").reset_index()
    accepted = frame.query("group == 'a' and approved == 1").reset_index()
    every = refused.merge(accepted, on="product").query("abs(score_x - score_y) <= 8 and abs(income_x - income_y) <= 6")
    every = every.assign(distance=np.abs(scores[every["index_x"]] - scores[every["index_y"]]).max(axis=1))
    expected = []
    for pair in every.sort_values("distance")[["index_x", "index_y"]].values.tolist():
        if not set(pair) & set(np.ravel(expected)):
            expected.append(pair)
    assert len(expected) > 30
    assert sorted(ours[["refused_row", "accepted_row"]].values.tolist()) == sorted(expected)


@pytest.mark.parametrize(
    ("refused", "accepted", "is_pair"),
    [
        ("41", "44", True),
        ("41", "45", False),
        ("20%-<30%", "20%-<30%", True),
        ("30%-<36%", "36", False),
        (">60%", "50%-60%", False),
        ("Exempt", "Exempt", True),
        ("Exempt", "41", False),
    ],
)
def test_bands_match_only_where_every_figure_in_them_would(refused, accepted, is_pair):
    frame = pd.DataFrame({"group": np.repeat(["a", "b"], 40), "approved": np.tile([1, 0], 40)})
    frame["dti"] = np.tile(["<20%", "10%-<12%"], 40)
    frame.loc[[0, 41], "dti"] = [accepted, refused]
    config = FairnessConfig(controls=["dti"], tolerances={"dti": 3}, reference=AGAINST_A)
    pairs = audit_fairness(frame, config, roles=ROLES)["fairness_pairs"]
    assert [json.loads(shown)["dti"] for shown in pairs["refused_values"]] == [refused] * is_pair


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"controls": ["product"], "tolerances": {"product": 1}}, "holds categories"),
        ({"controls": ["score"], "tolerances": {"income": 1}}, "not among controls"),
        ({"reasons": ["whys"]}, "fairness.reasons names the column 'whys'"),
    ],
)
def test_keys_that_cannot_hold_are_refused(keys, said):
    with pytest.raises((InputError, ValueError), match=said):
        audit_fairness(applications(), FairnessConfig(**keys), roles=ROLES)


def test_reasons_are_weighted_and_a_denial_with_none_is_counted():
    frame = applications().assign(weight=lambda rows: 1 + 3 * (rows["why"] == "debts"))
    frame.loc[:99, "why"] = None
    roles = ROLES.model_copy(update={"weight": "weight"})
    table = audit_fairness(frame, FairnessConfig(reasons=["why"]), roles=roles)["fairness_reasons"]
    denied = frame.query("approved == 0").fillna({"why": "(none)"})
    weights = denied.groupby(["group", "why"])["weight"].sum()
    expected = weights / weights.groupby("group").transform("sum")
    assert table.set_index(["group", "reason"])["share"].to_dict() == pytest.approx(expected.to_dict())


def test_a_purchased_loans_price_is_left_out_and_counted():
    frame = applications().assign(action=lambda rows: np.where(rows["approved"], 1, 3))
    frame.loc[:49, ["group", "action", "rate"]] = ["b", 6, 7.5]
    given = frame.copy()
    roles = Roles(protected=["group"], decision="action", favourable=1, unfavourable=3)
    result = audit_fairness(frame, FairnessConfig(amounts={"rate": "low"}, reference=AGAINST_A), roles=roles)
    means = frame.query("action == 1").groupby("group")["rate"].mean()
    assert result["fairness_summary"]["raw"].iloc[-1] == pytest.approx(means["b"] - means["a"])
    assert set(result["fairness_regression"]["n_no_outcome"]) == {(frame["action"] != 1).sum()}
    assert frame.equals(given)


def test_where_a_curve_misleads_the_regression_the_summary_has_the_findings_figure():
    rng = np.random.default_rng(0)
    group = rng.choice(["a", "b"], 8000)
    income = rng.normal(0, np.where(group == "a", 0.7, 1.4))
    frame = pd.DataFrame({"group": group, "income": income, "approved": rng.random(8000) < expit(1.5 - income**2)})
    result = audit_fairness(frame, FairnessConfig(controls=["income"]), roles=ROLES)
    (row,) = result["fairness_summary"].itertuples()
    assert (row.raw_significant, row.significant) == (True, False)
    assert row.odds_ratio == pytest.approx(result["findings"].set_index("key")["value"][row.key])
    assert row.adjusted == pytest.approx(0, abs=0.03)


def test_every_significant_gap_within_the_limit_is_on_the_first_screen():
    names = [f"region {letter}" for letter in "bcdefgh"]
    place = np.arange(4000) / 4000
    approved = np.concatenate([place < 0.5, *[place < 0.45] * len(names)])
    frame = pd.DataFrame({"group": np.repeat(["a", *names], 4000), "approved": approved.astype(int)})
    config = {"data": {"protected": ["group"], "decision": "approved", "favourable": 1}, "fairness": {}}
    first_screen = auditloop.audit(frame, config).to_html().partition('<section id="fairness"')[0]
    assert first_screen.count("within the limit, but it is statistically significant") == len(names)


LOG = """
name = "log"
[data]
path = "log.csv"
protected = ["group", "sex"]
decision = "approved"
favourable = 1
"""


def test_a_few_denials_reasons_follow_from_nothing_that_is_shared(project):
    frame = applications(1500).assign(sex=np.tile(["f", "m"], 750))
    frame.loc[:399, ["group", "approved", "why"]] = ["c", 1, None]
    frame.loc[:3, ["approved", "why"]] = [0, "in prison"]
    frame.loc[400:699, "group"] = "d"
    keys = '[fairness]\nattributes = ["group", "sex"]\nreasons = ["why"]\nreference = { group = "a" }\n'
    stored = project.write(LOG + keys, log_csv=frame).run().table("fairness_reasons")
    assert stored.query("group == 'c' and reason == 'in prison'")["n_citing"].tolist() == [4]
    assert cli("export", project.store, "--out", project.folder / "out").exit_code == 0
    (path,) = (project.folder / "out").rglob("fairness_reasons.csv")
    shared = pd.read_csv(path)
    assert set(shared["group"]) == {"a", "b", "f", "m"}  # d, the next smallest, masks c
    assert shared["masking_n"].isna().all()
    (page,) = project.store.rglob("report.html")
    assert "in prison" not in path.read_text() + page.read_text()


@pytest.mark.parametrize("seed", range(4))
def test_a_few_denials_reasons_do_not_follow_from_an_intersection_and_its_parts(project, seed):
    """A reader can add and subtract the shown rows, and so gets whatever lies in their span."""
    cells = list(product("abcd", "fm"))
    rng = np.random.default_rng(seed)
    n_denied = rng.integers(30, 80, len(cells))
    few = rng.choice(np.arange(2, len(cells)), 1 + seed % 2, replace=False)
    n_denied[few] = 4
    frame = pd.DataFrame(cells, columns=["group", "sex"]).loc[np.repeat(np.arange(len(cells)), 300)]
    frame["approved"] = np.concatenate([np.arange(300) >= n for n in n_denied]).astype(int)
    frame["why"] = np.where(frame["approved"], None, rng.choice(["debts", "history"], len(frame)))
    keys = '[fairness]\nreasons = ["why"]\nreference = { group = "a", sex = "m", "group & sex" = "a & m" }\n'
    project.write(LOG + keys, log_csv=frame).run()
    assert cli("export", project.store, "--out", project.folder / "out").exit_code == 0
    shown = set(pd.read_csv(project.folder / "out/fairness_reasons.csv")["group"])

    sums = np.array([[name in (group, sex, f"{group} & {sex}") for group, sex in cells] for name in shown], dtype=int)
    for cell in few:
        with_cell = np.vstack([sums, np.eye(len(cells))[cell]])
        assert np.linalg.matrix_rank(with_cell) > np.linalg.matrix_rank(sums), cells[cell]
    assert len(shown) >= 8  # of 14


def test_a_gap_against_an_intersections_control_group_pools_over_periods(project):
    months = pd.date_range("2023-01-01", periods=4, freq="MS")
    frame = applications(4800, seed=1).assign(sex=np.tile(["m", "f"], 2400), when=months.repeat(1200))
    frame.loc[(frame["group"] == "b") & (frame["sex"] == "f"), "rate"] += 0.12
    keys = """time = "when"
        [fairness]
        attributes = ["group & sex"]
        reference = { "group & sex" = "a & m" }
        amounts = { rate = "low" }
    """
    assert set(project.write(LOG + keys, log_csv=frame).backfill("2023-01", "2023-04").values()) == {"succeeded"}
    store = auditloop.open_store(project.store)
    standing = store.standing().query("status == 'warn'")
    assert standing["key"].tolist() == ["fairness.amount_gap|group & sex|b & f|rate"]
    assert "past the limit over time" in max(project.store.rglob("report.html")).read_text()
