"""What a payment-integrity analyst meets, each planted in a simulated world, as a count of seeds.

python benchmarks/gaming_suspects.py [SEEDS [WORLD...]]
"""

import sys

import numpy as np
import pandas as pd
from scipy.special import expit

from auditloop import Roles
from auditloop.audits.gaming import GamingConfig, audit_gaming
from auditloop.audits.gaming.methods.money.overpayment import overpayments
from auditloop.audits.gaming.methods.money.strata import Strata


def audit(frame, seed, roles=None, **settings):
    settings = {"covariates": ["age", "risk"], "sensitivity": False, "estimators": ["doubly_robust"]} | settings
    config = GamingConfig(agent="agent", outcome=None if "codes" in settings else "reported", **settings)
    return audit_gaming(frame, config, roles=roles, seed=seed)


def cases(rng, n_agents, rows):
    """Agents whose patients differ somewhat, and each case's true probability, which is about 20%."""
    agent = np.repeat(np.arange(n_agents), rows)
    risk = rng.normal(rng.uniform(-0.4, 0.4, n_agents)[agent])
    frame = pd.DataFrame({"agent": agent, "age": rng.integers(65, 95, len(agent)), "risk": risk})
    return frame, expit(-1.45 + 0.5 * risk)


def flagged(result):
    return set(result["gaming_agents"].query("flagged")["agent"].astype(int))


def of_first(result, table="gaming_agents", agent="0"):
    return result[table].set_index("agent").loc[agent]


def niche(seed):
    rng = np.random.default_rng(seed)
    frame, truth = cases(rng, 20, 500)
    is_young = rng.random(len(frame)) < np.where(frame["agent"] == 0, 0.6, 0.02)
    frame["age"] = np.where(is_young, rng.integers(40, 65, len(frame)), frame["age"])
    result = audit(
        frame.assign(reported=rng.random(len(frame)) < np.where(is_young & (frame["agent"] == 0), 0.67, truth)), seed
    )
    where = of_first(result)["niche"]
    return {
        "the niche gamer is flagged": 0 in flagged(result),
        "its niche is named, to within a year of age": where in [f"age is under {age}" for age in (64, 65, 66)],
        "another is flagged beside it": bool(flagged(result) - {0}),
    }


def rare_code(seed):
    rng = np.random.default_rng(seed)
    frame, _ = cases(rng, 40, 300)
    is_rare = frame.index.isin([*rng.choice(300, 8, replace=False), *300 + rng.choice(11_700, 12, replace=False)])
    among_codes = frame.assign(code=np.where(is_rare, 10, rng.integers(10, size=len(frame))))
    return {
        "the rare code is flagged": 0 in flagged(audit(frame.assign(reported=is_rare), seed)),
        "the rare code is flagged among eleven": 0 in flagged(audit(among_codes, seed, codes="code")),
    }


def step(seed):
    rng = np.random.default_rng(seed)
    frame, truth = cases(rng, 20, 12 * 150)
    frame["month"] = frame.index % 12 + 1
    is_gamed = (frame["agent"] == 0) & (frame["month"] >= 8)
    season = 1 + 0.2 * np.sin(frame["month"] / 2)
    frame["reported"] = rng.random(len(frame)) < truth * season + 0.2 * is_gamed
    result = audit(frame, seed, Roles(time="month"))
    changed = result["gaming_periods"].query("changed")
    return {
        "the step is dated within a month": of_first(result)["onset"] in ("7", "8", "9"),
        "it is marked as changed": "0" in set(changed["agent"]),
        "another agent gets an onset": result["gaming_agents"].query("agent != '0'")["onset"].notna().any(),
    }


def oncologists(seed):
    rng = np.random.default_rng(seed)
    frame, truth = cases(rng, 40, 400)
    frame["specialty"] = np.where(frame["agent"] >= 32, "oncology", "family")
    frame["reported"] = rng.random(len(frame)) < truth + 0.35 * (frame["agent"] >= 32) + 0.15 * (frame["agent"] == 0)
    with_peers = flagged(audit(frame, seed, peers="specialty"))
    as_covariate = flagged(audit(frame, seed, covariates=["age", "risk", "specialty"]))
    return {
        "an honest oncologist is flagged": max(with_peers, default=0) >= 32,
        "the gamer among family doctors is flagged": 0 in with_peers,
        "an oncologist is flagged, with specialty as a covariate": max(as_covariate, default=0) >= 32,
    }


