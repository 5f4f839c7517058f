"""The [fairness] table."""

from collections.abc import Collection, Iterable
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from auditloop.core.findings import Limit
from auditloop.core.roles import JOIN, Roles
from auditloop.core.section import Section
from auditloop.core.values import Value

LIMITS = {
    "impact_ratio": Limit(min=0.8),
    "refusal_ratio": Limit(max=1.25),  # four fifths, the other way up
    "wrongly_refused": Limit(max=0.1),
    "wrongly_accepted": Limit(max=0.1),
    "calibration": Limit(max=0.05),
    "auc_gap": Limit(max=0.05),
    "score_drift": Limit(max=0.1),
    "adjusted_odds_ratio": Limit(min=0.8),
    "amount_gap": Limit(max=0.1),
}
Basis = Literal["decision", "model", "score"]
MODEL_OUTPUT = "model_output"  # among `amounts`, the answer of the user's model


class ShortlistConfig(Section):
    top: int = Field(ge=1)
    """How many of each list make the shortlist."""
    within: str | list[str] = []
    """The column or columns that tell the lists apart, such as a requisition. By default all rows are one list."""
    rank: str | None = None
    """The column of positions in a list, the best first. By default rows are ranked by `data.score`, else the model."""

    @property
    def lists(self) -> list[str]:
        return [self.within] if isinstance(self.within, str) else self.within

    @property
    def columns(self) -> list[str]:
        return [*self.lists, self.rank] if self.rank else self.lists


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
    """By attribute, a fixed reference group, in place of the one with the highest rate. Intersections follow it."""
    min_share: float = Field(0.02, ge=0, lt=0.5)
    """A group with less of the rows has no impact ratio in the table, and a finding only if that settles the limit."""
    controls: list[str] = []
    """Legitimate factors, such as income. Each gap is then also given after adjusting for them by regression."""
    amounts: dict[str, Literal["low", "high"]] = {}
    """Numeric outcomes, such as a price or a limit, each with its favourable end. `model_output` is the model's."""
    shortlist: ShortlistConfig | None = None
    """Audit who makes the top of a ranking."""
    reasons: list[str] = []
    """The columns of denial reasons. Each reason's share of the denials is then given by group."""
    tolerances: dict[str, Annotated[float, Field(ge=0, allow_inf_nan=False)]] = {}
    """For matched pairs: by control, the most that two files may differ. By amount, the gap that they must exceed."""

    @model_validator(mode="after")
    def _no_column_twice(self) -> Self:
        named = [*self.controls, *self.amounts]
        for name in named:
            if named.count(name) > 1:
                raise ValueError(f"{name!r} is named twice among controls and amounts")
        return self

    @model_validator(mode="after")
    def _tolerances_are_of_controls(self) -> Self:
        for name in self.tolerances:
            if name not in self.controls and name not in self.amounts:
                raise ValueError(f"tolerances names {name!r}, which is not among controls or amounts")
        return self

    def basis_for(self, roles: Roles, has_model: bool) -> Basis:
        if self.basis:
            return self.basis
        if roles.decision:
            return "decision"
        return "model" if has_model else "score"


def is_explained(reference: Collection[str], attribute: str) -> bool:
    """Whether an attribute gets more than its rates: a single column, or an intersection with its own reference."""
    return JOIN not in attribute or attribute in reference


def fixes_reference(reference: Collection[str], attribute: str, columns: Iterable[str]) -> bool:
    """Whether `fairness.reference` names a group for an attribute, or for every column of an intersection."""
    if attribute in reference:
        return True
    return set(columns) <= set(reference)
