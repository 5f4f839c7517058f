"""Polars and Arrow tables give the tables of the same rows in pandas."""

import subprocess
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from support import Rule, loans

import auditloop
from auditloop import Roles
from auditloop.audits.alternatives import AlternativesConfig, audit_alternatives
from auditloop.audits.fairness import FairnessConfig, audit_fairness
from auditloop.audits.feedback import FeedbackConfig, audit_feedback
from auditloop.audits.gaming import GamingConfig, audit_gaming
from auditloop.audits.recourse import RecourseConfig, audit_recourse
from auditloop.audits.strategic import StrategicConfig, audit_strategic
from auditloop.data.given_tables import as_pandas

ZONE = "America/New_York"
ROLES = {"protected": ["sex", "region"], "decision": "approved", "label": "repaid", "favourable": 1, "id": "id"}
GAMING = {"agent": "branch", "outcome": "waived", "covariates": ["income", "debt"], "estimators": ["doubly_robust"]}
GAMING |= {"sensitivity": False, "by_period": False}
UNLOGGED = Roles(protected=["sex"], label="repaid", favourable=1)
CARD = Rule(lambda rows: rows["income"] >= 50, ["income"])


def plain_rows():
    """Times are late in the evening, when the day is another in UTC."""
    frame = loans()
    position = np.arange(len(frame))
    return frame.assign(
        applied=(frame["applied"] + pd.Timedelta(hours=-1)).dt.tz_localize(ZONE),
        day=frame["applied"],
        region=pd.Series(np.array(["west", "east", "north"])[position % 3]).mask(position % 31 == 5),
        debt=frame["debt"].mask(position % 17 == 0),
        approved=frame["approved"].astype("boolean").mask(position % 23 == 0),
        waived=frame["waived"].astype(bool),
    )


PLAIN = plain_rows()
CELLS = {name: [None if pd.isna(cell) else cell for cell in cells.tolist()] for name, cells in PLAIN.items()}
CELLS["income"] = [Decimal(f"{income:.2f}") for income in CELLS["income"]]
CELLS["debt"] = [None if debt is None else int(debt) for debt in CELLS["debt"]]
CELLS["day"] = [day.date() for day in CELLS["day"]]


def in_polars():
    types = {
        "sex": pl.Enum(["female", "male", "other"]),
        "region": pl.Categorical,
        "branch": pl.Categorical,
        "income": pl.Decimal(10, 2),
        "debt": pl.UInt8,
        "applied": pl.Datetime("us", ZONE),
    }
    frame = pl.DataFrame(CELLS, schema_overrides=types)
    return pl.concat([frame[:250], frame[250:]], rechunk=False)


def in_arrow():
    """Each half has dictionaries of its own."""
    types = {"id": pa.string_view(), "sex": pa.string_view(), "applied": pa.timestamp("ms", ZONE)}
    halves = []
    for rows in (slice(250), slice(250, None)):
        columns = {name: pa.array(cells[rows], types.get(name)) for name, cells in CELLS.items()}
        columns["income"] = columns["income"].cast(pa.decimal128(10, 2))
        columns["branch"] = columns["branch"].dictionary_encode()
        columns["region"] = columns["region"].dictionary_encode(null_encoding="encode")
        halves.append(pa.table(columns))
    return pa.concat_tables(halves)


def assert_same(result, expected):
    assert list(result.tables) == list(expected.tables)
    for name in expected.tables:
        read = "table" if isinstance(result, auditloop.Result) else "__getitem__"
        pd.testing.assert_frame_equal(getattr(result, read)(name), getattr(expected, read)(name), check_exact=True)


@pytest.mark.parametrize(("time", "period"), [("applied", "2023-02"), ("day", None)])
def test_audit_gives_the_tables_of_the_plain_rows(time, period):
    data = ROLES | {"time": time, "timezone": ZONE}
    config = {"data": data, "fairness": {"amounts": {"income": "high"}}, "gaming": GAMING}
    expected = auditloop.audit(PLAIN, config, period=period)
    tables = [in_polars(), in_arrow()] if period else [in_polars().lazy(), in_arrow().to_reader()]
    for table in tables:
        assert_same(auditloop.audit(table, config, period=period), expected)


