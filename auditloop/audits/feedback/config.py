"""The [feedback] table."""

from collections.abc import Callable
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator
from pydantic.json_schema import SkipJsonSchema

from auditloop.core.findings import Limit, Limits
from auditloop.core.section import Section
from auditloop.models.config import TrainerSource

Policy = Literal["assume_unfavourable", "oracle", "drop", "explore", "worst_case"]
Mode = Literal["replay", "observed"]
Thresholding = Literal["global", "per_group"]
Share = Annotated[float, Field(ge=0, le=1)]
DEFAULT_TARGET_FPR = 0.05  # a fraud team's
TOLERANCE = 1.2  # by default the true FPR may be a fifth over its target


class FeedbackConfig(Section):
    """The settings of `audit_feedback`. The arguments are the keys of `[feedback]` in docs/config.md.

    Example:
        >>> config = FeedbackConfig(policies=["drop", "explore"], target_fpr=0.02)
    """

    mode: Mode | None = None
    """`replay` retrains on complete labels; `observed` bounds error rates. By default the log's labels decide."""
    trade: Literal["lending", "inspection", "fraud", "neutral"] | None = None
    """Whose words the report uses. By default it is read from the names and values of the label and the decision."""
    target_fpr: float | None = Field(None, gt=0, lt=1)
    """The share of good cases that may be declined. By default 0.05 in a replay or a fraud log, and otherwise none."""
    features: list[str] | None = None
    """What the models are trained on. By default every column that has no role and is not protected."""
    policies: list[Policy] = Field(["assume_unfavourable", "oracle", "drop", "explore", "worst_case"], min_length=1)
    """What becomes of a declined row's label. List first what production does."""
    thresholds: list[Thresholding] = Field(["global"], min_length=1)
    """`per_group` gives each group of the first protected column its own threshold."""
    trainer: str | TrainerSource | SkipJsonSchema[Callable[..., Any]] | None = None
    """`file.py:name` of your own `fit(X, y, sample_weight)`, for the replay. `y` is 1 if bad. The file is run."""
    trials: int = Field(0, ge=0, le=1000)
    """Trials of hyperparameter search (TPE) a round; 0 uses fixed parameters."""
    initial_periods: int = Field(3, ge=1)
    """The periods that round 0 trains on."""
    window: int | None = Field(None, ge=1)
    """Train on only this many periods. By default the window grows."""
    label_delay: int = Field(0, ge=0)
    """The periods that pass before a period's labels can be used."""
    explore_rate: float = Field(0.05, gt=0, le=1)
    """The share of declined rows that `explore` lets through at random."""
    precision: tuple[Share, Share] | None = None
    """The least and greatest share of declined rows that are bad. It narrows bounds; `worst_case` uses the least."""
    confounding: float | None = Field(None, ge=1, le=1000)
    """Observed mode: assume that a declined case's odds of being bad are 1 to this many times a like accepted one's."""
    released: str | None = None
    """Observed mode: a yes/no column of the declined rows that were let through anyway."""
    propensity: str | None = None
    """Observed mode: each declined row's probability of being let through, for inverse probability weighting."""
    label_verified: str | None = None
    """Observed mode: a yes/no column of the declined rows whose label is true. No other declined row's then counts."""
    amount: str | None = None
    """The column of each case's money: lost if a bad case gets through, and turnover if the case is good."""
    margin: float | None = Field(None, gt=0, le=1)
    """The share of a good case's `amount` that is profit. With it, policies and holdouts get a net price."""
    taxonomy: bool = True
    """Test the four bias conditions in each period."""
    evasion: bool = True
    """Test what the audited model loses when bad cases are made to look good on one feature."""
    adaptive: bool = False
    """Run the adaptive-fraudster experiment."""
    adaptive_models: int = Field(50, ge=5, le=1000)
    """How many random models that experiment trains."""
    recourse: bool = False
    """Run the `[recourse]` audit on each round's model, under the first policy."""

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        least, greatest = self.precision or (0, 1)
        if least > greatest:
            raise ValueError("precision is [least, greatest]")
        if self.propensity and not self.released:
            raise ValueError("propensity needs released, the column that says which rows were let through")
        if self.mode == "observed" and (self.adaptive or self.recourse):
            raise ValueError('adaptive and recourse need complete labels, so mode = "replay"')
        if self.trainer and self.mode == "observed":
            raise ValueError('trainer is for mode = "replay"; observed mode trains nothing')
        if self.margin and not self.amount:
            raise ValueError("margin needs amount, the column that it is a share of")
        if self.trainer and self.trials:
            raise ValueError("trials tunes the built-in LightGBM; with trainer, tune inside your own function")
        for listed in (self.policies, self.thresholds):
            if len(set(listed)) < len(listed):
                raise ValueError("a policy or a threshold is listed twice")
        return self

    @property
    def replay_fpr(self) -> float:
        """What a replay's thresholds aim at."""
        return self.target_fpr or DEFAULT_TARGET_FPR

    @property
    def needs_a_replay(self) -> bool:
        return self.adaptive or self.recourse or bool(self.trainer)

    @property
    def role_columns(self) -> list[str]:
        named = [self.released, self.propensity, self.label_verified]
        return [name for name in named if name]

    @property
    def amount_columns(self) -> list[str]:
        """Unlike the `role_columns`, it may be a feature too."""
        return [self.amount] if self.amount else []

    @property
    def trainer_source(self) -> TrainerSource | Callable[..., Any] | None:
        if isinstance(self.trainer, str):
            return TrainerSource(python=self.trainer)
        return self.trainer

    @property
    def periods_needed(self) -> int:
        return self.initial_periods + self.label_delay + 2


def built_in_limits(target_fpr: float | None = None) -> dict[str, Limit]:
    target_fpr = target_fpr or DEFAULT_TARGET_FPR
    return {
        "fpr_true": Limit(max=round(target_fpr * TOLERANCE, 10)),
        "fpr_ratio": Limit(min=0.8),
        "hit_rate": Limit(min=0.9),
        "review_ratio": Limit(min=0.8),
        "tpr_lost": Limit(max=0.25),
    }


def states_fpr_limit(config: FeedbackConfig, limits: Limits | None) -> bool:
    return config.target_fpr is not None or "feedback.fpr_true" in (limits or {})


def observed_fpr_limit(config: FeedbackConfig, limits: Limits | None, trade: str) -> Limit | None:
    """The default suits fraud teams. A sound lender declines several times as many good cases, so it gets none."""
    if trade != "fraud" and not states_fpr_limit(config, limits):
        return None
    built_in = built_in_limits(config.target_fpr)["fpr_true"]
    return (limits or {}).get("feedback.fpr_true", built_in)
