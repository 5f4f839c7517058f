"""What an audit tells the monitor of one period, read from that period's stored tables."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from auditloop.core.excesses import Excesses
from auditloop.core.findings import About, FigureUnit, Limit
from auditloop.stats.estimate import Estimate


@dataclass(frozen=True)
class Reading:
    """One group's or agent's figure in one period.

    Args:
        about: As in the finding on the same question, so that the two have one key.
        value: A share or a mean.
        n: Its rows, by which periods are weighted. None if they are unknown, which weights periods equally.
        size: For a share, its effective sample size.
        error: For a mean, its standard error.
        slack: Its greatest bias: how far from `value` the truth could be at any sample size, as with missing labels.
        group: Its name, where `about` is of all the groups of an attribute.
        is_reference: Whether the others were compared with it in this period.
        robust: The value and standard error by a second method with weaker assumptions, which must bear out the first.
    """

    about: About
    value: float
    n: int | None
    size: float | None = None
    error: float | None = None
    slack: float = 0.0
    group: str | None = None
    is_reference: bool = False
    robust: tuple[float, float] | None = None


@dataclass(frozen=True)
class Watch:
    """The readings of one check, on one attribute or outcome.

    Args:
        check: One of the audit's checks.
        measure: What the figure is, such as "impact ratio".
        form: How the figure comes from the readings. It is each one's `level`, or its `ratio` to or `difference` from
            the reference's. A `shortfall` is that difference with the other sign, and a `distance` is its size.
            An `outlier` is a level that must also exceed the between-agent variation.
        readings: The figures. Either all have a `size`, or all an `error`.
        is_fixed: Whether the user named the reference. If not, it is the best group.
        as_percent: Whether the figure is shown as a percentage.
        limit: The built-in limit, if it depends on the config.
        period: The period that the readings are of, if it is not the run's. Each counts once.
        least: For an outlier, the least level that is worth a finding.
        matters: For an outlier under a limit of 0, the level that must be ruled out for it to be `ok`.
        excesses: For outliers, a table in place of `readings`.
        unit: Of the figure, as in its finding. By default a `share`, a `ratio` or a `number`.
        is_log: Whether the readings of a level or a ratio are logarithms, which are pooled as such.
        limit_scale: What a limit of 1 comes to in the figure's unit, if the limit is in standard deviations.
        is_judged: Whether the run asked this question. If not, it is watched only once an earlier run has.
        closes_with: The check whose harm this one is a symptom of. Its breach of the same group and detail begins
            no earlier than that one's, and ends with it.
        unknown: For shares that are compared, those of the rows of unknown group. A comparison that they could tip
            past its limit is not `ok`.
        at_stake: For a level with one reading, the money that the period adds to a breach.
        needs_both: Whether `robust` is a second figure, and no second estimate. A difference, or a ratio of
            logarithms, is then below parity only if that figure is too.
        if_crossed: A sentence, with no figure in it, that follows a warning on the pooled evidence.
        slack_is_error: For a level, whether `slack` is a sampling error that all periods share, and no bias.
        floor: The least that the figure can truly be, if a reading can fall under that.

    Example:
        >>> wait = Reading(About.one_group("sex", "F"), value=41, n=300, error=1.5)
        >>> Watch("days", "mean wait in days", "level", [wait]).form
        'level'
    """

    check: str
    measure: str
    form: Literal["level", "ratio", "difference", "shortfall", "distance", "outlier"]
    readings: Sequence[Reading]
    is_fixed: bool = False
    as_percent: bool = False
    limit: Limit | None = None
    period: str | None = None
    least: float = 0.0
    matters: float = 0.0
    excesses: Excesses | None = None
    unit: FigureUnit | None = None
    is_log: bool = False
    limit_scale: float | None = None
    is_judged: bool = True
    closes_with: str | None = None
    unknown: Sequence[Reading] = ()
    at_stake: Estimate | None = None
    needs_both: bool = False
    if_crossed: str | None = None
    slack_is_error: bool = False
    floor: float | None = None

    @property
    def attribute(self) -> str | None:
        """The column whose groups or agents it compares."""
        if self.excesses:
            return self.excesses.attribute
        return self.readings[0].about.attribute if self.readings else None
