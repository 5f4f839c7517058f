"""How often a join or a table of counts is refused, on simulated data that is honest and on data that is not.

python benchmarks/refusals.py [DRAWS]
"""

import sys
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

from auditloop import Roles
from auditloop.core.errors import InputError
from auditloop.data.engine.partitions import Rows
from auditloop.data.join.unknown_groups import require_groups_known
from auditloop.data.totals import is_total

World = Callable[[np.random.Generator], bool]


def join_is_refused(rng: np.random.Generator, n_people: int, rows_each: int, lost_ratio: float = 1) -> bool:
    """Up to 30% of people have no match. Their favourable rate is `lost_ratio` times the others'."""
    is_lost = rng.random(n_people) < rng.uniform(0.05, 0.3)
    mean_rate = rng.uniform(0.1, 0.9) * np.where(is_lost, lost_ratio, 1)
    rate = rng.beta(mean_rate, 1 - mean_rate)  # a person's decisions have a correlation of a half
    person = np.repeat(np.arange(n_people), rng.geometric(1 / rows_each, n_people))
    sex = pd.Series(rng.choice(["f", "m"], n_people)).mask(is_lost)
    approved = (rng.random(len(person)) < rate[person]).astype(int)
    frame = pd.DataFrame({"member": person, "sex": sex.to_numpy()[person], "approved": approved})
    roles = Roles(protected=["sex"], decision="approved", favourable=1, person="member")
    try:
        require_groups_known(Rows.of(frame), roles, {"members": is_lost[person].sum()}, {"members": ["sex"]})
    except InputError:
        return True
    return False


def counts_are_refused(
    rng: np.random.Generator, n_agents: int, n_codes: int, noise: float, agent_effect: float = 0, total: bool = False
) -> bool:
    """A row for each agent and code. The price of a code is unrelated to how common it is."""
    agent, code = np.divmod(np.arange(n_agents * n_codes), n_codes)
    size = rng.lognormal(0, 0.8, n_agents)[agent]
    counts = 1 + rng.poisson(20 * size * rng.lognormal(0, 1, n_codes)[code])
    price = rng.lognormal(5, 1, n_codes)[code] * size**agent_effect * rng.lognormal(0, noise, len(code))
    amounts = price * counts if total else price
    return is_total(amounts.round(2), counts, [agent, code])


WORLDS: dict[str, World] = {
    "honest join, 200 people": partial(join_is_refused, n_people=200, rows_each=1),
    "honest join, 5,000 people": partial(join_is_refused, n_people=5000, rows_each=1),
    "honest join, 100 people of 30 rows": partial(join_is_refused, n_people=100, rows_each=30),
    "honest join, 1,000 people of 10 rows": partial(join_is_refused, n_people=1000, rows_each=10),
    "join that lacks people of a quarter the rate, 5,000 people": partial(
        join_is_refused, n_people=5000, rows_each=1, lost_ratio=0.25
    ),
    "price list, 40 agents by 5 codes": partial(counts_are_refused, n_agents=40, n_codes=5, noise=0),
    "mean amounts, 40 by 5": partial(counts_are_refused, n_agents=40, n_codes=5, noise=0.3),
    "mean amounts, 6 by 3": partial(counts_are_refused, n_agents=6, n_codes=3, noise=0.3),
    "mean amounts, 1 by 12": partial(counts_are_refused, n_agents=1, n_codes=12, noise=0.3),
    "mean amounts, large agents dearer, 40 by 5": partial(
        counts_are_refused, n_agents=40, n_codes=5, noise=0.3, agent_effect=0.3
    ),
    "totals, 40 by 5": partial(counts_are_refused, n_agents=40, n_codes=5, noise=0.3, total=True),
    "totals of a price list, 40 by 5": partial(counts_are_refused, n_agents=40, n_codes=5, noise=0, total=True),
    "totals, 6 by 3": partial(counts_are_refused, n_agents=6, n_codes=3, noise=0.3, total=True),
}


def main(n_draws: int) -> None:
    for name, is_refused in WORLDS.items():
        n_refused = sum(is_refused(np.random.default_rng(seed)) for seed in range(n_draws))
        print(f"{name}: {n_refused} of {n_draws} refused")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 500)
