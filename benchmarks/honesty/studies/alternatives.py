"""Studies of the search for a less discriminatory model, and of what is said of a model's price."""

from functools import cache

import numpy as np
from scipy.special import expit

from auditloop import Model
from auditloop.audits.alternatives import AlternativesConfig, audit_alternatives
from auditloop.audits.alternatives.methods.gaps import gap_changes
from auditloop.audits.alternatives.methods.paired_comparison import EvaluationSample, GroupPair, ScoredDecisions
from auditloop.audits.alternatives.methods.price import price_of
from honesty.population import Population
from honesty.trial import Trial, coverage


class Scorecard:
    features = ("skill", "postcode")

    def predict(self, rows):
        return expit(1.5 * rows["skill"] + 0.3 * rows["postcode"])


def alternatives(kind, seed, harm):
    """The champion uses a postcode that predicts nothing. With harm, the postcode is a proxy for the group.

    A second protected column, which goes with nothing, is searched along with it.
    """
    population = Population(kind, 8000, seed)
    skill = population.normal()
    postcode = population.normal()
    if harm:
        postcode -= 2.5 * population.in_b
    intercept = 2 if population.is_skewed else 0
    good = population.bernoulli(expit(1.5 * skill + intercept))
    age = np.where(population.by_person(population.rng.random) < 0.3, "old", "young")
    roles = population.roles(label="good", favourable=1)
    result = audit_alternatives(
        population.frame(thinned=good, skill=skill, postcode=postcode, good=good, age=age),
        AlternativesConfig(max_candidates=4),
        roles=roles.model_copy(update={"protected": ["group", "age"]}),
        model=Model(Scorecard(), threshold=0.5),
        seed=seed,
    )
    return {"A less discriminatory model": Trial.of(result, "gain")}


def _two_scorecards(kind, n, seed, harm):
    """Group b has less skill, which both scorecards see with as much noise. With harm, the second gives it a bonus."""
    population = Population(kind, n, seed)
    skill = population.normal() - 0.5 * population.in_b
    intercept = 2 if population.is_skewed else 0
    good = population.bernoulli(expit(1.5 * skill + intercept))
    champion = skill + 0.5 * population.normal()
    model = skill + 0.5 * population.normal() + 0.8 * harm * population.in_b
    frame = population.frame(thinned=good, good=good, champion=champion, model=model)
    return frame, population.roles()


@cache
def _true_price(is_skewed, harm):
    """By brute force: group b's approvals gained and lost, their difference, and everyone's extra defaults."""
    frame, _ = _two_scorecards("skewed" if is_skewed else "plain", 2_000_000, 10**6, harm)
    change = (frame["model"] > 0).astype(int) - (frame["champion"] > 0)
    of_b = change[frame["group"] == "b"]
    return np.array([(of_b > 0).mean(), (of_b < 0).mean(), of_b.mean(), (change * ~frame["good"]).mean()])


def replacement(kind, seed, harm):
    """Two fixed scorecards take the place of a search, whose model has no known truth."""
    frame, roles = _two_scorecards(kind, 4000, seed, harm)
    champion, model = [ScoredDecisions(score, score > 0) for score in frame[["champion", "model"]].to_numpy().T]
    in_b = (frame["group"] == "b").to_numpy()
    sample = EvaluationSample(
        label=frame["good"].to_numpy(float),
        attributes=["group"],
        groups={"group": in_b.astype(int)},
        sampling=roles.sampling(frame),
        champion=champion,
    )
    gaps = gap_changes(sample, model, [GroupPair("group", 1, 0)], has_score=True)
    of_b = price_of(sample, model, in_b)
    overall = price_of(sample, model, np.ones_like(in_b))
    _, low, high = np.transpose([of_b.gained, of_b.lost, of_b.net, overall.extra_bad])
    covered = coverage(low, high, _true_price(kind == "skewed", harm))
    return {"A gap that an alternative widens, and its price": Trial(any(gap.is_wider for gap in gaps), covered)}
