"""The engine against AIF360's answers, and against the definitions written out as slowly as possible."""

import json
import math
import runpy
import tomllib
from fractions import Fraction
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import REFERENCE, Rule, loans, only_in_full

import auditloop
from auditloop import Roles
from auditloop.audits.recourse import RecourseConfig, audit_recourse
from auditloop.audits.recourse.methods import counterfactual_cache
from auditloop.audits.recourse.methods.facts import frequent_itemsets
from auditloop.audits.recourse.methods.facts.bitmaps import BitLayout

FEATURES = ["a", "b", "c"]
CEILING = 100


def reference(frame=None, model=None, **changed):
    settings = tomllib.loads((REFERENCE / "audit.toml").read_text())["recourse"] | changed
    return audit_recourse(
        pd.read_csv(REFERENCE / "adult_test.csv") if frame is None else frame,
        RecourseConfig(**settings),
        roles=Roles(protected=["sex"], label="income", favourable=1),
        model=model or runpy.run_path(str(REFERENCE / "scorecard.py"))["model"],
    )


@pytest.fixture(scope="module")
def plain():
    return reference()


def assert_is_aif360s(read):
    for table, file in (("recourse_actions", "expected_actions"), ("recourse_curves", "expected_micro_curves")):
        expected = pd.read_parquet(REFERENCE / f"{file}.parquet")
        columns = list(expected)
        ours = read(table)[columns].sort_values(columns)
        assert ours.to_numpy().tolist() == expected.sort_values(columns).to_numpy().tolist()


def test_the_reference_gives_aif360s_counts_and_curves(plain):
    assert_is_aif360s(plain.__getitem__)


@pytest.mark.quick
@pytest.mark.slow
def test_a_run_of_the_reference_gives_aif360s_counts_and_curves(server, tmp_path):
    assert_is_aif360s(auditloop.run(REFERENCE / "audit.toml", out=tmp_path).table)


@pytest.mark.parametrize("changed", [{"miner": "mlxtend"}, {"workers": 1}, {"max_rows": 10**6}])
def test_the_tables_do_not_depend_on_how_they_are_computed(plain, changed):
    other = reference(**changed)
    for name in ("recourse_actions", "recourse_scores", "recourse_stories"):
        assert plain.tables[name].equals(other.tables[name])


def test_a_full_cache_changes_nothing(monkeypatch):
    plain = reference(min_support=0.2)
    monkeypatch.setattr(counterfactual_cache, "CACHE_BYTES", 20_000)
    assert reference(min_support=0.2).tables["recourse_actions"].equals(plain.tables["recourse_actions"])


def test_real_gaps_survive_the_correction_and_fold_into_few_stories():
    result = reference(min_support=0.01)
    search = result["recourse_search"].iloc[0]
    assert (search["n_subgroups"], search["n_pairs"]) == (12_799, 99_887)
    tradeoff = result["recourse_scores"].query("definition == 'tradeoff' and viewpoint == 'micro'")
    assert (tradeoff["q_value"] <= 0.05).sum() >= 1500
    assert search["n_stories"] < search["n_significant"] / 50


@only_in_full  # test_honesty.py has a smaller null
@pytest.mark.slow
def test_shuffled_sex_is_quiet_under_a_model_that_is_blind_to_it():
    frame = pd.read_csv(REFERENCE / "adult_test.csv")
    blind = runpy.run_path(str(REFERENCE / "scorecard.py"))["model"]
    blind.card["points"].pop("sex", None)
    alarms, seeds = 0, 20
    for seed in range(seeds):
        shuffled = frame.assign(sex=np.random.default_rng(seed).permutation(frame["sex"]))
        result = reference(shuffled, blind, min_support=0.01)
        assert (result["recourse_scores"]["score"] > 0).mean() > 0.2
        assert result["recourse_scores"]["q_value"].notna().all()
        alarms += (result["findings"]["status"] == "warn").any()
    assert alarms / seeds <= 0.1


