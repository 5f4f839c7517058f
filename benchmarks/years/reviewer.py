"""Simulated reviews: the flagged agents' sampled cases get what they were truly overpaid."""

from pathlib import Path

import pandas as pd

from years.script import DUE, OVERPAID


def filled_in(sample: Path, truth: pd.DataFrame) -> pd.DataFrame:
    """`sample` is a run's review.csv. `truth` is by the cases' ids."""
    cases = pd.read_csv(sample, dtype=str, keep_default_na=False, encoding="utf-8-sig")
    cases = cases[cases["flagged"].str.lower() == "true"]
    truth = truth.loc[cases["source"]]
    cases = cases.assign(overpaid=truth[OVERPAID].to_numpy())
    if DUE in truth:
        cases["code_due"] = truth[DUE].to_numpy()
    return cases


def as_returned(cases: pd.DataFrame) -> pd.DataFrame:
    """A reviewer who names the code that was due works out no amount."""
    return cases.assign(overpaid=cases["overpaid"].where(cases["code_due"] == ""))
