"""A finding's figures on the first screen, each with its unit."""

from collections.abc import Callable

from auditloop.audits.fairness.methods.error_rates import ERRORS
from auditloop.audits.fairness.report.phrases import in_units
from auditloop.audits.fairness.report.stored import StoredGaps
from auditloop.audits.fairness.report.vocabulary import vocabulary_of
from auditloop.core.findings import CROSSED
from auditloop.core.values import quoted
from auditloop.core.wording.figures import beside, ratio_limit, span
from auditloop.reports.kit.headlines import confidence_text
from auditloop.reports.kit.view import Row, having

_IN_POINTS = (*ERRORS, "calibration")
_BRIEFLY = {
    "impact_ratio": "impact ratio {}",
    "refusal_ratio": "{denial_rate} {} times as high",
    "wrongly_refused": "wrongly refused {} more often",
    "wrongly_accepted": "wrongly accepted {} more often",
    "calibration": "true outcomes differ by {} at the same score",
    "adjusted_odds_ratio": "odds ratio {} after controls",
    "amount_gap": "worse terms by {}",
}
HEADLINE_CHECKS = tuple(_BRIEFLY)


class FindingFigures:
    """An amount is judged in standard deviations. It is told in its own units, where the tables give their size."""

    def __init__(self, finding: Row, stored: StoredGaps) -> None:
        self.finding = finding
        self.stored = stored
        self.difference = stored.difference_of(finding)
        self.show: Callable[[float], str] = beside(finding["limit"])
        self.unit = ""
        self.standard_deviation = self._standard_deviation()
        if finding["check"] in _IN_POINTS:
            self.show = self._in_points
            self.unit = " points"
        elif self.difference and self.standard_deviation:
            amount = stored.source.names.column(self.difference["outcome"])
            self.show = self._in_units
            self.unit = f" in {amount}"
        elif finding["check"] == "amount_gap":
            self.unit = " standard deviations"

    def limit(self) -> str:
        limit = self.finding["limit"]
        if self.standard_deviation:
            return f"{limit:g} standard deviations, which is {self.show(limit)}{self.unit}"
        if self.finding["check"] in _IN_POINTS:
            limit *= 100
        if not self.unit:
            return ratio_limit(limit)
        return f"{limit:g}{self.unit}"

    def confidence_interval(self) -> str:
        finding = self.finding
        if self.difference and finding["low"] is None:
            return "Too few cases can be compared for a verdict"
        qualifier = self.unit + self._multiplicity()
        if not qualifier or finding["low"] is None:
            return confidence_text(finding, beside(finding["limit"]))
        ends = span(finding["low"], finding["high"], self.show)
        interval = f"95% confidence interval: {ends}{qualifier}"
        if finding["status"] == "undetermined":
            return f"{interval}, which does not settle it"
        return interval

    def briefly(self) -> str:
        """For a related finding. One that has not crossed its limit says so."""
        finding = self.finding
        who = self.stored.source.who(finding)
        vocabulary = vocabulary_of(self.stored.source.config)
        if finding["value"] is None:
            told = "refused where the reference group never is"
        else:
            figure = self.show(finding["value"]) + self.unit
            told = _BRIEFLY[finding["check"]].format(figure, denial_rate=vocabulary.denial_rate)
        if finding["detail"] and self.stored.step_of(finding):
            told = self._at_its_step()
        if finding["status"] in CROSSED:
            return f"{who}, {told}"
        if finding["status"] == "ok":
            return f"{who}, {told} (within the limit)"
        return f"possibly {who} ({told}, which is not settled)"

    def _at_its_step(self) -> str:
        finding = self.finding
        if finding["value"] is None:
            return f"decisions {finding['detail']}, which the reference group never has"
        figure = self.show(finding["value"])
        if finding["check"] == "impact_ratio":
            return f"impact ratio {figure} for {quoted(finding['detail'])}"
        return f"decisions {finding['detail']} {figure} times as often"

    def _multiplicity(self) -> str:
        """A finding's interval holds for all the groups at once, and so is wider than that of the section's table."""
        if self.difference is None:
            return ""
        compared = having(
            self.stored.differences,
            attribute=self.difference["attribute"],
            outcome=self.difference["outcome"],
        )
        if len(compared) < 2:
            return ""
        return " (for all groups at once, so wider than in the section's table)"

    def _standard_deviation(self) -> float | None:
        """Rounded figures do not give it."""
        row = self.difference
        if row is None or self.finding.get("withheld") or not row["standardised"]:
            return None
        return row["estimate"] / row["standardised"]

    def _in_points(self, gap: float) -> str:
        show = beside(self.finding["limit"], as_percent=True)
        return show(gap).removesuffix("%")

    def _in_units(self, gap: float) -> str:
        assert self.standard_deviation
        return in_units(gap * self.standard_deviation)