def fairness(table):
    return audit_fairness(table, FairnessConfig(controls=["debt"], attributes=["sex"]), roles=Roles(**ROLES))


def alternatives(table):
    config = AlternativesConfig(attribute="sex", max_candidates=3)
    return audit_alternatives(table, config, roles=UNLOGGED, model=CARD, training=table)


def feedback(table):
    return audit_feedback(table, FeedbackConfig(mode="observed", taxonomy=False), roles=Roles(**ROLES, time="day"))


def recourse(table):
    return audit_recourse(table, RecourseConfig(), roles=UNLOGGED, model=CARD, baseline=table)


def gaming(table):
    return audit_gaming(table, GamingConfig(**GAMING), baseline=table)


def strategic(table):
    sides = {
        "advantaged": {"groups": ["male"], "cost": [{"scale": 3}], "threshold": 50},
        "disadvantaged": {"groups": ["female"], "cost": [{"scale": 4}], "threshold": 45},
    }
    roles = Roles(protected=["sex"], label="repaid", favourable=1, score={"column": "income", "favourable": "high"})
    return audit_strategic(table, StrategicConfig(**sides, threshold=50, ratios=[2]), roles=roles)


@pytest.mark.parametrize("audit", [fairness, alternatives, feedback, recourse, gaming, strategic])
def test_so_does_each_audit_alone(audit):
    assert_same(audit(in_polars().lazy()), audit(PLAIN))


def test_long_ids_keep_every_digit():
    ids = [2**60 + 1, None, 2**60 + 2]
    frame = as_pandas(pl.DataFrame({"integer": ids, "decimal": pl.Series(ids).cast(pl.Decimal(38, 0))}), "frame")
    for name in frame:
        assert [int(cell) for cell in frame[name].dropna()] == [2**60 + 1, 2**60 + 2]


def test_columns_that_no_audit_uses_do_no_harm():
    odd = {"tags": ["a"], "record": {"name": "b"}, "deep": [{"name": "c"}], "blob": b"\x00", "nothing": None}
    frame = in_polars().hstack(pl.DataFrame({name: [cell] * len(PLAIN) for name, cell in odd.items()}))
    result = auditloop.audit(frame, {"data": ROLES, "fairness": {}})
    assert result.table("fairness_groups")["n"].sum() > 0


def test_an_unnamed_pandas_index_is_no_column():
    frame = PLAIN[["sex", "debt"]].iloc[[5, 1, 2]]
    assert list(as_pandas(pa.Table.from_pandas(frame), "frame")) == ["sex", "debt"]


def test_an_order_that_somebody_chose_is_kept():
    levels = ["low", "mid", "high"]
    enum = pl.DataFrame({"grade": pl.Series(["high", "low"], dtype=pl.Enum(levels))})
    assert as_pandas(enum, "frame")["grade"].dtype == pd.CategoricalDtype(levels, ordered=True)
    from_pandas = pa.Table.from_pandas(pd.DataFrame({"grade": pd.Categorical(["high", "low"], levels)}))
    assert as_pandas(from_pandas, "frame")["grade"].cat.categories.tolist() == levels


def test_what_is_no_table_or_has_no_rows_is_refused():
    config = {"data": ROLES, "fairness": {}}
    for given in (CELLS, in_polars()["sex"], PLAIN["sex"]):
        with pytest.raises(TypeError, match="must be a pandas DataFrame, or a Polars or Arrow table"):
            auditloop.audit(given, config)
    with pytest.raises(auditloop.InputError, match="no rows"):
        auditloop.audit(in_polars().clear(), config)
    with pytest.raises(auditloop.InputError, match="Cast or drop"):
        auditloop.audit(in_polars().cast({"debt": pl.Int128}), config)


def test_polars_is_not_needed():
    code = (
        "import sys; sys.modules['polars'] = None; import pyarrow as pa;"
        "from auditloop.data.given_tables import as_pandas; as_pandas(pa.table({'a': [1]}), 'frame')"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