def frequent(rows, support, longest):
    found = {}
    for row in rows:
        for length in range(1, longest + 1):
            for names in combinations(FEATURES, length):
                items = tuple((name, row[name]) for name in names)
                found[items] = found.get(items, 0) + 1
    return {items for items, count in found.items() if count >= Fraction(str(support)) * len(rows)}


def price(subgroup, action, config):
    """The change and its cost, or None if the action is not valid."""
    own, new = dict(subgroup), dict(action)
    if not (set(new) <= set(own) if config.subset_actions else set(new) == set(own)):
        return None
    change, cost = {name: value for name, value in new.items() if value != own[name]}, 0
    for name, value in change.items():
        rule, step = config.features[name], value - own[name]
        wrong_way = rule.direction and (step > 0) != (rule.direction == "up")
        if name in config.fixed or wrong_way or abs(step) > (rule.max_step or math.inf):
            return None
        cost += rule.weight * (1 if rule.cost == "flat" else abs(step))
    return (json.dumps(change), cost) if change else None


def values(helped, costs, n, config):
    """One group's value under each definition; for the trade-off, its curve."""

    def ecd(view, budget):
        sets = [people for action, people in helped.items() if costs[action] <= budget]
        return Fraction(len(set().union(*sets)) if view == "micro" else max(map(len, sets), default=0), n)

    levels, out = sorted(set(costs.values())), {}
    for view in ("micro", "macro"):
        out["effectiveness", view, None] = ecd(view, math.inf)
        out["tradeoff", view, None] = [ecd(view, level) for level in levels]
        out |= {("effectiveness_within_budget", view, budget): ecd(view, budget) for budget in config.budgets}
        for phi in config.effectiveness:
            enough = Fraction(str(phi))
            reached = [level for level in levels if ecd(view, level) >= enough]
            out["cost_of_effectiveness", view, phi] = min(reached, default=math.inf)
            out["choice", "macro", phi] = sum(Fraction(len(people), n) >= enough for people in helped.values())
    cheapest = [min(costs[a] for a in helped if person in helped[a]) for person in set().union(*helped.values())]
    out["mean_recourse", "micro", CEILING] = Fraction(sum(cheapest) + CEILING * (n - len(cheapest))) / n
    out["conditional_mean_recourse", "micro", None] = Fraction(sum(cheapest)) / len(cheapest) if cheapest else math.inf
    return out


def brute_force(rows, decide, config):
    refused = {}
    for row in rows:
        if not decide(row):
            refused.setdefault(row["group"], []).append(row)
    refused = {group: own for group, own in refused.items() if len(own) >= config.min_group}
    counts, scores = set(), {}
    if len(refused) < 2:
        return counts, scores
    actions = frequent([row for row in rows if decide(row)], config.min_support, config.max_length)
    for subgroup in set.intersection(
        *(frequent(own, config.min_support, config.max_length) for own in refused.values())
    ):
        costs = dict(filter(None, (price(subgroup, action, config) for action in actions)))
        name, by_group = json.dumps(dict(subgroup)), {}
        for group, own in refused.items() if costs else ():
            members = [row for row in own if all(row[key] == value for key, value in subgroup)]
            helped = {a: {i for i, row in enumerate(members) if decide(row | json.loads(a))} for a in costs}
            counts |= {(name, a, costs[a], group, len(members), len(helped[a])) for a in costs}
            by_group[group] = values(helped, costs, len(members), config)
        for key in next(iter(by_group.values()), ()):
            options = [{group: own[key] for group, own in by_group.items()}]
            if key[0] == "tradeoff":
                options = [dict(zip(by_group, at, strict=True)) for at in zip(*options[0].values(), strict=True)]
            gaps = [0 if len(set(o.values())) == 1 else max(o.values()) - min(o.values()) for o in options]
            worst = max if key[0].startswith(("cost", "mean", "conditional")) else min
            widest = [option for option, gap in zip(options, gaps, strict=True) if gap == max(gaps)]
            scores[name, *key] = max(gaps), {g for o in widest for g in o if o[g] == worst(o.values())}
    return counts, scores


