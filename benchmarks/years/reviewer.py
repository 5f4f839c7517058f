"""Simulated reviews: the flagged agents' sampled cases get what they were truly overpaid."""

from pathlib import Path

import pandas as pd


def filled_in(sample: Path, overpaid: pd.Series) -> pd.DataFrame:
    """`sample` is a run's review.csv. `overpaid` is by the cases' ids."""
    cases = pd.read_csv(sample, dtype=str, keep_default_na=False, encoding="utf-8-sig")
    cases = cases[cases["flagged"].str.lower() == "true"]
    return cases.assign(overpaid=overpaid[cases["source"]].to_numpy())
