"""Whether upcoding by levels is found and priced, and whether anyone else is flagged.

python benchmarks/gaming_levels.py [SEEDS]   # by default 20 simulated years of each kind
python benchmarks/gaming_levels.py ipps      # time and memory on AUDITLOOP_TEST_DATA/ipps
"""

import shutil
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from measure import command_cost, public_data

import auditloop
from auditloop import Roles
from auditloop.audits.gaming import GamingConfig, audit_gaming
from auditloop.datasets.simulate import levels

ROLES = Roles(id="claim", person="patient", time="date")
COVARIATES = ["age", "chronic_conditions"]
GAMER, LOW_BILLER = 7, 11
SUPPRESSED_BELOW = 11
TOP_SHARE = 0.03
EXAMPLE = Path(__file__).parent.parent / "examples" / "ipps" / "audit.toml"


class World(NamedTuple):
    title: str
    is_hospital: bool
    share: float
    agents: int = 60
    since: int = 1
    spread: float = 0.05


WORLDS = (
    World("A doctor raises 30% of visits", False, 0.3),
    World("A hospital raises 15% of stays", True, 0.15),
    World("The doctor, with twice the spread", False, 0.3, spread=0.1),
    World("The hospital, with twice the spread", True, 0.15, spread=0.1),
    World("A doctor raises 30% from July", False, 0.3, since=7),
    World("A doctor raises 30%, among 12", False, 0.3, agents=12),
    World("Nobody raises any", False, 0.0, spread=0.1),
)


class Trial(NamedTuple):
    is_named: bool
    is_priced: bool  # within a quarter
    is_covered: bool
    is_dated: bool  # within a month
    flags_another: bool


def trial(world, seed):
    simulate, families = (
        (levels.stays, levels.STAY_LEVELS) if world.is_hospital else (levels.visits, levels.VISIT_LEVELS)
    )
    rows = simulate(
        world.agents, raised={GAMER: world.share, LOW_BILLER: -0.3}, since=world.since, spread=world.spread, seed=seed
    )
    config = GamingConfig(agent="provider", codes="code", levels=families, covariates=COVARIATES, paid="paid")
    agents = audit_gaming(rows.drop(columns=["due", "overpaid"]), config, roles=ROLES)["gaming_levels"]
    is_gamer = agents["agent"].str[1:].astype(int).eq(GAMER) & bool(world.share)
    flags_another = agents["flagged"][~is_gamer].any()
    if not agents["flagged"][is_gamer].any():
        return Trial(False, False, False, False, flags_another)
    gamer = agents[is_gamer].iloc[0]
    truth = rows["overpaid"][rows["provider"] == gamer["agent"]].sum()
    onset = 1 if pd.isna(gamer["onset"]) else int(gamer["onset"][-2:])
    return Trial(
        is_named=True,
        is_priced=abs(gamer["excess_payment"] / truth - 1) <= 0.25,
        is_covered=gamer["payment_low"] <= truth <= gamer["payment_high"],
        is_dated=abs(onset - world.since) <= 1,
        flags_another=flags_another,
    )


def tally(world, seeds):
    return pd.DataFrame([trial(world, seed) for seed in seeds]).sum()


def published_counts(seed, raised=None):
    """Of 300 small hospitals and 300 large ones, without the counts under 11."""
    small = levels.stays(300, 100, seed=seed)
    large = levels.stays(300, 1000, raised=raised, seed=seed + 1000)
    rows = pd.concat([small.assign(provider="small " + small["provider"]), large])
    counts = rows.groupby(["provider", "code"], as_index=False).agg(n=("paid", "size"), paid=("paid", "mean"))
    return counts[counts["n"] >= SUPPRESSED_BELOW]


def audit_counts(counts):
    config = {
        "data": {"count": "n", "suppressed_below": SUPPRESSED_BELOW},
        "gaming": {"agent": "provider", "codes": "code", "levels": levels.STAY_LEVELS, "paid": "paid"},
    }
    return auditloop.audit(counts, config).table("gaming_levels")


def shares_in_the_top(seeds):
    """Of the small honest hospitals that are ranked, and of the large ones."""
    agents = []
    for seed in seeds:
        ranked = audit_counts(published_counts(seed)).dropna(subset="rank")
        agents.append(ranked.assign(is_top=ranked["rank"] <= np.ceil(TOP_SHARE * len(ranked))))
    agents = pd.concat(agents)
    is_small = agents["agent"].str.startswith("small")
    return agents["is_top"][is_small].mean(), agents["is_top"][~is_small].mean()


def ipps():
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(public_data("ipps"), folder, dirs_exist_ok=True)
        shutil.copy(EXAMPLE, folder)
        seconds, megabytes = command_cost(
            [sys.executable, "-m", "auditloop", "run", ".", "--out", "results"], cwd=folder
        )
        agents = auditloop.open_store(Path(folder, "results")).current[0].table("gaming_levels")
    tested = agents.dropna(subset="rank")
    print(f"{seconds:.0f} s, {megabytes:,} MB: {len(tested):,} hospitals tested, {tested['flagged'].sum()} flagged")


if __name__ == "__main__":
    if "ipps" in sys.argv:
        ipps()
    else:
        seeds = range(int(sys.argv[1]) if len(sys.argv) > 1 else 20)
        print(pd.DataFrame({world.title: tally(world, seeds) for world in WORLDS}).T.to_string())
        print("In the top 3%: {:.1%} of small hospitals, {:.1%} of large ones".format(*shares_in_the_top(seeds)))
