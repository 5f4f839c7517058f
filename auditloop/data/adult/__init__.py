"""UCI Adult (Barry Becker and Ronny Kohavi, 1996; CC BY 4.0), bundled as published."""

from pathlib import Path

import pandas as pd

_COLUMNS = (
    "age workclass fnlwgt education education_num marital_status occupation relationship race sex "
    "capital_gain capital_loss hours_per_week native_country income"
)


def load_adult() -> pd.DataFrame:
    """All 48,842 rows, with `?` as missing."""
    files = (Path(__file__).with_name(f"adult.{part}.gz") for part in ("data", "test"))
    options = {"names": _COLUMNS.split(), "skipinitialspace": True, "na_values": "?", "comment": "|"}
    frame = pd.concat([pd.read_csv(file, **options) for file in files], ignore_index=True)
    return frame.assign(income=frame["income"].str.removesuffix("."))
