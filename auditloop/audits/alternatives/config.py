"""The [alternatives] table."""

from pydantic import Field

from auditloop.core.findings import Limit
from auditloop.core.section import Section

LIMITS = {"gain": Limit(max=0)}


class AlternativesConfig(Section):
    """The settings of `audit_alternatives`. The arguments are the keys of `[alternatives]` in docs/config.md.

    Example:
        >>> config = AlternativesConfig(attribute="sex", max_auc_loss=0.005)
    """

    attribute: str | None = None
    """The protected column whose impact ratio is to rise. By default the first."""
    max_auc_loss: float = Field(0.01, ge=0, le=0.5)
    """The most AUC that a recommended model may lose."""
    max_candidates: int = Field(24, ge=3, le=200)
    """How many models are fitted, each on at most 200,000 rows."""
