"""Why nothing was compared, and sentences of the recourse report that a compliance reader once misread."""

import html
import json
import re

import numpy as np
import pandas as pd
import pytest
from scipy.stats import fisher_exact
from support import Rule, finding

import auditloop
from auditloop import Roles
from auditloop.audits.recourse import RecourseConfig, audit_recourse
from auditloop.audits.recourse.report import headlines
from auditloop.audits.recourse.report.stories import gap_interval
from auditloop.audits.recourse.tables import TABLES
from auditloop.models.decider import Decider
from auditloop.reports.kit import Source
from auditloop.stats.melded import melded_interval

ROLES = Roles(protected=["sex"], favourable=1)


def applicants():
    """Refused women are further under the line of 60, and most have a second bar that they cannot change."""
    income = [*np.resize(range(39, 44), 300), *np.resize(range(51, 56), 300), *np.resize(range(60, 90), 400)]
    frame = pd.DataFrame({"sex": ["f"] * 300 + ["m"] * 300 + ["f", "m"] * 200, "income": income})
    frame["barred"] = (frame.index < 180).astype(int)
    frame["email_is_free"] = (frame.index < 600).astype(int)
    frame["town"] = np.resize(["east", "east", "west", "west"], len(frame))
    return frame


def accepts(rows):
    return (rows["income"] >= 60) & (rows["barred"] == 0) & (rows["email_is_free"] == 0)


def audited(limits=None, irrelevant=(), **settings):
    features = {"income": {"weight": 1, "bins": [60]}}
    config = {
        "data": {"protected": ["sex"], "favourable": 1},
        "recourse": {"fixed": ["barred"], "features": features, **settings},
        "report": {"names": {"sex = f": "women", "sex = m": "men"}},
        "limits": limits or {},
    }
    return auditloop.audit(applicants(), config, Rule(accepts, ["income", "barred", "email_is_free", *irrelevant]))


def text_of(result):
    page = re.sub(r"(?s)<(style|svg).*?</\1>|<[^>]*>", " ", result.to_html())
    return " ".join(html.unescape(page).split())


@pytest.fixture(scope="module")
def result():
    return audited()


@pytest.fixture(scope="module")
def page(result):
    return text_of(result)


@pytest.mark.parametrize(
    ("decide", "features", "n_rows", "kind"),
    [
        (lambda rows: rows["income"] > 0, ["income"], 1000, "nobody_refused"),
        (lambda rows: rows["income"] < 0, ["income"], 1000, "nobody_accepted"),
        (lambda rows: rows["income"] >= 60, ["income"], 30, "too_few_refused"),
        (lambda rows: rows["sex"] == "x", ["sex"], 1000, "no_other_features"),
        (lambda rows: rows["barred"] == 0, ["barred"], 1000, "no_valid_action"),
        (
            lambda rows: (rows["barred"] == 0) & (rows["income"] >= 60),
            ["barred", "income"],
            1000,
            "no_effective_action",
        ),
    ],
)
def test_an_audit_with_nothing_to_compare_says_why(decide, features, n_rows, kind):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"sex": np.resize(["f", "m", "x"], n_rows), "barred": rng.integers(2, size=n_rows)})
    frame["income"] = np.where(frame["barred"], 40, 70)
    config = RecourseConfig(fixed=["barred"])
    model = Decider(Rule(decide, features), frame, ROLES)  # as it comes from another audit, with no validation
    gap = finding(audit_recourse(frame, config, roles=ROLES, model=model), "gap")
    assert (gap.kind, gap.status) == (f"recourse.{kind}", "undetermined")


def test_a_gap_holds_both_groups_head_counts(result):
    gap = result.findings.query("check == 'gap'").iloc[0]
    params = json.loads(gap["params"])
    assert (gap["kind"], gap["group"], params["reference_group"]) == ("recourse.subgroup_gap", "f", "m")
    assert (params["n_accepted"], params["n"]) == (120, 300)
    assert (params["reference_n_accepted"], params["reference_n"]) == (300, 300)
    assert "would accept 120 of 300 (40%) in “f”, against 300 of 300 (100%) in “m”" in gap["message"]


def test_a_flag_whose_name_is_a_clause_is_set_off(page):
    assert "email is free: 1" in page
    assert "changing “email is free” from 1 to 0" in page
    assert "is free is" not in page


def test_a_ratio_names_the_group_that_it_is_to(page):
    assert "mean cost of recourse is 2.50 times that of men, and is equivalent to changing income by 20" in page
    assert "recourse rate is 40.0%, which is 0.40 times that of men" in page
    for private_word in ("lightest", "best group", "is like"):
        assert private_word not in page


def test_the_terms_are_defined(page):
    for term in ("Recourse", "Cost of recourse", "Recourse rate", "Subgroup"):
        assert f"{term} : " in page


def test_subgroups_are_said_to_overlap_only_if_they_do(page):
    assert "1 shows a significant gap." in page
    assert "the same people described another way" not in page
    assert "the same people described another way" in text_of(audited(irrelevant=["town"]))


