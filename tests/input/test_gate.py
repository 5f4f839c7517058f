"""The user's own Great Expectations rules, and the built-in ones against that library."""

import html
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import FAIRNESS, loans

import auditloop
from auditloop.data.config import DataConfig
from auditloop.data.engine.partitions import Rows
from auditloop.data.quality import rule_evaluation
from auditloop.data.quality.rules import role_rules

pytestmark = pytest.mark.quick

FRAME = loans()
BETWEEN = 'type = "expect_column_values_to_be_between", column = "debt", max_value = 19'


def with_rule(project, rule, keys=""):
    return project.write(f"{FAIRNESS}{keys}\nexpectations = [{{ {rule} }}]", loans_csv=FRAME)


def test_a_rule_about_the_tables_columns_sees_the_users(project):
    rule = f'type = "expect_table_columns_to_match_ordered_list", column_list = {list(FRAME)}'
    result = auditloop.audit(None, with_rule(project, rule, 'id = "id"').config)
    assert result.table("validation")["success"].all()
    assert (
        "table column count"
        in with_rule(project, 'type = "expect_table_column_count_to_equal", value = 10', 'id = "id"').refusal()
    )


@pytest.mark.parametrize(("severity", "n_warnings"), [("warning", 1), ("info", 0)])
def test_a_rule_of_lower_severity_is_reported_and_the_run_goes_on(project, severity, n_warnings):
    run = with_rule(project, f'{BETWEEN}, severity = "{severity}"').run()
    assert (run.exit_code, len(run.table("fairness_groups"))) == (0, 2)
    assert run.table("validation").query("not success")["n_broken"].tolist() == [(FRAME["debt"] > 19).sum()]
    findings = run.table("findings").query("check == 'expectation'")
    assert findings[["kind", "status"]].to_numpy().tolist() == [["data.broken_rule", "warn"]] * n_warnings
    figures = {"n_broken": (FRAME["debt"] > 19).sum(), "n_checked": len(FRAME), "observed": None}
    assert list(map(json.loads, findings["params"])) == [figures] * n_warnings
    for message in findings["message"]:  # the page draws it again, from its kind
        assert message in html.unescape(Path(run.report).read_text())


@pytest.mark.parametrize(
    "condition",
    [
        """row_condition = 'branch == "A"', condition_parser = "pandas" """,
        """row_condition = 'col("branch") == "A"', condition_parser = "great_expectations" """,
        'row_condition = { type = "comparison", column = { name = "branch" }, operator = "==", parameter = "A" }',
    ],
)
def test_a_condition_may_name_another_column(project, condition):
    own = FRAME[FRAME["branch"] == "A"]
    assert (
        f"{(own['debt'] > 19).sum()} of {len(own)} rows break it"
        in with_rule(project, f"{BETWEEN}, {condition}").refusal()
    )


CELLS = {
    "clean": pd.Series([0, 1]),
    "floats": pd.Series([0.0, 0.5, 0.5, 1.0, -1.0, 7.0, np.inf, -np.inf, np.nan, np.nan]),
    "nullable": pd.Series([0, 1, 1, 2, -3, None], dtype="Int64"),
    "booleans": pd.Series([True, False, None], dtype="boolean"),
    "text": pd.Series(["1", " 2.5 ", "-3", "yes", "yes", "1e3", None], dtype="string"),
    "categories": pd.Series(["1", "no", "no", "maybe", None], dtype="category"),
    "empty": pd.Series([np.nan, np.nan]),
}


@pytest.mark.parametrize("cells", CELLS.values(), ids=CELLS)
def test_the_built_in_rules_count_what_great_expectations_counts(cells):
    frame = pd.DataFrame(dict.fromkeys(["sex", "repaid", "id", "weight", "chance"], cells))
    config = DataConfig(protected=["sex"], label="repaid", favourable=1, id="id", weight="weight")
    with rule_evaluation._batch_definition() as definition:
        for rule in role_rules(Rows.of(frame), config, ["chance"], [], None):
            seen = rule_evaluation._id_keys(frame, config, None) if rule.is_id_rule else frame
            expectation = rule_evaluation._expectation(rule.expectation, rule.arguments)
            validation = definition.get_batch({"dataframe": seen}).validate(expectation, result_format="BASIC")
            theirs = rule_evaluation._as_result(validation)
            (ours,) = rule_evaluation.evaluate_rules([rule], Rows.of(frame), config)
            for figure in ("success", "observed", "n_rows", "n_unexpected"):
                assert getattr(ours, figure) == getattr(theirs, figure), (rule, figure)
