"""Whether simulated review samples reach the precision that they were sized for, and their lower bounds hold.

Verdicts are amounts. A review that falls short is extended as its finding advises, until it no longer does.

python benchmarks/gaming_review.py [SEEDS]
"""

import sys

import numpy as np
import pandas as pd
from gaming_suspects import extrapolated

from auditloop.audits.gaming.config import PRECISION
from auditloop.audits.gaming.methods.money.sample_size import MAX_CASES, expected_sample, required_size
from auditloop.audits.gaming.methods.money.strata import MIN_CASES, Strata


def small_step(rng, n):
    """What each case was paid, and what of that is overpaid if its report is false."""
    return 500 + rng.lognormal(9, 0.5, n), np.full(n, 500.0)


def share_of_the_price(rng, n):
    paid = rng.lognormal(5, 1, n)
    return paid, 0.2 * paid


def whole_skewed_price(rng, n):
    paid = rng.lognormal(5, 1.5, n)
    return paid, paid


def steps_that_vary(rng, n):
    step = rng.choice([30.0, 70, 400], n, p=[0.7, 0.27, 0.03])
    return 400 + rng.lognormal(5, 0.5, n), step


WORLDS = [small_step, share_of_the_price, whole_skewed_price, steps_that_vary]


def review(world, false_share, n_cases, seed):
    rng = np.random.default_rng(seed)
    paid, worth = world(rng, n_cases)
    overpaid = worth * (rng.permutation(n_cases) < false_share * n_cases)
    strata = Strata.of(paid, MIN_CASES, rng)
    smallest = expected_sample(strata, worth, false_share, MIN_CASES)
    n = required_size(smallest, strata.allocation, PRECISION, MAX_CASES)

    def reviewed(size):
        sample = strata.draw(size, worth)
        return extrapolated(sample, overpaid[sample.index])

    first = last = reviewed(n)
    while last.n_needed and last.n_needed <= MAX_CASES:
        last = reviewed(last.n_needed)
    return {
        "cases": n,
        "expected": expected_sample(strata, worth, false_share, n).precision(),
        "reached": first.precision,
        "holds": first.lower_bound <= overpaid.sum() + 1e-6,
        "cases once extended": last.n_drawn,
        "holds once extended": last.lower_bound <= overpaid.sum() + 1e-6,
    }


def summary(world, false_share, n_cases, n_seeds):
    """Medians, and the shares of bounds that hold."""
    reviews = pd.DataFrame(review(world, false_share, n_cases, seed) for seed in range(n_seeds))
    return reviews.agg({name: "mean" if name.startswith("holds") else "median" for name in reviews})


if __name__ == "__main__":
    n_seeds = int(sys.argv[1]) if sys.argv[1:] else 300
    rows = {}
    for world in WORLDS:
        for false_share, n_cases in [(0.15, 2000), (0.5, 2000), (0.9, 2000), (0.3, 100)]:
            rows[world.__name__, false_share, n_cases] = summary(world, false_share, n_cases, n_seeds)
    print(pd.DataFrame(rows).T.round(3).to_string())
