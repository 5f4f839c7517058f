"""The [alternatives] table."""

from pydantic import Field

from auditloop.core.findings import Limit, Limits
from auditloop.core.section import Section

LIMITS = {"gain": Limit(max=0)}
MATERIAL_GAIN = 0.1  # in the impact ratio, which a search must rule out for finding nothing to be `ok`
FOUR_FIFTHS = 0.8  # the fairness audit's built-in limit on the impact ratio


class AlternativesConfig(Section):
    """The settings of `audit_alternatives`. The arguments are the keys of `[alternatives]` in docs/config.md.

    Example:
        >>> config = AlternativesConfig(attribute="sex", max_auc_loss=0.005)
    """

    attribute: str | None = None
    """The one protected column whose impact ratio is to rise. By default all together: the worst group of any."""
    max_auc_loss: float = Field(0.01, ge=0, le=0.5)
    """The non-inferiority margin: the most AUC that a recommended model may lose."""
    max_candidates: int = Field(24, ge=3, le=200)
    """How many candidate models are fitted, each on at most 200,000 rows."""


def meets_limit(low: float, high: float, limit: float) -> str:
    """By the confidence interval of an impact ratio."""
    crossed = Limit(min=limit).crossed(low, high)
    return {False: "yes", True: "no", None: "undetermined"}[crossed]


def impact_ratio_limit(limits: Limits | None) -> float:
    """The least impact ratio that the user accepts, which a recommended model may still fall short of."""
    limit = (limits or {}).get("fairness.impact_ratio")
    return limit.bound if limit else FOUR_FIFTHS
