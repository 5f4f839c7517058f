"""A stored alternative can be handed over: its file, its price and its model card. The data is simulated."""

import hashlib
import html
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import expit
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from support import cli, require

import auditloop
from auditloop import Roles
from auditloop.audits.alternatives.methods.gaps import gap_changes
from auditloop.audits.alternatives.methods.paired_comparison import EvaluationSample, GroupPair, ScoredDecisions
from auditloop.models.decider import Decider
from auditloop.models.monotonicity import monotonicity_of
from auditloop.stats.sampling import Sampling

pytestmark = pytest.mark.xdist_group("handover")  # so that the run is made once

FEATURES = ["income", "debt", "postcode", "enquiries", "home"]
HOMES = ["rent", "boat", "own"]  # in the champion's order, which is not the alphabet's
SIGNS = [-1, 1, 0, 1, 0]  # on the risk of default. The truth is not monotone in `enquiries`


def applicants(n, seed, postcode_effect=0):
    """Women and the old live in other postcodes. Four people live on a boat, and five are of sex x."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"id": [f"L{row}" for row in range(n)], "sex": rng.choice(["f", "m"], n)})
    frame["age"] = rng.choice(["old", "young"], n)
    frame["income"] = rng.normal(-0.4 * (frame["sex"] == "f"))
    frame["debt"] = rng.normal(size=n)
    frame["postcode"] = rng.normal(1.5 * (frame["sex"] == "f") + 0.7 * (frame["age"] == "old") - 1.1)
    frame["enquiries"] = rng.integers(0, 9, n)
    frame["home"] = rng.choice(["rent", "own"], n)
    frame["weight"] = rng.integers(1, 3, n)
    frame.loc[:3, "home"] = "boat"
    frame.loc[4:8, "sex"] = "x"
    log_odds = frame["debt"] - 1.3 * frame["income"] + 0.6 * np.cos(frame["enquiries"]) - (frame["home"] == "own")
    log_odds += postcode_effect * frame["postcode"]
    return frame.assign(default=(rng.random(n) < expit(log_odds)).astype(int))


def as_trained(frame):
    return frame[FEATURES].astype({"home": pd.CategoricalDtype(HOMES)})


@pytest.fixture(scope="module", params=["default", "repaid"])
def run(request, tmp_path_factory):
    """The champion learnt when the postcode mattered. It scores the class that the parameter names."""
    direction = 1 if request.param == "default" else -1
    signs = [direction * sign for sign in SIGNS]
    training = applicants(4000, 0, postcode_effect=0.7).assign(repaid=lambda rows: 1 - rows["default"])
    settings = {"objective": "binary", "num_leaves": 6, "monotone_constraints": signs, "verbosity": -1}
    champion = lgb.train(settings, lgb.Dataset(as_trained(training), training[request.param]), 60)
    frame = applicants(9000, 1)
    is_bad = frame.pop("default")
    frame[request.param] = is_bad if direction == 1 else 1 - is_bad
    data = {"protected": ["sex", "age"], "label": request.param, "favourable": int(direction == -1)}
    config = {
        "data": data | {"id": "id", "weight": "weight"},
        "fairness": {},
        "alternatives": {"max_candidates": 4},
    }
    result = auditloop.audit(frame, config, auditloop.Model(champion, threshold=0.5))
    folder = Path(result.save(tmp_path_factory.mktemp("store")).location)
    frontier = pd.read_parquet(folder / "alternatives_frontier.parquet")
    (model,) = frontier.query("recommended").itertuples()
    test_rows = pd.read_parquet(folder / "alternatives_rows.parquet")
    tested = frame.assign(is_bad=is_bad).set_index("id").loc[test_rows["id"]]
    return SimpleNamespace(
        champion=champion,
        signs=signs,
        direction=direction,
        folder=folder,
        frontier=frontier,
        model=model,
        tested=tested,
    )


def approvals(run, booster, threshold):
    is_above = booster.predict(as_trained(run.tested)) > threshold
    return pd.Series(is_above == (run.direction == -1), run.tested.index)


def text_of(page):
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", page.read_text(encoding="utf-8"))).split())


def test_the_cards_code_gives_the_reports_auc_and_ratio_with_plain_lightgbm(run, tmp_path):
    card = (run.folder / run.model.card).read_text(encoding="utf-8")
    (code,) = re.findall(r"<pre>(.*)</pre>", card, re.DOTALL)
    run.tested[FEATURES].to_csv(tmp_path / "rows.csv", index=False)
    script = [
        "import sys",
        "sys.modules['auditloop'] = sys.modules['sklearn'] = None",
        "import pandas",
        "frame = pandas.read_csv(sys.argv[1], float_precision='round_trip')",
        html.unescape(code),
        "print(json.dumps([score.tolist(), approved.tolist()]))",
    ]
    command = [sys.executable, "-c", "\n".join(script), tmp_path / "rows.csv"]
    printed = subprocess.run(command, cwd=run.folder / "models", capture_output=True, check=True, text=True)
    score, approved = map(np.array, json.loads(printed.stdout))

    tested = run.tested.assign(approved=approved * run.tested["weight"])
    auc = roc_auc_score(tested["is_bad"], run.direction * score, sample_weight=tested["weight"])
    ratios = []
    for rows, attribute in [(tested.query("sex != 'x'"), "sex"), (tested, "age")]:
        totals = rows.groupby(attribute)[["approved", "weight"]].sum()
        rates = totals["approved"] / totals["weight"]
        ratios.append(rates.min() / rates.max())
    assert (run.model.auc, run.model.impact_ratio) == pytest.approx((auc, min(ratios)), abs=1e-9)
    assert f"{auc:.4f}" in card
    assert f"to {min(ratios):.2f}" in text_of(run.folder / "report.html")


def test_every_stored_model_has_the_champions_names_categories_and_constraints(run):
    rows = as_trained(run.tested.head(60))
    for model in run.frontier.dropna(subset="file").itertuples():
        booster = lgb.Booster(model_file=run.folder / model.file)
        assert booster.feature_name() == run.champion.feature_name()
        assert booster.pandas_categorical == run.champion.pandas_categorical == [HOMES]
        assert booster.dump_model()["monotone_constraints"] == run.signs
        for feature, sign in zip(FEATURES, run.signs, strict=True):
            if sign:
                values = np.quantile(run.tested[feature], np.linspace(0, 1, 15))
                scores = [booster.predict(rows.assign(**{feature: value})) for value in values]
                assert (sign * np.diff(scores, axis=0) >= 0).all()


def test_the_price_is_that_of_deciding_the_test_rows_with_both_models(run):
    booster = lgb.Booster(model_file=run.folder / run.model.file)
    change = approvals(run, booster, run.model.threshold).astype(int) - approvals(run, run.champion, 0.5)
    weight = run.tested["weight"]
    assert run.model.gained == pytest.approx(np.average(change > 0, weights=weight))
    assert run.model.lost == pytest.approx(np.average(change < 0, weights=weight))
    assert run.model.extra_bad == pytest.approx(np.average(change * run.tested["is_bad"], weights=weight))
    groups = pd.read_parquet(run.folder / "alternatives_groups.parquet")
    of_women = groups[(groups["candidate"] == run.model.candidate) & (groups["group"] == "f")]
    assert of_women["net"].item() == pytest.approx(np.average(change, weights=weight * (run.tested["sex"] == "f")))

    first_screen, _, _ = (run.folder / "report.html").read_text(encoding="utf-8").partition("<section id=")
    findings = pd.read_parquet(run.folder / "findings.parquet")
    for text in (first_screen, text_of(run.folder / run.model.card), findings.query("check == 'gain'").message.item()):
        assert f"Per 1,000 applications, {1000 * run.model.gained:.0f} (" in text
        assert "defaults change by" in text
        assert "calibration" in text
        assert "the limit of 0.80" in text
    assert f'href="{run.model.card}"' in first_screen


def test_the_card_is_verified_and_neither_it_nor_the_export_shows_a_small_group(run, tmp_path):
    card = text_of(run.folder / run.model.card)
    assert hashlib.sha256((run.folder / run.model.file).read_bytes()).hexdigest() in card
    assert repr(run.model.threshold) in card
    assert "0 = rent, 2 = own" in card
    assert "boat" not in card
    assert "2,250" not in card  # the test rows, from which the groups' could be subtracted

    store = tmp_path / "store"
    shutil.copytree(run.folder.parents[2], store)
    assert cli("export", store, "--out", tmp_path / "out").exit_code == 0
    exported = {file.stem for file in (tmp_path / "out").iterdir()}
    assert "alternatives_gaps" in exported
    assert not exported & {"alternatives_rows", "alternatives_levels"}
    assert cli("verify", store).exit_code == 0
    (copy,) = store.rglob(Path(run.model.card).name)
    copy.write_text("Approved.", encoding="utf-8")
    verdict = cli("verify", store)
    assert verdict.exit_code == 1
    assert copy.name in verdict.output


@pytest.mark.slow
def test_the_card_prints_on_one_page(run, tmp_path):
    require(shutil.which("chromium") and shutil.which("pdftotext"), "needs chromium and pdftotext")
    pdf = tmp_path / "card.pdf"
    browser = ["chromium", "--headless", "--no-sandbox", f"--user-data-dir={tmp_path}", f"--print-to-pdf={pdf}"]
    subprocess.run([*browser, (run.folder / run.model.card).as_uri()], capture_output=True, check=True)
    printed = subprocess.run(["pdftotext", pdf, "-"], capture_output=True, check=True, text=True).stdout
    assert printed.count("\f") == 1
    assert "SHA-256" in printed


def test_a_bonus_for_one_group_widens_the_gap_in_calibration_by_what_a_regression_finds():
    rng = np.random.default_rng(0)
    n = 20_000
    in_b = rng.random(n) < 0.5
    skill = rng.normal(-0.5 * in_b)
    good = (rng.random(n) < 0.5 + 0.1 * skill).astype(float)
    with_bonus = skill + in_b
    champion = ScoredDecisions(skill, skill > 0)
    sample = EvaluationSample(good, ["g"], {"g": in_b.astype(int)}, Sampling.plain(n), champion)
    model = ScoredDecisions(with_bonus, with_bonus > 0.5)
    gaps = {gap.measure: gap for gap in gap_changes(sample, model, [GroupPair("g", 1, 0)], has_score=True)}

    regression = sm.OLS(good, np.column_stack([in_b, with_bonus, np.ones(n)])).fit()
    assert gaps["calibration"].gap == pytest.approx(regression.params[0], abs=0.003)
    assert gaps["calibration"].widening.low < 0.1 < gaps["calibration"].widening.high
    assert gaps["calibration"].is_wider
    refused = pd.Series(~model.approved)[good == 1].groupby(in_b[good == 1]).mean()
    assert gaps["wrongly_refused"].gap == pytest.approx(refused[True] - refused[False])
    assert not gaps["wrongly_refused"].is_wider


def constrained_pipeline():
    """The last step is given minus the income, the debt, and the square of the postcode."""
    columns = make_column_transformer(
        (FunctionTransformer(np.negative), ["income"]),
        ("passthrough", ["debt"]),
        (FunctionTransformer(np.square), ["postcode"]),
    )
    return make_pipeline(columns, HistGradientBoostingClassifier(max_iter=10, monotonic_cst=[1, 0, 1]))


@pytest.mark.parametrize(
    ("estimator", "source", "signs", "untraced"),
    [
        (HistGradientBoostingClassifier(max_iter=10, monotonic_cst={"debt": 1}), "recorded", {"debt": 1}, []),
        (HistGradientBoostingClassifier(max_iter=10), "recorded", {}, []),
        (constrained_pipeline(), "recorded", {"income": -1}, ["postcode"]),
        (LogisticRegression(), "swept", {"income": -1, "debt": 1, "postcode": 1}, []),
    ],
)
def test_a_champions_constraints_are_read_or_traced_or_swept(estimator, source, signs, untraced):
    frame = applicants(600, 0, postcode_effect=0.7)
    estimator.fit(frame[["income", "debt", "postcode"]], frame["default"])
    champion = Decider(estimator, frame, Roles(protected=["sex"], label="default", favourable=0))
    found = monotonicity_of(champion, frame)
    assert (found.source, found.signs, found.untraced) == (source, signs, untraced)
