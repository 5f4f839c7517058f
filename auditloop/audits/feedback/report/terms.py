"""The feedback audit's words: for a lender, an inspector and a fraud team alike."""

from collections.abc import Sequence

from auditloop.audits.feedback.report.trade import Trade
from auditloop.core.periods import ALL
from auditloop.core.values import quoted

TERMS = {
    "good case": "one with the favourable outcome, whether or not that came to be known; a bad case has the other",
    "false positive rate": "the share of good cases that are declined",
    "stated precision": "the range that the settings give for the share of declined cases that are bad",
    "holdout": "a random sample of the declined cases that is let through, to learn their outcomes",
    "hit rate": "the share of searches, or of other unfavourable decisions, that turned out to be right",
    "AUC": "the probability of ranking a pair of cases the right way round: 0.5 is guessing, and 1 is perfect",
    "replay": "history run again, with a model retrained each period on what the team would have known",
}


def terms_in(trade: Trade) -> dict[str, str]:
    """`TERMS`, in a trade's own words."""
    return TERMS | {
        "false positive rate": f"the share of {trade.good_cases} that are {trade.declined}",
        "stated precision": f"the range that the settings give for the share of {trade.declines} that are right",
        "holdout": f"a random sample of the {trade.declined_cases} that is {trade.released}, to learn their outcomes",
        "hit rate": f"the share of {trade.declines} that {trade.hit}",
    }


POLICY_NAMES = {
    "assume_unfavourable": "Count declines as bad",
    "oracle": "Know the truth",
    "drop": "Leave declines out",
    "explore": "Let a sample through",
    "worst_case": "Count declines as good",
}
# By bias condition, what follows "the groups differ".
DIFFERENCES = {
    "base": "in their features or their share of unfavourable outcomes",
    "class_conditional": "in their features even among cases with the same outcome",
    "noisy_labels": "in how often their recorded outcome is wrong",
    "dynamic": "in ways that have changed since the training periods",
}


def policy_name(policy: str, thresholding: str = "global") -> str:
    name = quoted(POLICY_NAMES[policy])
    if thresholding == "per_group":
        return f"{name} with a threshold for each group"
    return name


def name_periods(span: Sequence[str]) -> str:
    """Which rows a figure is of, from the first and the last of their periods."""
    first, last = span
    if first == ALL:
        return "the data"
    if first == last:
        return f"period {first}"
    return f"periods {first} to {last}"
