"""This year's conditions as outcomes, and last year's as covariates."""

import numpy as np
import pandas as pd

CONDITIONS = ["diabetes", "chf", "chrnkidn", "copd", "ischmcht", "depressn"]


def with_last_year(rows: pd.DataFrame) -> pd.DataFrame:
    year = rows["source_file"].str.extract(r"DE1_0_(\d{4})")[0].astype(int)
    # The flags are 1 for yes and 2 for no.
    flags = {name: (rows[f"SP_{name.upper()}"] == 1).astype(int) for name in CONDITIONS}
    now = rows[["DESYNPUF_ID", "SP_STATE_CODE"]].assign(
        year=year, age=year - rows["BENE_BIRTH_DT"] // 10_000, female=rows["BENE_SEX_IDENT_CD"] - 1, **flags
    )
    spent = rows[["MEDREIMB_IP", "MEDREIMB_OP", "MEDREIMB_CAR"]].sum(axis=1).clip(lower=0)
    before = rows[["DESYNPUF_ID"]].assign(
        year=year + 1, spent_last_year=np.log1p(spent), **{f"had_{name}": flag for name, flag in flags.items()}
    )
    return now.merge(before, on=["DESYNPUF_ID", "year"])
