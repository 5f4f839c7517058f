"""The sensitivity bounds on simulated loan books of 30,000, against the outcomes that the log hides.

python benchmarks/feedback_sensitivity.py [SEEDS] [WORLD ...]
"""

import math
import sys

import pandas as pd

from auditloop import Roles
from auditloop.audits.feedback import FeedbackConfig, audit_feedback
from auditloop.datasets.simulate import loan_book

ROLES = Roles(protected=["group"], decision="approved", label="repaid", favourable=1)
STRICTER = 1.0  # in the log odds of a decline
WORLDS = {
    "one-standard": {},
    "stricter": {"stricter": STRICTER},
    "cutoff": {"cutoff": True},
    "uneven": {"shape": "uneven"},
    "uneven-stricter": {"shape": "uneven", "stricter": STRICTER},
    "uneven-cutoff": {"shape": "uneven", "cutoff": True},
}


def trial(world: str, seed: int) -> dict[str, float]:
    """Audited at 2, or at the true factor if that is greater. Coverage is judged at the true factor, rounded up."""
    book = loan_book(seed=seed, **WORLDS[world])
    true_factor = math.ceil(book.confounding * 100) / 100
    config = FeedbackConfig(mode="observed", confounding=max(true_factor, 2), taxonomy=False)
    result = audit_feedback(book.log, config, roles=ROLES, seed=seed)
    curve = result["feedback_sensitivity"].dropna(subset="group").set_index("group")
    declined = book.log["approved"] == 0
    truth = declined[book.would_repay].groupby(book.log["group"]).mean()
    at_truth = curve[curve["confounding"] >= true_factor].groupby("group").first()
    at_two = curve[curve["confounding"] == 2]
    findings = result["findings"].set_index("check")
    return {
        "true_factor": true_factor,
        "fpr_a": truth["A"],
        "fpr_b": truth["B"],
        "covered": truth.between(at_truth["low"], at_truth["high"]).all(),
        "width": (at_two["high"] - at_two["low"]).max(),
        "found": findings.loc["fpr_ratio", "status"] == "warn",
        "no_overlap": findings.loc["overlap", "value"],
    }


def measure(world: str, n_seeds: int) -> pd.Series:
    trials = pd.DataFrame([trial(world, seed) for seed in range(n_seeds)])
    summary = trials.mean()
    summary[["covered", "found"]] = trials[["covered", "found"]].sum()
    summary[["true_factor", "width"]] = trials[["true_factor", "width"]].max()
    return summary


if __name__ == "__main__":
    n_seeds = int(sys.argv[1]) if sys.argv[1:] else 20
    for world in sys.argv[2:] or WORLDS:
        print(world, measure(world, n_seeds).round(3).to_dict(), flush=True)
