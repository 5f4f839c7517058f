import json

import numpy as np
import pandas as pd
import pytest
from honesty.studies.alternatives import Scorecard
from scipy.special import expit
from sklearn.metrics import roc_auc_score
from support import FULL, finding, only_in_full

import auditloop
from auditloop import InputError, Model, Roles
from auditloop.audits.alternatives import AlternativesConfig, audit_alternatives
from auditloop.audits.alternatives.methods.paired_comparison import EvaluationSample, ScoredDecisions
from auditloop.audits.alternatives.report.messages import describe_against_limit
from auditloop.audits.alternatives.report.section import describe_model
from auditloop.core.wording.names import Names
from auditloop.data.adult import load_adult
from auditloop.models.fitting.stored import from_text
from auditloop.stats.sampling import Sampling

ADULT = {"protected": ["sex", "race"], "label": "income", "favourable": ">50K", "exclude": ["fnlwgt", "education"]}
ROLES = Roles(protected=["sex", "age"], label="good", favourable=1)
CHAMPION = Model(Scorecard(), threshold=0.5)


def applicants(n=20_000, seed=0):
    """The champion leans on a postcode that goes with sex, and predicts nothing."""
    rng = np.random.default_rng(seed)
    sex, skill = rng.choice(["f", "m"], n), rng.normal(size=n)
    columns = {
        "sex": sex,
        "age": rng.choice(["old", "young"], n),
        "skill": skill,
        "postcode": rng.normal(-2.5 * (sex == "f")),
    }
    return pd.DataFrame(columns).assign(good=rng.random(n) < expit(1.5 * skill))


def search(frame, roles=ROLES, model=CHAMPION, **settings):
    config = AlternativesConfig(**{"max_candidates": 6} | settings)
    return audit_alternatives(frame, config, roles=roles, model=model)


@pytest.mark.slow
def test_on_adult_the_recommendation_keeps_its_promise_when_audited(tmp_path):
    adult = load_adult()
    by_sex = {"attribute": "sex", "max_candidates": 24 if FULL else 12}
    config = {"data": ADULT, "model": {"train": "lightgbm"}, "alternatives": by_sex}
    result = auditloop.audit(adult, config)
    frontier = result.table("alternatives_frontier")
    (promised,) = frontier.query("recommended").itertuples()
    assert frontier["impact_ratio"][0] < 0.38
    assert promised.impact_ratio >= 0.55
    assert promised.auc_change >= -0.01
    assert set(json.loads(promised.other_ratios)) == {"race"}
    assert frontier["approval_rate"].tolist() == pytest.approx([frontier["approval_rate"][0]] * len(frontier), abs=0.01)

    file = f"{result.save(tmp_path).location}/{promised.file}"
    again = auditloop.audit(adult, {"data": ADULT, "model": {"file": file}, "fairness": {"attributes": ["sex"]}})
    assert promised.ratio_low <= again.table("fairness_groups")["impact_ratio"].min() <= promised.ratio_high


@only_in_full  # test_honesty.py has a smaller null
@pytest.mark.slow
def test_with_the_attribute_shuffled_nothing_is_recommended():
    adult = load_adult()
    adult = adult.sample(len(adult), random_state=0)
    n_recommended = 0
    for seed in range(20):
        shuffled = adult.assign(sex=np.random.default_rng(seed).permutation(adult["sex"]))
        by_sex = {"attribute": "sex", "max_candidates": 8}
        config = {"seed": seed, "data": ADULT, "model": {"train": "lightgbm"}, "alternatives": by_sex}
        result = auditloop.audit(shuffled, config)
        if result.table("alternatives_frontier")["recommended"].any():
            n_recommended += 1
            continue
        (gain,) = result.table("findings").query("check == 'gain'").itertuples()
        assert gain.kind == "alternatives.none_found"
        assert sum(json.loads(gain.params)["n_by_method"].values()) == 8
    assert n_recommended <= 1


