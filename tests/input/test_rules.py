"""Rules mean what their writer meant, whatever type the column was given and however the rows are partitioned."""

import tomllib

import numpy as np
import pandas as pd
import pytest

from auditloop.core.errors import GateError
from auditloop.core.text import TEXT
from auditloop.data.config import DataConfig
from auditloop.data.engine.partitions import Rows
from auditloop.data.engine.places import Place
from auditloop.data.quality import gate

pytestmark = pytest.mark.quick

N = 120
TIMES = pd.Timestamp("2024-03-01 15:00") + pd.to_timedelta(np.arange(N) // 4, "D")  # four a day, up to 30 March
FRAME = pd.DataFrame(
    {
        "day": TIMES.as_unit("us"),
        "closed": pd.array((TIMES + pd.Timedelta(days=5)).strftime("%d/%m/%Y"), TEXT),
        "sex": pd.array(["F", "M", None] * 40, TEXT),
        "agent": pd.array(["101", "102", "99"] * 40, TEXT),
        "tier": pd.Categorical([1, 2, 3] * 40),
        "zip": [36061.0, 10001.0, np.nan] * 40,
        "flag": [True, False] * 60,
        "rank": np.arange(N),
        "amount": np.r_[np.arange(100) % 5 + 0.5, np.full(20, 7654.25)],
    }
)
# Each rule, whether it holds, and how many rows break it.
RULES = [
    ("values_to_be_between", 'column = "day", min_value = 2024-03-01, max_value = 2024-03-30', True, 0),
    ("values_to_be_between", 'column = "day", max_value = "2024-03-29"', False, 4),
    ("values_to_be_between", 'column = "day", min_value = 2024-03-01, strict_min = true', False, 4),
    ("values_to_be_between", 'column = "day", min_value = 2024-03-01T16:30:00+01:00', False, 4),
    ("values_to_be_between", 'column = "closed", max_value = 2024-04-02', False, 8),
    ("max_to_be_between", 'column = "day", max_value = 2024-03-30', True, None),
    ("values_to_not_be_in_set", 'column = "closed", value_set = [2024-04-01]', False, 4),
    ("pair_values_a_to_be_greater_than_b", 'column_A = "closed", column_B = "day"', True, 0),
    ("values_to_match_strftime_format", 'column = "day", strftime_format = "%Y-%m-%d %H:%M"', True, 0),
    ("distinct_values_to_be_in_set", 'column = "sex", value_set = ["F", "M"]', True, None),
    ("distinct_values_to_be_in_set", 'column = "sex", value_set = ["F"]', False, None),
    ("distinct_values_to_contain_set", 'column = "sex", value_set = ["F", "X"]', False, None),
    ("distinct_values_to_equal_set", 'column = "agent", value_set = [99, 101, 102]', True, None),
    ("values_to_be_in_set", 'column = "agent", value_set = [101, 102]', False, 40),
    ("values_to_be_in_set", 'column = "tier", value_set = ["1", "2", "3"]', True, 0),
    ("values_to_be_in_set", 'column = "flag", value_set = ["true", "false"]', True, 0),
    ("values_to_be_between", 'column = "agent", min_value = 100', False, 40),
    ("values_to_be_between", 'column = "tier", max_value = 2', False, 40),
    ("value_lengths_to_equal", 'column = "zip", value = 5', True, 0),
    ("values_to_match_regex", "column = 'zip', regex = '^3\\d{4}$'", False, 40),
    ("values_to_be_in_type_list", 'column = "sex", type_list = ["str"]', True, 0),
    ("values_to_be_of_type", 'column = "sex", type_ = "object"', True, 0),
    ("values_to_be_of_type", 'column = "sex", type_ = "int"', False, 80),
    ("values_to_be_of_type", 'column = "zip", type_ = "int64"', True, 0),
    ("values_to_be_of_type", 'column = "rank", type_ = "float"', True, 0),
    ("values_to_be_of_type", 'column = "amount", type_ = "int"', False, 120),
    ("type_to_be", 'column = "day", type_ = "datetime64[ns]"', True, 0),
    (
        "quantile_values_to_be_between",
        'column = "rank", quantile_ranges = { quantiles = [0.5], value_ranges = [[55, 65]] }',
        True,
        None,
    ),
    ("value_z_scores_to_be_less_than", 'column = "amount", threshold = 2, double_sided = true', False, 20),
    ("values_to_not_be_outliers", 'column = "amount"', False, 20),
    ("max_to_be_between", 'column = "amount", max_value = 10', False, None),
]


def in_partitions(frame, size):
    parts = [frame[start : start + size] for start in range(0, len(frame), size)]
    return Rows(Place(), parts, frame.head(0), len(frame))


@pytest.mark.parametrize("size", [N, 100])
def test_each_rule_has_the_verdict_that_counting_by_hand_gives(size):
    tables = [f'{{ type = "expect_column_{kind}", {keys} }}' for kind, keys, _, _ in RULES]
    config = DataConfig(**tomllib.loads(f"expectations = [{', '.join(tables)}]"))
    with pytest.raises(GateError) as stopped:
        gate.validate(in_partitions(FRAME, size), config)
    rows = [row for row in stopped.value.rows if row["source"] == "config"]
    assert [(*rule[:2], row["success"], row["n_broken"]) for rule, row in zip(RULES, rows, strict=True)] == RULES
    stored = f"{rows} {stopped.value.without_cells}"
    assert "could not be evaluated" not in stored
    assert "654" not in stored  # the greatest amount


@pytest.mark.parametrize(
    ("paid", "n_broken"),
    [
        ([80, -80], 0),
        ([80, -80, 80], 0),
        ([80, -80, 95], 0),
        ([80, -30], 0),
        ([80, 80], 2),
        ([80, 80, -30], 2),
        ([80, -30, -30], 2),
    ],
)
def test_only_a_reversal_may_share_an_id(paid, n_broken):
    frame = pd.DataFrame({"claim": pd.array(["a"] * len(paid) + ["b", "c"], TEXT), "paid": [*paid, 80, -80]})
    try:
        rows = gate.validate(in_partitions(frame, 2), DataConfig(id="claim"), payments="paid")
    except GateError as error:
        rows = error.rows
    assert rows[-1]["n_broken"] == n_broken