rules = st.fixed_dictionaries(
    {
        "weight": st.sampled_from([0.5, 1, 3]),
        "cost": st.sampled_from(["flat", "steps", "distance"]),
        "direction": st.sampled_from([None, None, "up", "down"]),
        "max_step": st.sampled_from([None, None, 1]),
        "bins": st.just(False),
    }
)
configs = st.builds(
    RecourseConfig,
    min_support=st.sampled_from([0.05, 0.1, 0.2]),
    max_length=st.sampled_from([3, 2, 1]),
    min_group=st.sampled_from([1, 10]),
    fixed=st.sampled_from([[], ["b"]]),
    features=st.fixed_dictionaries(dict.fromkeys(FEATURES, rules)),
    effectiveness=st.just([0.3, 0.5, 1.0]),
    budgets=st.just([0.25, 1, 3.5]),
    ceiling=st.just(CEILING),
    subset_actions=st.booleans(),
    miner=st.sampled_from(["eclat", "mlxtend"]),
)


@given(seed=st.integers(0, 10**6), n_groups=st.integers(2, 4), n_rows=st.integers(60, 300), config=configs)
def test_every_definition_agrees_with_brute_force(seed, n_groups, n_rows, config):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.integers(3, size=(n_rows, 3)), columns=FEATURES)
    frame["group"] = rng.integers(n_groups, size=n_rows).astype(str)
    verdicts = rng.random((3, 3, 3, n_groups)) < 0.4

    def decide(rows):
        return verdicts[rows["a"], rows["b"], rows["c"], np.asarray(rows["group"]).astype(int)]

    roles = Roles(protected=["group"], favourable=1)
    # The attribute is never an item, so the model sees it without the brute force mining it.
    result = audit_recourse(frame, config, roles=roles, model=Rule(decide, list(frame)))
    counts, scores = brute_force(frame.to_dict("records"), decide, config)

    columns = ["subgroup", "action", "cost", "group", "n", "n_flipped"]
    assert sorted(result["recourse_actions"][columns].itertuples(index=False, name=None)) == sorted(counts)
    rows = result.tables["recourse_scores"].to_pylist()
    assert len(rows) == len(scores)
    ladders = {}
    for (_, *key), (score, _) in scores.items():
        ladders.setdefault(tuple(key), set()).add(score)
    for row in rows:
        key = row["definition"], row["viewpoint"], row["parameter"]
        score, worst = scores[row["subgroup"], *key]
        assert row["score"] == pytest.approx(float(score), abs=1e-9)
        assert row["bias_against"] in (worst if score else {None})
        assert row["rank"] == (sum(other >= score for other in ladders[key]) if score else None)


def test_mlxtend_mines_alone_and_is_held_to_the_same_limit(monkeypatch):
    frame, roles = loans(), Roles(protected=["sex"], favourable=1)
    card = Rule(lambda rows: rows["income"] - rows["debt"] >= 30, ["income", "debt", "branch", "waived"])
    by_eclat = audit_recourse(frame, RecourseConfig(min_support=0.02), roles=roles, model=card)
    monkeypatch.setattr(frequent_itemsets, "_eclat", None)
    config = RecourseConfig(min_support=0.02, miner="mlxtend")
    assert audit_recourse(frame, config, roles=roles, model=card).tables == by_eclat.tables
    monkeypatch.setattr(frequent_itemsets, "MAX_ITEMSETS", 30)
    eight_items_of_everyone = np.full((8, 1), 2**64 - 1, np.uint64)
    layout = BitLayout.of([np.arange(64)])
    assert frequent_itemsets.mine(eight_items_of_everyone, layout, 0.5, 8, "mlxtend") is None
