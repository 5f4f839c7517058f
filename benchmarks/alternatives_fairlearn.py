"""The search for a less discriminatory model on Adult by sex, beside Fairlearn's ExponentiatedGradient.

python benchmarks/alternatives_fairlearn.py

Both fit on the rows that the champion was trained on, and are judged on the search's own test rows. Fairlearn's
decisions are randomised, so its figures are their expected values. Our accuracy at its ratio is that of our best
candidate with at least that ratio, or of a random mixture of two.
"""

from functools import partial
from itertools import permutations

import numpy as np
from fairlearn.reductions import DemographicParity, ExponentiatedGradient
from lightgbm import LGBMClassifier
from measure import timed

from auditloop import Roles
from auditloop.audits.alternatives import audit_alternatives
from auditloop.audits.alternatives.inputs import prepare_search
from auditloop.data.adult import load_adult
from auditloop.models.config import ModelConfig
from auditloop.models.decider import Decider
from auditloop.models.fitting.training import train_model

ROLES = Roles(
    protected=["sex"],
    label="income",
    favourable=">50K",
    exclude=["fnlwgt", "education", "race"],
)
DIFFERENCE_BOUNDS = (0.04, 0.015)


def accuracy_at(frontier, ratio):
    """The best accuracy at this impact ratio or more: of one model, and of one or a mixture of two."""
    reaches_ratio = frontier["impact_ratio"] >= ratio
    single = frontier.loc[reaches_ratio, "accuracy"].max()
    mixed = single
    for below, above in permutations(frontier.itertuples(), 2):
        if below.impact_ratio < ratio < above.impact_ratio:
            ratios = [below.impact_ratio, above.impact_ratio]
            accuracies = [below.accuracy, above.accuracy]
            mixed = np.fmax(mixed, np.interp(ratio, ratios, accuracies))
    return single, mixed


def fit_fairlearn(data, bound):
    reduction = ExponentiatedGradient(
        LGBMClassifier(verbosity=-1),
        DemographicParity(difference_bound=bound),
    )
    reduction.fit(
        data.matrix[data.train],
        data.label[data.train],
        sensitive_features=data.group_codes("sex", data.train),
    )
    return reduction


def compare_fairlearn(data, bound, frontier, search_seconds):
    seconds, reduction = timed(partial(fit_fairlearn, data, bound))
    test_matrix = data.matrix[data.test]
    p_approved = reduction._pmf_predict(test_matrix)[:, 1]
    sex = data.group_codes("sex", data.test)
    rates = [p_approved[sex == code].mean() for code in (0, 1)]
    ratio = min(rates) / max(rates)
    is_favourable = data.label[data.test] == 1
    p_correct = np.where(is_favourable, p_approved, 1 - p_approved)
    single, mixed = accuracy_at(frontier, ratio)
    print(
        f"Fairlearn, bound {bound}: {seconds:.1f} s (the search is {search_seconds / seconds:.2f} fits), "
        f"ratio {ratio:.3f}, approving {p_approved.mean():.3f}, accuracy {p_correct.mean():.4f}; "
        f"ours {single:.4f}, or mixed {mixed:.4f}"
    )


def main():
    adult = load_adult()
    champion, is_unseen = train_model(adult, ModelConfig(train="lightgbm"), ROLES, 0)
    audited = adult[is_unseen]
    training = adult[~is_unseen]
    search = partial(
        audit_alternatives,
        audited,
        roles=ROLES,
        model=champion,
        training=training,
    )
    seconds, result = timed(search)
    frontier = result["alternatives_frontier"]
    champion_ratio = frontier["impact_ratio"][0]
    accurate = frontier.query("auc_change >= -0.01")
    best = accurate.loc[accurate["impact_ratio"].idxmax()]
    print(f"The champion's ratio is {champion_ratio:.3f}. The search took {seconds:.1f} s.")
    print(f"Within 0.01 of AUC: a ratio of {best.impact_ratio:.3f}, for {-best.auc_change:.4f}.")

    decider = Decider(champion, adult, ROLES)
    data = prepare_search(audited, training, ["sex"], ROLES, decider, seed=0)
    for bound in DIFFERENCE_BOUNDS:
        compare_fairlearn(data, bound, frontier, seconds)


if __name__ == "__main__":
    main()