def test_a_gaps_interval_has_its_own_level_and_its_limit_is_in_points():
    result = audited({"recourse.gap": {"max": 0.1}}, false_discovery_rate=0.1)
    assert "above the limit of 10 points" in result.findings.query("check == 'gap'")["message"].iloc[0]
    page = text_of(result)
    assert "90% confidence interval: a gap of" in page
    assert "The gap's 90% confidence interval" in page


def test_an_undetermined_ratio_is_not_told_as_fact():
    page = text_of(audited({"recourse.burden": {"max": 2.47}}))
    assert "is equivalent to changing income by 20 (the data cannot tell whether that is past the limit)" in page


def test_a_gap_whose_story_is_not_shown_is_told_in_points():
    gap = {"check": "gap", "attribute": "sex", "key": "recourse.gap|sex|f|{}", "value": 0.6}
    empty = {table.name: table.build() for table in TABLES}
    source = Source({"recourse": {"top": 10}}, empty.__getitem__, empty)
    assert "60 points lower" in headlines._gap(source, gap)


def gap_between(women, men):
    """Of how many refused people need an income of 1, of 2, and of more than any action gives."""
    rows = []
    for sex, sizes in {"f": women, "m": men}.items():
        rows += [(sex, 0, needed) for needed in np.repeat([1, 2, 3], sizes)]
        rows += [(sex, 1, 1), (sex, 2, 2)] * 100
    frame = pd.DataFrame(rows, columns=["sex", "income", "needed"])
    frame["town"] = np.resize(list("abcdefghijk"), len(frame))  # which only widens the search
    features = {"income": {"bins": False, "cost": "distance"}, "needed": {"bins": [100]}}
    config = RecourseConfig(fixed=["needed"], features=features, max_length=1)
    model = Rule(lambda rows: rows["income"] >= rows["needed"], ["income", "needed", "town"])
    result = audit_recourse(frame, config, roles=ROLES, model=model, reasons=False)
    return finding(result, "gap"), result["recourse_stories"].iloc[0]


def test_a_warning_gives_the_gap_that_is_significant_and_not_a_wider_one_in_doubt():
    gap, _ = gap_between(women=(156, 336, 40), men=(62, 87, 0))
    assert gap.status == "warn"
    assert gap.value == pytest.approx(40 / 532)  # and not 62 / 149 - 156 / 532
    assert 0 < gap.low < gap.value < gap.high


def test_a_significant_gap_whose_interval_includes_zero_is_no_warning():
    gap, story = gap_between(women=(156, 344, 32), men=(62, 87, 0))
    assert story["q_value"] <= 0.05
    assert gap.low <= 0
    assert gap.status == "undetermined"


def test_an_end_that_is_just_past_the_limit_is_not_rounded_onto_it():
    assert gap_interval(0.003, 0.13, limit=0) == "0.3 to 13 points"
    assert gap_interval(0.1004, 0.3, limit=0.1) == "10.04 to 30 points"
    assert gap_interval(-0.04, 0.29, limit=0) == "-4 to 29 points"


@pytest.mark.parametrize("table", [(149, 149, 492, 532), (12, 40, 0, 25), (9000, 10000, 12, 20), (62, 149, 156, 532)])
def test_the_melded_interval_reaches_zero_at_fishers_p_value(table):
    count, n, other, other_n = table
    p = fisher_exact([[count, n - count], [other, other_n - other]], alternative="greater").pvalue
    low, high = melded_interval(*np.array(table)[:, None], alpha=2 * p)
    assert low == pytest.approx(0, abs=1e-4)
    assert high > count / n - other / other_n


def test_a_protected_reason_is_counted_on_the_first_screen():
    def decide(rows):
        return rows["income"] >= np.where(rows["sex"] == "m", 60, 70)

    config = {"data": {"protected": ["sex"], "favourable": 1}, "recourse": {}}
    frame = pd.DataFrame({"sex": ["f"] * 300 + ["m"] * 300, "income": np.resize([50, 65, 80], 600)})
    result = auditloop.audit(frame, config, Rule(decide, ["income", "sex"]))
    reasons = audit_recourse(frame, roles=ROLES, model=Rule(decide, ["income", "sex"]))["recourse_reasons"].query(
        "kind == 'protected'"
    )
    assert set(frame["sex"].iloc[reasons["row"]]) == {"f"}
    assert len(reasons) >= 100  # the women at 65, whom nothing else refuses
    first_screen = result.to_html().partition("<section id=")[0]
    says = "The model uses sex, a protected attribute, directly: it is among the principal reasons for"
    assert f"{says} {len(reasons)} of its refusals" in first_screen

    frame.loc[:3, "sex"] = "x"  # whose refusals would follow from the count
    assert f"{says} some of its refusals" in auditloop.audit(frame, config, Rule(decide, ["income", "sex"])).to_html()


def test_a_model_without_protected_reasons_has_no_notice(page):
    assert "a protected attribute, directly" not in page
