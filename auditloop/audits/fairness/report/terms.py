"""What a page's reader is told that each term means, where it first appears."""

from auditloop.audits.fairness.report.vocabulary import Vocabulary

_IN_ANY_TRADE = {
    "scoring rate": "the share of a group whose score is favourable",
    "after controls": "comparing only similarly situated cases, which are alike in the factors named as legitimate",
    "odds ratio": "a group's odds of the favourable decision over the reference group's, so that 1 is equal",
    "statistically significant": "too large to be put down to sampling variation. A small gap can be significant",
    "standard deviation": "how far a case typically is from its group's average",
    "wrongly refused": "refused, as a share of those whose true outcome is favourable",
    "wrongly accepted": "accepted, as a share of those whose true outcome is unfavourable",
    "KS": "the widest gap, at any cutoff, between the shares of good and of bad cases that pass it: 0 is guessing",
    "PSI": "the population stability index: how far the scores have shifted from the baseline period's. 0 is no shift",
    "AUC": "the probability of ranking a pair of cases the right way round: 0.5 is guessing, and 1 is perfect",
}


def terms_in(vocabulary: Vocabulary) -> dict[str, str]:
    impact_ratio = f"a group's {vocabulary.selection_rate} divided by the reference group's, so that 1 is equal"
    selection_rate = "the share of a group that gets the favourable decision"
    if vocabulary.has_applicants:
        impact_ratio += ". Lenders call it the adverse impact ratio"
        selection_rate += ", such as an approval"
    return {
        "impact ratio": impact_ratio,
        vocabulary.selection_rate: selection_rate,
        vocabulary.denial_rate: "the share of a group whose decision or score is unfavourable",
        **_IN_ANY_TRADE,
    }