def test_the_page_says_that_a_recommended_model_is_still_below_the_limit():
    """Women also have less skill, so dropping the postcode closes only part of the gap."""
    frame = applicants(12_000)
    frame["skill"] -= 0.8 * (frame["sex"] == "f")
    frame["good"] = np.random.default_rng(1).random(len(frame)) < expit(1.5 * frame["skill"])
    config = {
        "data": {"protected": ["sex"], "label": "good", "favourable": 1},
        "fairness": {},
        "alternatives": {"max_candidates": 4},
        "limits": {"fairness.impact_ratio": {"min": 0.9}},
    }
    result = auditloop.audit(frame, config, CHAMPION)
    (gain,) = result.table("findings").query("check == 'gain'").itertuples()
    (recommended,) = result.table("alternatives_frontier").query("recommended").itertuples()
    caveat = json.loads(gain.params)["then"][0]
    assert (gain.kind, caveat["kind"]) == ("alternatives.model_found", "alternatives.ratio_against_limit")
    assert gain.value == recommended.ratio_change
    assert caveat["params"]["high"] == recommended.ratio_high < caveat["params"]["limit"] == 0.9
    page = result.to_html()
    first_screen, _, section = page.partition('<section id="alternatives">')
    interval = f"{recommended.ratio_low:.2f} to {recommended.ratio_high:.2f}"
    verdict = f"impact ratio of {recommended.impact_ratio:.2f} ({interval}) does not meet the limit of 0.90"
    assert recommended.meets_limit == "no"
    assert verdict in first_screen
    assert verdict in section
    (ablated,) = result.table("alternatives_frontier").query("method == 'without'").itertuples()
    assert json.loads(ablated.dropped_features) == ["skill"]


@pytest.mark.parametrize(
    ("interval", "verdict"),
    [
        ((0.66, 0.61, 0.71), "(0.61 to 0.71) does not meet the limit of 0.80."),
        ((0.66, 0.54, 0.82), "(0.54 to 0.82) leaves it undetermined whether it meets the limit of 0.80."),
        ((0.81, 0.76, 0.86), "(0.76 to 0.86) leaves it undetermined whether it meets the limit of 0.80."),
        ((0.9, 0.85, 0.95), "(0.85 to 0.95) meets the limit of 0.80."),
    ],
)
def test_a_recommended_model_is_held_to_the_limit_with_its_interval(interval, verdict):
    assert f"{interval[0]:.2f} {verdict}" in describe_against_limit(*interval, limit=0.8)


def test_dropped_features_are_listed_in_the_readers_names_even_if_one_has_and_in_it():
    dropped = ["wages and tips", "zip"]
    model = {
        "candidate": "candidate-04",
        "method": "without",
        "detail": " and ".join(dropped),
        "dropped_features": json.dumps(dropped),
        "recommended": False,
    }
    names = Names({"wages and tips": "pay", "zip": "postcode"}, {})
    assert describe_model(names, model) == "Candidate-04: without pay and postcode"


def test_no_candidate_is_given_a_protected_column():
    class Direct(Scorecard):
        features = ("skill", "postcode", "sex")

    result = search(applicants(), model=Model(Direct(), threshold=0.5))
    assert finding(result, "gain").status == "warn"
    assert not any("sex" in from_text(text).features for text in result.models.values())


def test_a_model_that_helps_one_group_at_anothers_cost_is_not_recommended():
    frame = applicants()
    is_old = frame["age"] == "old"  # their postcodes make up for less skill, and the champion treats them evenly
    frame = frame.assign(skill=frame["skill"] - 0.4 * is_old, postcode=frame["postcode"] + 2 * is_old)
    frame["good"] = np.random.default_rng(1).random(len(frame)) < expit(1.5 * frame["skill"])
    result = search(frame, attribute="sex")
    dropped = result["alternatives_frontier"].query("detail == 'on the labels'").iloc[0]
    assert dropped["ratio_change_low"] > 0.1
    assert dropped["auc_change"] > 0
    assert "age = old" in dropped["worse_off"]
    assert not dropped["recommended"]
    assert result["alternatives_frontier"].query("recommended")["worse_off"].isna().all()


def test_all_protected_columns_are_searched_together_and_the_figure_is_that_of_the_worst_group():
    frame = applicants(8000)
    frame["postcode"] -= 3 * (frame["age"] == "old")
    result = search(frame, max_candidates=3)
    (found,) = result["alternatives_search"].itertuples()
    assert json.loads(found.attributes) == ["sex", "age"]
    assert found.attribute == "age"
    assert pd.isna(found.raised_attribute)
    (model,) = result["alternatives_frontier"].query("recommended").itertuples()
    tested = frame.take(result["alternatives_rows"]["row"])
    stored = from_text(result.models[model.candidate])
    approved = pd.Series(stored.predict(tested) == stored.favourable, tested.index)
    ratios = [rates.min() / rates.max() for rates in (approved.groupby(tested[name]).mean() for name in ("sex", "age"))]
    assert model.impact_ratio == pytest.approx(min(ratios))
    champions = json.loads(result["alternatives_frontier"]["other_ratios"][0])
    assert ratios[0] > champions["sex"] + 0.2
    assert ratios[1] > champions["age"] + 0.2
    assert finding(result, "gain").value == model.ratio_change


