"""The [strategic] table."""

from collections.abc import Callable
from typing import Annotated, Any, Self

from pydantic import Field, PositiveFloat, model_validator
from pydantic.json_schema import SkipJsonSchema

from auditloop.core.findings import Limit
from auditloop.core.section import Section
from auditloop.core.values import Value

LIMITS = {"reinforcing_errors": Limit(max=0.005)}


class Term(Section):
    scale: float
    """The cost is the sum of scale * x^power."""
    power: float = Field(1, gt=0)
    """1 for a linear cost."""


class Candidates(Section):
    cost: Annotated[list[Term] | SkipJsonSchema[Callable[..., Any]], Field(union_mode="left_to_right")] = []
    """The cost of reaching x on a scale from 0 to 1, in units of the prize. In Python, also any callable."""
    feature_costs: dict[str, PositiveFloat] = {}
    """Instead of `cost`, for a linear model: what it costs to move each feature by one unit. Others cannot move."""
    threshold: float | None = None
    """The score from which a candidate is truly qualified. On data, by default fitted to the labels."""
    share: float | None = Field(None, gt=0, lt=1)
    """The group's share of all candidates. By default its share of the rows, or a half."""
    distribution: tuple[PositiveFloat, PositiveFloat] = (1, 1)
    """Without data, the two parameters of the beta distribution of x; by default uniform."""
    groups: list[Value] = []
    """On data, the values of the protected attribute that make up this side."""

    @model_validator(mode="after")
    def _one_cost(self) -> Self:
        if bool(self.cost) == bool(self.feature_costs):
            raise ValueError("give exactly one of cost and feature_costs")
        return self


class Scenario(Section):
    threshold: float | None = None
    """A fixed threshold; by default the learner's best."""
    beta: float = Field(1, gt=0, le=1)
    """The share of its cost that the disadvantaged group still pays."""
    alpha: float = Field(0, ge=0)
    """The most that a flat subsidy absorbs."""

    @model_validator(mode="after")
    def _one_subsidy(self) -> Self:
        if self.beta < 1 and self.alpha > 0:
            raise ValueError("give beta or alpha, not both")
        return self


class StrategicConfig(Section):
    """The settings of `audit_strategic`. The arguments are the keys of `[strategic]` in docs/config.md.

    `audit_strategic` has an example.
    """

    advantaged: Candidates
    """The group that pays less."""
    disadvantaged: Candidates
    """The group that pays at least as much."""
    false_positive_penalty: float = Field(1, gt=0)
    """What the learner loses by admitting an unqualified candidate."""
    false_negative_penalty: float = Field(1, gt=0)
    """What it loses by refusing a qualified one."""
    subsidy_weight: float = Field(1, ge=0)
    """What it loses by paying one unit of subsidy."""
    scenarios: list[Scenario] = []
    """Fixed thresholds and subsidies to evaluate."""
    attribute: str | None = None
    """On data, the protected column that `groups` speaks of; by default the first."""
    threshold: float | None = None
    """On data, the present threshold; by default the model's, or the one that the logged decisions imply."""
    score_range: tuple[float, float] | None = None
    """On data, the lowest and highest possible score. By default 0 and 1 if they hold it, else its own ends."""
    ratios: list[Annotated[float, Field(ge=1)]] = [1, 1.25, 1.5, 2, 3, 5]
    """On data, the ratios between the groups' costs to sweep."""

    @model_validator(mode="after")
    def _sides_agree(self) -> Self:
        first, second = self.advantaged, self.disadvantaged
        if bool(first.groups) != bool(second.groups) or bool(first.feature_costs) != bool(second.feature_costs):
            raise ValueError("give groups, and feature_costs, for both sides or for neither")
        if not self.on_data and (first.threshold is None or second.threshold is None or first.feature_costs):
            raise ValueError("without groups, each side needs a threshold and a cost")
        if first.share and second.share and abs(first.share + second.share - 1) > 1e-6:
            raise ValueError(f"the shares add up to {first.share + second.share:g}, not 1")
        if self.score_range and self.score_range[0] >= self.score_range[1]:
            raise ValueError("score_range is [lowest, highest]")
        return self

    @property
    def on_data(self) -> bool:
        return bool(self.advantaged.groups)

    def shares(self, otherwise: float) -> tuple[float, float]:
        first = self.advantaged.share or (1 - self.disadvantaged.share if self.disadvantaged.share else otherwise)
        return first, 1 - first