def null_of_codes(seed, spread, lines_a_patient):
    rng = np.random.default_rng(seed)
    frame, _ = cases(rng, 40, 1000 // lines_a_patient)
    frame["patient"] = frame.index
    odds = np.outer(frame["risk"], rng.normal(0, 0.4, 50)) - 1.2 * np.log(np.arange(1, 51))
    odds += rng.normal(0, spread, (40, 50))[frame["agent"]]
    lines = frame.loc[frame.index.repeat(1 + rng.poisson(lines_a_patient - 1, len(frame)))]
    usual = (odds + rng.gumbel(size=odds.shape)).argmax(axis=1)[lines.index]
    other = (odds[lines.index] + rng.gumbel(size=(len(lines), 50))).argmax(axis=1)
    lines = lines.assign(code=np.where(rng.random(len(lines)) < 0.5, usual, other)).reset_index(drop=True)
    return bool(flagged(audit(lines, seed, Roles(person="patient"), codes="code")))


def nulls(seed):
    return {
        "anyone is flagged in a null of 50 codes": null_of_codes(seed, 0, 1),
        "the same, with habits that differ by 20% and patients who return": null_of_codes(seed, 0.2, 5),
    }


def sicker_or_upcoded(seed):
    """Agent 0 upcodes, agent 1 has sicker patients, and both report about 27% where others report 15%."""
    rng = np.random.default_rng(seed)
    frame, _ = cases(rng, 30, 3000)
    is_ill = rng.random(len(frame)) < expit(-1.82 + 0.5 * frame["risk"] + 0.78 * (frame["agent"] == 1))
    frame["reported"] = is_ill | ((frame["agent"] == 0) & (rng.random(len(frame)) < 0.14))
    frame["admitted"] = rng.random(len(frame)) < expit(-2.2 + 0.3 * frame["risk"] + 1.7 * is_ill)
    result = audit(frame, seed, downstream=["admitted"])
    upcoder, sicker = (of_first(result, "gaming_misreporting", agent) for agent in "01")
    truth = (~is_ill)[frame["reported"] & (frame["agent"] == 0)].mean()
    return {
        "the upcoder's misreported share is significant": upcoder["ci_low"] > 0,
        "its interval covers the true share": upcoder["ci_low"] <= truth <= upcoder["ci_high"],
        "the sicker agent's is significant": sicker["ci_low"] > 0,
        "the sicker agent's flag is explained": of_first(result, agent="1")["explained"],
    }


def draw_stratified(paid, n, rng, uplift_low=None):
    if uplift_low is None:
        uplift_low = np.full(len(paid), np.nan)
    return Strata.of(paid, n, rng).draw(n, uplift_low)


def extrapolated(sample, overpaid, is_yes_or_no=False):
    """The overpayment that a sample from `draw_stratified` gives, with these verdicts."""
    names = {"sample": "s", "outcome": "o", "agent": "a", "flagged": True, "row": sample.index}
    (overpayment,) = overpayments(sample.assign(overpaid=overpaid, is_yes_or_no=is_yes_or_no, **names))
    return overpayment


def bound_holds(seed, error_rate, n_cases=20, sigma=1.5):
    """Log-normal money. An overpaid case is so in full or, if it is costly, perhaps in part."""
    rng = np.random.default_rng(seed)
    paid = rng.lognormal(5, sigma, 1000)
    is_overpaid = rng.random(1000) < error_rate
    is_partial = rng.random(1000) < 0.2 * (paid > 500)
    overpaid = paid * is_overpaid * np.where(is_partial, rng.random(1000), 1)
    sample = draw_stratified(paid, n_cases, rng)
    return extrapolated(sample, overpaid[sample.index]).lower_bound <= overpaid.sum()


WORLDS = [niche, rare_code, step, oncologists, nulls, sicker_or_upcoded]

if __name__ == "__main__":
    seeds = range(int(sys.argv[1]) if sys.argv[1:] else 20)
    named = sys.argv[2:]
    for world in WORLDS:
        if world.__name__ in named or not named:
            print(pd.DataFrame(map(world, seeds)).sum().to_string(), flush=True)
    for rate in (0.05, 0.3, 0.7, 0.95) if not named else ():
        holds = np.mean([bound_holds(seed, rate) for seed in range(500)])
        print(f"with {rate:.0%} of cases overpaid, the lower bound is under the truth in {holds:.1%} of 500 samples")