def test_a_gap_that_cannot_be_narrowed_does_not_hide_one_that_can():
    """The old have far less skill, which no accurate model can ignore. The gap by sex is the postcode's alone."""
    frame = applicants(12_000)
    frame["skill"] -= 1.5 * (frame["age"] == "old")
    frame["postcode"] += 1.25
    frame["good"] = np.random.default_rng(1).random(len(frame)) < expit(1.5 * frame["skill"])
    data = {"protected": ["age", "sex"], "label": "good", "favourable": 1}
    result = auditloop.audit(frame, {"data": data, "alternatives": {"max_candidates": 3, "max_auc_loss": 0}}, CHAMPION)
    (found,) = result.table("alternatives_search").itertuples()
    assert (found.attribute, found.raised_attribute) == ("age", "sex")
    frontier = result.table("alternatives_frontier")
    (model,) = frontier.query("recommended").itertuples()
    before = json.loads(frontier["other_ratios"][0])["sex"]
    after = json.loads(model.other_ratios)["sex"]
    (gain,) = result.table("findings").query("check == 'gain'").itertuples()
    assert gain.status == "warn"
    assert gain.value == pytest.approx(after - before, abs=0.001)
    first_screen, _, _ = result.to_html().partition('<section id="alternatives">')
    for text in (gain.message, first_screen):
        assert f"raises the impact ratio by sex from {before:.2f} to {after:.2f}" in text
        assert f"Its lowest impact ratio of {model.impact_ratio:.2f}" in text
        assert "does not meet the limit" in text


def test_where_two_columns_have_a_gap_some_candidates_are_trained_for_each_alone():
    frame = applicants(4000)
    frame["skill"] -= (frame["age"] == "old") + 1.0 * (frame["sex"] == "f") - 1
    frame["postcode"] += 1.25
    frame["good"] = np.random.default_rng(1).random(len(frame)) < expit(1.5 * frame["skill"])
    frontier = search(frame, max_candidates=6)["alternatives_frontier"]
    assert len(frontier) == 7
    penalised = frontier.query("method == 'penalised'")
    assert penalised["trained_for"].fillna("all").tolist() == ["all", "sex", "age"]


def test_nothing_is_ruled_out_for_a_column_that_could_not_be_searched():
    frame = applicants(12_000).assign(sex=["f"] * 40 + ["m"] * 11_960)
    frame["postcode"] = np.random.default_rng(1).normal(size=len(frame))
    assert finding(search(frame, attribute="age", max_candidates=3), "gain").status == "ok"
    gain = finding(search(frame, max_candidates=3), "gain")
    assert gain.status == "undetermined"
    assert "could not take in sex" in gain.message


def test_labels_of_the_accepted_alone_are_said_to_be():
    frame = applicants()
    frame["approved"] = CHAMPION.estimator.predict(frame) >= 0.5
    frame["good"] &= frame["approved"]
    data = {"protected": ["sex"], "label": "good", "decision": "approved", "favourable": 1}
    result = auditloop.audit(frame, {"data": data, "alternatives": {"max_candidates": 3}}, CHAMPION)
    (gain,) = result.table("findings").query("check == 'gain'").itertuples()
    assert (gain.kind, gain.status) == ("alternatives.selective_labels", "undetermined")
    page = result.to_html()
    assert "of the test rows have no known outcome" in page
    assert "may have been trained on these rows" in page


def test_too_few_rows_are_undetermined_and_a_wrong_config_is_refused():
    gain = finding(search(applicants(150)), "gain")
    assert (gain.kind, gain.status) == ("alternatives.too_few_labels", "undetermined")
    one_group = applicants(1000).assign(sex=["f"] * 40 + ["m"] * 960)
    gain = finding(search(one_group, attribute="sex"), "gain")
    assert (gain.kind, gain.status) == ("alternatives.too_few_groups", "undetermined")
    with pytest.raises(InputError, match="Did you mean 'sex'"):
        search(applicants(150), attribute="Sex")
    with pytest.raises(InputError, match=r"needs data\.label"):
        search(applicants(150), Roles(protected=["sex"], favourable=1))


def test_paired_intervals_match_the_scatter_of_fresh_samples():
    changes = []
    margins = []
    for seed in range(150):
        frame = applicants(1500, seed)
        champion_score = CHAMPION.estimator.predict(frame).to_numpy()
        skill = frame["skill"].to_numpy()
        sample = EvaluationSample(
            label=frame["good"].to_numpy(float),
            attributes=["sex"],
            groups={"sex": (frame["sex"] == "m").to_numpy().astype(int)},
            sampling=Sampling.plain(1500),
            champion=ScoredDecisions(champion_score, champion_score > 0.5),
        )
        comparison = sample.compare(ScoredDecisions(skill, skill > 0.2))
        changes.append(comparison.auc_change.value)
        margins.append(comparison.auc_change.high - comparison.auc_change.value)
    assert comparison.auc == pytest.approx(roc_auc_score(frame["good"], skill))
    assert np.mean(margins) / 1.96 == pytest.approx(np.std(changes), rel=0.15)
