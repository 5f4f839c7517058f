"""Outcomes, groups and scores are taken as the user means them, or the user is told."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import FAIRNESS, Rule, cli, loans

import auditloop
from auditloop import InputError, Roles
from auditloop.audits.fairness import audit_fairness
from auditloop.audits.recourse import audit_recourse

pytestmark = pytest.mark.quick

CONFIG = '[fairness]\n[data]\npath = "rows.csv"\nprotected = ["sex"]\ndecision = "action"\n'


def rows(**groups):
    """Each group as counts by outcome."""
    cells = [(group, value) for group, counts in groups.items() for value, n in counts.items() for _ in range(n)]
    return pd.DataFrame(cells, columns=["sex", "action"])


def fairness(frame, fairness=None, **data):
    data = {"protected": ["sex"], "decision": "action", "favourable": 1} | data
    given = {key: value for key, value in data.items() if value is not None}
    return auditloop.audit(frame, {"data": given, "fairness": fairness or {}})


def by_group(result, column):
    return result.table("fairness_groups").set_index("group")[column].dropna().to_dict()


def doubts(result):
    findings = result.findings.query("audit == 'data'")
    return {row.check: row for row in findings.itertuples()}


REGISTER = rows(F={1: 60, 2: 20, 3: 20, 4: 40}, M={1: 75, 2: 5, 3: 20, 4: 5})


@pytest.mark.parametrize("shape", [lambda values: values, lambda values: {"decision": values}])
def test_what_is_neither_favourable_nor_unfavourable_is_undecided(shape):
    result = fairness(REGISTER, favourable=shape([1, 2]), unfavourable=shape([3]))
    assert by_group(result, "impact_ratio") == {"F": 1, "M": 1}
    assert by_group(result, "n_undecided") == {"F": 40, "M": 5}
    assert not doubts(result)


def test_codes_that_nothing_explains_are_refused(project):
    message = project.write(CONFIG + "favourable = 1", rows_csv=REGISTER).refusal("run", "--no-prefect")
    assert all(part in message for part in ("'2'", "'3'", "'4'", "data.unfavourable"))
    assert not project.store.exists()
    with pytest.raises(InputError, match=r"data\.unfavourable"):
        audit_fairness(REGISTER, roles=Roles(protected=["sex"], decision="action", favourable=1))


@pytest.mark.parametrize(
    "word",
    ["Withdrawn", "application withdrawn by applicant", "PENDING", "File closed for incompleteness", "in_review"],
)
def test_a_word_for_no_decision_is_no_refusal(word):
    frame = rows(F={"Approved": 60, "Denied": 30, "Declined - income": 10, word: 70}, M={"Approved": 60, "Denied": 40})
    result = fairness(frame, favourable="approved")
    assert (by_group(result, "impact_ratio"), by_group(result, "n_undecided")["F"]) == ({"F": 1, "M": 1}, 70)


@pytest.mark.parametrize("word", ["Referred", "Approved but not accepted", "Offer declined"])
def test_a_word_that_may_or_may_not_be_a_refusal_is_refused(word):
    with pytest.raises(InputError, match=word):
        fairness(rows(F={"Hired": 60, "Rejected": 40, word: 70}, M={"Hired": 60, "Rejected": 40}), favourable="Hired")


def test_a_pending_label_is_unknown():
    frame = rows(F={1: 60, 0: 60}, M={1: 60, 0: 60}).assign(state=["paid", "late", "Pending"] * 80)
    errors = fairness(frame, label="state", favourable={"decision": 1, "label": "paid"}).table("fairness_errors")
    assert errors[["n_deserving", "n_undeserving"]].to_numpy().tolist() == [[40, 40]] * 2


@pytest.mark.parametrize(("yes", "no"), [("TRUE", "FALSE"), ("yes", "no"), ("approved", "denied"), ("1", "0")])
@pytest.mark.parametrize("gap", ["NA", "NULL", "#N/A", "nan"])
def test_a_word_for_an_empty_cell_is_no_refusal(project, yes, no, gap):
    frame = rows(F={yes: 50, no: 50, gap: 100}, M={yes: 50, no: 50})
    project.write(CONFIG + f'favourable = "{yes}"\nlabel = "copy"', rows_csv=frame.assign(copy=frame["action"]))
    run = auditloop.audit(None, project.config)
    assert (run.exit_code, by_group(run, "rate"), by_group(run, "n_undecided")["F"]) == (0, {"F": 0.5, "M": 0.5}, 100)


@pytest.mark.parametrize(("other", "stated"), [(0, 3), ("NA", None), (None, None), ("Cancelled", None)])
def test_refusals_that_would_all_be_taken_as_undecided_are_refused(other, stated):
    with pytest.raises(InputError, match=r"data\.unfavourable"):
        fairness(rows(F={"1": 50, other: 50}, M={"1": 90}), unfavourable=stated)


def test_a_period_with_no_refusal_is_audited():
    result = fairness(rows(F={"Y": 90, "Withdrawn": 50}, M={"Y": 90}), favourable="Y", unfavourable="N")
    assert by_group(result, "rate") == {"F": 1, "M": 1}


def test_a_label_may_have_more_values_once_they_are_stated():
    frame = rows(F={1: 60, 0: 60}, M={1: 60, 0: 60}).assign(state=["paid", "late", "open"] * 80)
    favourable = {"decision": 1, "label": "paid"}
    with pytest.raises(InputError, match=r"data\.unfavourable"):
        fairness(frame, label="state", favourable=favourable)
    errors = fairness(frame, label="state", favourable=favourable, unfavourable={"label": "late"}).table(
        "fairness_errors"
    )
    assert errors[["n_deserving", "n_undeserving"]].to_numpy().tolist() == [[40, 40]] * 2


def test_no_value_is_both():
    with pytest.raises(InputError, match="2 is both"):
        fairness(REGISTER, favourable=[1, 2], unfavourable=[2, 3])


@pytest.mark.parametrize(
    "word",
    ["Unknown", "not provided", "Sex Not Available", "Prefer not to say", "Declined to state", "N/A", "?", "8888"],
)
def test_a_word_for_not_known_is_shown_and_is_never_the_reference(word):
    frame = rows(F={1: 190, 0: 310}, M={1: 200, 0: 300}, **{word: {1: 60, 0: 40}}).assign(site=["a", "b"] * 550)
    result = fairness(frame, protected=["sex", "site"])
    groups = result.table("fairness_groups").set_index("group")
    assert (groups["impact_ratio"]["F"], groups["rate"][word]) == (pytest.approx(0.95), 0.6)
    assert not any(word in name for name in groups["reference_group"].dropna())


@pytest.mark.parametrize("name", ["None", "Other", "Non-binary", "No religion", "Not Hispanic or Latino", "Joint"])
def test_a_real_group_may_be_the_reference(name):
    result = fairness(rows(F={1: 190, 0: 310}, M={1: 200, 0: 300}, **{name: {1: 60, 0: 40}}))
    assert by_group(result, "reference_group")["F"] == name


def test_na_could_be_a_group_so_it_is_judged_though_never_the_reference():
    lowest, highest = (fairness(rows(F={1: 190, 0: 310}, M={1: 200, 0: 300}, NA={1: n, 0: 100 - n})) for n in (5, 90))
    assert lowest.findings[["group", "status"]].iloc[0].tolist() == ["NA", "warn"]
    assert by_group(highest, "reference_group")["F"] == "M"


@pytest.mark.parametrize("code", [8888, 999, -1])
def test_a_special_code_falls_in_no_band(code):
    ages = np.resize(np.arange(20, 80), 600)
    frame = pd.DataFrame({"age": [*ages, *[code] * 100], "action": [*([0, 1] * 300), *[1] * 100]})
    result = fairness(frame, protected=["age"], bins={"age": [40]})
    assert by_group(result, "rate") == {"under 40": 0.5, "40 and over": 0.5, str(code): 1}
    assert by_group(result, "impact_ratio") == {"under 40": 1, "40 and over": 1}


def test_no_other_audit_compares_the_unknown():
    frame = loans()
    frame.loc[:199, "sex"] = "Unknown"
    card = Rule(lambda rows: rows["income"] >= 50, ["income"])
    groups = audit_recourse(frame, roles=Roles(protected=["sex"], favourable=1), model=card)["recourse_groups"]
    assert groups.query("compared")["group"].tolist() == ["female", "male"]
    assert groups["n"].sum() == 600


@pytest.mark.parametrize(("reference", "expected"), [({"sex": "M", "site": "a"}, "M & a"), ({"sex": "M"}, "M & b")])
def test_a_fixed_reference_carries_into_intersections(reference, expected):
    sites = {"a": rows(F={1: 90, 0: 10}, M={1: 50, 0: 50}), "b": rows(F={1: 80, 0: 20}, M={1: 60, 0: 40})}
    frame = pd.concat(at_site.assign(site=site) for site, at_site in sites.items())
    result = fairness(frame, {"reference": reference}, protected=["sex", "site"])
    assert by_group(result, "reference_group")["F & a"] == expected


@pytest.mark.parametrize("others", [{"A": {1: 18000, 0: 2000}, "B": {1: 18000, 0: 2000}}, {"A": {1: 36000, 0: 4000}}])
def test_a_small_share_with_enough_people_gets_a_finding(others):
    result = fairness(rows(**others, C={1: 280, 0: 420}, D={1: 1, 0: 2}))
    assert "C" not in by_group(result, "impact_ratio")
    assert result.findings[["group", "status", "value"]].iloc[0].tolist() == ["C", "warn", pytest.approx(4 / 9)]
    assert result.findings.query("check == 'small_groups'")["value"].tolist() == [1]


def test_small_groups_with_no_gap_are_rarely_accused():
    alarms = 0
    for seed in range(100):
        rng = np.random.default_rng(seed)
        sex = np.repeat(range(12), [3000, 3000, *[60] * 10])
        frame = pd.DataFrame({"sex": sex, "action": rng.random(len(sex)) < np.where(sex < 2, 0.5, 0.4)})
        findings = audit_fairness(frame, roles=Roles(protected=["sex"], decision="action", favourable=1))["findings"]
        assert findings["low"].notna().any()
        alarms += (findings["status"] == "warn").any()
    assert alarms <= 5


def scored(frame, end="high", weight=None, **more):
    score = {"column": "action", "favourable": end, **more}
    return fairness(frame, decision=None, favourable=None, score=score, weight=weight)


@pytest.mark.parametrize(("end", "rates"), [("high", {"F": 0.5, "M": 0.9}), ("low", {"F": 0.75, "M": 0.4})])
def test_the_cutoff_itself_is_favourable(end, rates):
    result = scored(rows(F={600: 50, 620: 25, 700: 25}, M={600: 10, 620: 30, 700: 60}), end, cutoff=620)
    assert (by_group(result, "rate"), doubts(result)) == (rates, {})


def test_the_median_is_that_of_the_weighted_population():
    frame = pd.DataFrame({"sex": ["F", "M"] * 100, "action": range(200), "w": [9] * 100 + [1] * 100})
    copies = frame.loc[frame.index.repeat(frame["w"])]
    assert by_group(scored(frame, weight="w"), "rate") == pytest.approx(by_group(scored(copies), "rate"))
    assert by_group(scored(frame, weight="w"), "rate")["F"] == pytest.approx(0.5, abs=0.01)


@pytest.mark.parametrize(("end", "best", "worse"), [("high", 5, 3), ("low", 1, 3)])
def test_a_median_at_the_best_score_still_shows_the_gap(end, best, worse):
    result = scored(rows(F={best: 80, worse: 120}, M={best: 180, worse: 20}), end)
    assert by_group(result, "impact_ratio")["F"] == pytest.approx(4 / 9)
    ties = doubts(result)["median_ties"]
    assert (ties.status, ties.affected) == ("ok", 80 + 180)


def test_check_and_the_appendix_show_how_the_table_was_understood(project):
    frame = loans().assign(approved=[1, 2, 3, 4] * 150)
    frame.loc[:6, "sex"] = "Unknown"
    config = FAIRNESS.replace("favourable = 1", 'favourable = [1, 2]\nunfavourable = [3]\nid = "id"')
    project.write(config + "[report]\nmin_cell = 0", loans_csv=frame)
    with Path(project.run().report).open() as file:
        page = file.read()
    for text in (cli("check", project.config).stdout, page):
        assert "favourable: 1 (150), 2 (150)" in text
        assert "undecided: 4 (150)" in text
        assert "not known: Unknown (7)" in text
        assert "periods: 2023-01 (200), 2023-02 (200), 2023-03 (200)" in text
        assert "000017" not in text
    assert len(json.loads(cli("check", project.config, "--json").stdout)["reading"]) == 11
    with Path(project.write(config).run().report).open() as file:
        assert "not known: (rare, and not quoted)" in file.read()


def test_no_finding_gives_away_the_size_of_a_hidden_group(project):
    frame = loans(per_month=600)
    frame.loc[:12, "sex"] = "other"
    run = project.write(FAIRNESS + "[report]\nmin_cell = 20", loans_csv=frame).run()
    (finding,) = run.table("findings").query("check == 'small_groups'").itertuples()
    assert "13" not in finding.message + finding.params
    assert "13 rows" not in Path(run.report).read_text()
