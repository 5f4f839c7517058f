"""The [gaming] table."""

import re
from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from auditloop.core.column_patterns import is_pattern
from auditloop.core.findings import Limit
from auditloop.core.section import Section
from auditloop.core.values import Value

Causal = Literal["doubly_robust", "dr_learner", "s_learner", "t_learner", "r_learner", "s_ipw", "matching", "dragonnet"]
Baseline = Literal["payout", "random", "knn", "isolation_forest"]
Population = Literal["auto", "overlap", "stable", "all"]
LIMITS = {"excess": Limit(max=0)}
PRECISION = 0.2
TOP = 5
CODES_KEY = "gaming.codes"
_NUMBERING = re.compile(r"[*?\[].*|[0-9]+$")


def codes_name(codes: str | list[str]) -> str:
    """What `gaming.codes` is called: its column, or the stem of several, as "dx" is of dx_1 and dx_2."""
    names = [codes] if isinstance(codes, str) else codes
    if len(names) == 1 and not is_pattern(names[0]):
        return names[0]
    stems = {_NUMBERING.sub("", name).strip("_-. ") for name in names}
    shortest = min(stems, key=len)
    if shortest and all(stem.startswith(shortest) for stem in stems):
        return shortest
    return "code"


class GamingConfig(Section):
    """The settings of `audit_gaming`. The arguments are the keys of `[gaming]` in docs/config.md.

    Example:
        >>> config = GamingConfig(agent="branch", outcome="waived", covariates=["income", "debt"])
    """

    agent: str
    """Who reports: a plan, a hospital, a branch."""
    outcome: str | list[str] | None = None
    """What they report, yes/no or a non-negative number. A list audits each."""
    codes: str | list[str] | None = None
    """Instead of `outcome`: the column of codes, with one row a claim line; or, with one row a claim, several columns
    or a pattern such as `"dx_*"`. Every common code is audited."""
    code_groups: str | None = None
    """A file with the columns `code` and `group`. A group is audited as one code."""
    levels: str | list[list[str]] | None = None
    """Families of `codes`, each cheapest first; or a file with the columns `family`, `level` and `code`."""
    prices: str | None = None
    """A file with the columns `code` and `price`. By default, what peers were paid. Without `paid`, a row's payment
    is the sum of its codes' prices."""
    covariates: list[str] = []
    """The case mix: what makes a case truly more likely to have the outcome, and that the agent cannot influence.
    With none, raw rates are compared, and the report says so."""
    peers: str | None = None
    """What kind of agent it is, such as its specialty. Agents are compared only with their own kind."""
    downstream: list[str] = []
    """Downstream outcomes: what a true condition causes and a mere code does not, and the agent cannot shape."""
    paid: str | None = None
    """What was paid for each row. A negative amount is a reversal."""
    verdicts: str | None = None
    """A copy of review.csv with `overpaid` filled in, or a folder or pattern of several."""
    estimators: list[Literal[Causal, Baseline]] = Field(["doubly_robust", "payout"], min_length=1)
    """The first is the headline. Confidence intervals and flags always come from `doubly_robust`."""
    positive: Value | None = None
    """The value that counts as reported, for an outcome that is not yes/no or 1/0."""
    population: Population = "auto"
    """The common population. `auto` is `overlap`, or `stable` with many agents or little overlap."""
    min_rows: int = Field(20, ge=10)
    """An agent with fewer rows (or patients) is not ranked."""
    min_excess: float | None = Field(None, ge=0)
    """The least excess over the median agent that is flagged. By default, any beyond the variation between agents."""
    false_discovery_rate: float = Field(0.05, gt=0, lt=1)
    """Of the flags, over all agents and outcomes (Benjamini-Hochberg)."""
    review: int | None = Field(None, ge=1)
    """How many top agents get a review sample, flagged or not. It is also the k of `p_top`, which is otherwise 5."""
    precision: float = Field(PRECISION, gt=0, lt=1)
    """Samples are sized so that the overpayment's 90% lower bound lies within this share of its estimate."""
    cases: int | None = Field(None, ge=0)
    """A fixed size for every review sample. By default, each has the 20 to 300 cases that `precision` takes."""
    payment: float | None = Field(None, gt=0)
    """Instead of `paid`, the uplift: what one report, or one unit of the outcome, adds to the payment."""
    reward_power: float = Field(0, ge=0, le=1)
    """For the bound on deterrence: the reward is rate^power, or at 0, its logarithm."""
    cost_power: float = Field(2, gt=1)
    """For the bound on deterrence: the cost is overstatement^power."""
    attributes: str | None = None
    """A file with one row an agent, whose other columns are correlated with the ranking."""
    sensitivity: bool = True
    """Rank again without each covariate. Past ten covariates, the least influential are not refitted."""
    by_period: bool = True
    """Rank within each of the last 12 periods too."""

    @field_validator("levels", mode="before")
    @classmethod
    def _families_of_text(cls, levels: object) -> object:
        """A code may be typed as a number, and a single family without its outer brackets."""
        if not isinstance(levels, list):
            return levels
        if not any(isinstance(family, list) for family in levels):
            levels = [levels]
        if not all(isinstance(family, list) and len(family) > 1 for family in levels):
            raise ValueError('write each family as a list of two or more codes, as in [["99212", "99213"]]')
        return [list(map(str, family)) for family in levels]

    @model_validator(mode="after")
    def _one_part_each(self) -> Self:
        if (self.outcome is None) == (self.codes is None):
            raise ValueError("give either outcome or codes")
        if self.paid and self.payment:
            raise ValueError("give either paid or payment")
        if self.prices and self.payment:
            raise ValueError("give either prices or payment")
        if self.codes == []:
            raise ValueError("name at least one column in codes")
        if (self.levels or self.prices or self.code_groups) and not self.codes:
            raise ValueError("levels, prices and code_groups need codes")
        named = self.role_columns + self.covariates
        for name in sorted(named):
            if named.count(name) > 1:
                raise ValueError(f"{name!r} is named twice among agent, outcome, codes, downstream and covariates")
        repeats_estimator = len(set(self.estimators)) < len(self.estimators)
        if self.outcome == [] or repeats_estimator:
            raise ValueError("name at least one outcome, and each estimator once")
        return self

    @property
    def outcomes(self) -> list[str]:
        if isinstance(self.outcome, str):
            return [self.outcome]
        return self.outcome or []

    @property
    def code_columns(self) -> list[str]:
        """Names and patterns."""
        if isinstance(self.codes, str):
            return [self.codes]
        return self.codes or []

    @property
    def has_several_code_columns(self) -> bool:
        """A pattern counts as several, however many it matches in one period."""
        return len(self.code_columns) > 1 or any(map(is_pattern, self.code_columns))

    @property
    def codes_name(self) -> str | None:
        return codes_name(self.codes) if self.codes else None

    @property
    def has_payments(self) -> bool:
        """Whether each row has its own."""
        return bool(self.paid or self.prices)

    @property
    def top(self) -> int:
        """How many agents count as the top of a ranking."""
        return self.review or TOP

    @property
    def role_columns(self) -> list[str]:
        """Without those that a pattern matches."""
        reported = [name for name in self.code_columns if not is_pattern(name)]
        return [self.agent, *self.outcomes, *reported, *self.downstream]

    @property
    def columns(self) -> list[str]:
        """All but the covariates. `peers` may be a covariate too, and `paid` an outcome."""
        columns = self.role_columns
        for name in (self.peers, self.paid):
            if name and name not in columns:
                columns.append(name)
        return columns
