"""The [fairness] table."""

from typing import Literal, Self

from pydantic import Field, model_validator

from auditloop.core.findings import Limit
from auditloop.core.roles import Roles
from auditloop.core.section import Section
from auditloop.core.values import Value

LIMITS = {
    "impact_ratio": Limit(min=0.8),
    "refusal_ratio": Limit(max=1.25),  # four fifths, the other way up
    "wrongly_refused": Limit(max=0.1),
    "wrongly_accepted": Limit(max=0.1),
    "calibration": Limit(max=0.05),
    "adjusted_odds_ratio": Limit(min=0.8),
    "amount_gap": Limit(max=0.1),
}
Basis = Literal["decision", "model", "score"]


class FairnessConfig(Section):
    """The settings of `audit_fairness`. The arguments are the keys of `[fairness]` in docs/config.md.

    Example:
        >>> config = FairnessConfig(reference={"sex": "male"}, min_share=0.01)
    """

    basis: Basis | None = None
    """What to audit. By default the logged decisions, else the model's, else the logged scores."""
    attributes: list[str] | None = None
    """Protected columns and intersections such as `"sex & race"`. By default each column, and all of them together."""
    reference: dict[str, Value] = {}
    """By attribute, a fixed group to compare with, and not the one with the highest rate. Intersections follow it."""
    min_share: float = Field(0.02, ge=0, lt=0.5)
    """A group with less of the rows gets no ratio in the table, and a finding only if it can be judged."""
    controls: list[str] = []
    """Columns that may rightly bear on the outcome. The gap is then also given among rows alike in these."""
    amounts: dict[str, Literal["low", "high"]] = {}
    """Numeric outcomes, such as a rate or a limit, each with its good end."""

    @model_validator(mode="after")
    def _one_part_each(self) -> Self:
        named = [*self.controls, *self.amounts]
        if twice := [name for name in named if named.count(name) > 1]:
            raise ValueError(f"{twice[0]!r} is named twice among controls and amounts")
        return self

    def basis_for(self, roles: Roles, has_model: bool) -> Basis:
        return self.basis or ("decision" if roles.decision else "model" if has_model else "score")
