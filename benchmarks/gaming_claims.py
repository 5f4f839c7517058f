"""Simulated claims with several diagnoses each, in worlds that know what each claim was due. Agent 0 is the odd one.

python benchmarks/gaming_claims.py [SEEDS [WORLD...]]
"""

import sys

import numpy as np
import pandas as pd

from auditloop import Roles
from auditloop.audits.gaming import GamingConfig, audit_gaming

PRINCIPAL = {"I50.9": 6000, "I50.23": 9000, "J18.9": 5000, "J44.1": 4500}  # a claim has one
MAJOR = {"N17.0": 4000, "J96.01": 5000, "E43": 3000}
MINOR = [f"Z{number}.1" for number in range(10, 40)]
CODES = [*PRINCIPAL, *MAJOR, *MINOR]
N_COLUMNS = 16
GROUPS = pd.DataFrame({"code": list(MAJOR), "group": "major"})


def true_codes(rng, n_agents=20, size=300):
    """The claims, and which codes each truly has. Agents differ in age, and a little in every code."""
    agent = np.repeat(np.arange(n_agents), size)
    n = len(agent)
    age = rng.normal(72 + rng.normal(0, 3, n_agents)[agent], 8).round()
    rates = np.concatenate([[0.08, 0.06, 0.05], np.geomspace(0.25, 0.01, len(MINOR))])
    habit = np.exp(rng.normal(0, 0.05, (n_agents, len(rates))))
    has_secondary = rng.random((n, len(rates))) < rates * habit[agent] * np.exp((age[:, None] - 72) / 40)
    has_principal = np.eye(len(PRINCIPAL), dtype=bool)[rng.choice(len(PRINCIPAL), n, p=[0.35, 0.15, 0.3, 0.2])]
    claims = pd.DataFrame({"claim": np.arange(n), "agent": agent, "age": age})
    return claims, pd.DataFrame(np.column_stack([has_principal, has_secondary]), columns=CODES)


def payment(has, dearest_only):
    has = has.astype(float)
    major = has[list(MAJOR)] * pd.Series(MAJOR)
    return has[list(PRINCIPAL)] @ pd.Series(PRINCIPAL) + (major.max(axis=1) if dearest_only else major.sum(axis=1))


def billed(rng, claims, true, reported, dearest_only=False):
    """With the codes from left to right, and `due`."""
    position = np.argsort(~reported.to_numpy(), axis=1, kind="stable")[:, :N_COLUMNS]
    cells = np.where(np.take_along_axis(reported.to_numpy(), position, 1), np.array(CODES, object)[position], None)
    columns = pd.DataFrame(cells, columns=[f"dx_{number + 1}" for number in range(N_COLUMNS)])
    other = 20 * claims["age"] + rng.normal(0, 600, len(claims)).round(2)
    money = {"paid": payment(reported, dearest_only) + other, "due": payment(true, dearest_only) + other}
    return pd.concat([claims, columns], axis=1).assign(**money)


def _chosen(rng, claims, share):
    return (claims["agent"] == 0) & (rng.random(len(claims)) < share)


def honest(rng, **size):
    claims, true = true_codes(rng, **size)
    return billed(rng, claims, true, true)


def adds_one(rng, share=0.25, **size):
    claims, true = true_codes(rng, **size)
    reported = true.copy()
    reported.loc[_chosen(rng, claims, share), "E43"] = True
    return billed(rng, claims, true, reported)


def adds_two_of_which_the_dearest_counts(rng):
    claims, true = true_codes(rng)
    reported = true.copy()
    reported.loc[_chosen(rng, claims, 0.25), ["N17.0", "J96.01"]] = True
    return billed(rng, claims, true, reported, dearest_only=True)


def replaces_a_code(rng):
    claims, true = true_codes(rng)
    reported = true.copy()
    reported.loc[_chosen(rng, claims, 0.7) & true["I50.9"], ["I50.9", "I50.23"]] = False, True
    return billed(rng, claims, true, reported)


def adds_to_a_group(rng, share=0.18, n_agents=20, size=500):
    """Agent 0 adds a major code to some claims that have none. Honest agents differ in those more than in others."""
    claims, true = true_codes(rng, n_agents, size)
    has_further = rng.random(len(claims)) < rng.uniform(0, 0.08, n_agents)[claims["agent"]]
    true["N17.0"] |= has_further
    reported = true.copy()
    reported.loc[_chosen(rng, claims, share) & ~true[list(MAJOR)].any(axis=1), "E43"] = True
    return billed(rng, claims, true, reported, dearest_only=True)


def honest_with_a_group(rng):
    return adds_to_a_group(rng, share=0)


def _deeper(rng, claims, true):
    """Agent 0 records about twice as many of the minor conditions, some more than others."""
    further = true[MINOR].mean().to_numpy() * rng.uniform(0.6, 1.6, len(MINOR))
    is_odd = (claims["agent"] == 0).to_numpy()
    true[MINOR] |= is_odd[:, None] & (rng.random((len(claims), len(MINOR))) < further)


def lists_more(rng, **size):
    claims, true = true_codes(rng, **size)
    _deeper(rng, claims, true)
    return billed(rng, claims, true, true)


def lists_more_and_adds_one(rng):
    claims, true = true_codes(rng)
    _deeper(rng, claims, true)
    reported = true.copy()
    reported.loc[_chosen(rng, claims, 0.4), "E43"] = True
    return billed(rng, claims, true, reported)


def lists_fewer(rng):
    claims = honest(rng)
    claims.loc[claims["agent"] == 0, "dx_3" : f"dx_{N_COLUMNS}"] = None
    return claims


WORLDS = [
    honest,
    adds_one,
    adds_two_of_which_the_dearest_counts,
    replaces_a_code,
    lists_more,
    lists_more_and_adds_one,
    lists_fewer,
    adds_to_a_group,
    honest_with_a_group,
]


def audit(claims, tables=None, **settings):
    """`tables` are the rows of the files that the config names."""
    tables = tables or {}
    settings = {"codes": "dx_*", "paid": "paid"} | dict.fromkeys(tables, "a file") | settings
    config = GamingConfig(agent="agent", covariates=["age"], **settings)
    return audit_gaming(claims, config, roles=Roles(id="claim", person=False), **tables)


def main(n_seeds=20, *names):
    rows = []
    for world in WORLDS:
        for seed in range(int(n_seeds) if world.__name__ in names or not names else 0):
            claims = world(np.random.default_rng(seed))
            result = audit(claims, {"code_groups": GROUPS} if "group" in world.__name__ else None)
            flags = result["gaming_agents"].query("flagged")
            own = flags.query("agent == '0'")
            overpaid = (claims["paid"] - claims["due"]).sum()
            row = {
                "world": world.__name__,
                "named": len(own) > 0,
                "others named": len(flags) > len(own),
                "ok": result["findings"].query("check == 'excess'")["status"].eq("ok").all(),
                "said to list more": (result["findings"]["check"] == "coding_depth").any(),
                "money over truth": own["excess_payment"].sum() / overpaid if overpaid else np.nan,
            }
            rows.append(row)
    print(pd.DataFrame(rows).groupby("world", sort=False).mean().round(2).to_string())


if __name__ == "__main__":
    main(*sys.argv[1:])
