"""The gaming audit's items of the first screen: the money in all, each suspect, and what reviews found of others."""

import math
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property

from auditloop.audits.gaming.report import phrases
from auditloop.audits.gaming.report.levels import excess_interval
from auditloop.audits.gaming.report.messages import TEMPLATES, reviewed
from auditloop.audits.gaming.report.phrases import whole_percent
from auditloop.audits.gaming.report.samples import more_cases_advice
from auditloop.audits.gaming.report.wording import (
    REVIEW_FILE,
    GamingWording,
    counted_reviews,
    flagged_rows,
    is_on_levels,
    money_interval,
    n_to_review,
)
from auditloop.core.findings import CROSSED
from auditloop.core.wording.figures import count, number, percent, span
from auditloop.core.wording.names import capital
from auditloop.reports.kit.headlines import Headline
from auditloop.reports.kit.view import Row, Source, having
from auditloop.stats.estimate import Z

MAX_SUSPECTS = 30
INTERVAL = "95% confidence interval"
REVIEW_IT = "Review a random sample of its cases."
DRAW_A_SAMPLE = (
    f"{REVIEW_IT} A report has one only if its own rows flag the agent, so run the audit on all rows, or with a "
    "data.lookback that reaches the onset."
)


def build(source: Source) -> list[Headline]:
    wording = GamingWording(source)
    findings = source.findings("gaming")
    by_agent = defaultdict(list)
    for finding in findings:
        if finding["group"] is not None and finding["status"] != "ok":
            by_agent[finding["group"]].append(finding)
    flagged = [agent for agent, of_agent in by_agent.items() if having(of_agent, check="excess")]
    suspects = flagged[:MAX_SUSPECTS]
    flags = flagged_rows(source, suspects)
    reviews = counted_reviews(source)
    items = []
    for agent, of_agent in by_agent.items():
        if agent in suspects:
            suspect = _SuspectItem(
                wording=wording,
                findings=of_agent,
                flags=having(flags, agent=agent),
                reviews=having(reviews, agent=agent),
            )
            items.append(suspect.headline())
        else:
            items += _of_other_agent(wording, of_agent)
    for total in having(findings, check="at_stake"):
        items.append(_total(wording, total, findings, items))
    return items


def _harm(money: float | None, cases: float | None = None) -> float:
    """About as `harm_of` has it, if a case is worth a hundred or so."""
    if money is not None:
        return 0.45 * math.log10(10 + max(0, money))
    return 0.7 * math.log10(10 + max(0, cases or 0))


def _total(wording: GamingWording, total: Row, findings: list[Row], items: list[Headline]) -> Headline:
    """It stands above the agents whose money it adds up."""
    source = wording.source
    agents = set()
    for finding in having(findings, check="excess"):
        if finding["status"] in CROSSED:
            agents.add(finding["group"])
    n_agents = phrases.counted(len(agents), "agent")
    harm = max([item.harm for item in items], default=_harm(total["low"]))
    amount = wording.amount(total["value"])
    interval = money_interval(total["low"], total["high"])
    headline = Headline(
        findings=[total],
        says=f"About {amount} is at stake in all, with {n_agents}.",
        sure=f"{INTERVAL}: {interval}",
        how_many=f"{n_to_review(source):,} cases were drawn for review",
        next_step="Pull the sampled cases, and enter what was overpaid, in",
        harm=harm + 1e-6,
        since="See each below",
        file=REVIEW_FILE,
    )
    if n_to_review(source):
        return headline
    if counted_reviews(source):
        return replace(headline, how_many="No drawn case waits for a verdict", next_step="See each below.", file=None)
    next_step = "Review a random sample of each one's cases."
    return replace(headline, how_many="No cases were drawn for review", next_step=next_step, file=None)


def _of_other_agent(wording: GamingWording, findings: list[Row]) -> list[Headline]:
    """An agent that has no item as a suspect may still be shown to be overpaid, or to make false reports."""
    items = []
    for finding in findings:
        if finding["status"] not in CROSSED:
            continue
        if finding["check"] == "overpayment":
            items.append(_overpayment(wording, finding))
        elif finding["check"] == "misreporting":
            items.append(_misreporting(wording.source, finding))
    return items


def _overpayment(wording: GamingWording, finding: Row) -> Headline:
    """Its bound is one-sided, at 90%."""
    estimate = finding["value"]
    bound = finding["low"]
    n_cases = finding["affected"]
    says = wording.source.statement(finding, TEMPLATES)
    if estimate is not None and finding["kind"] == reviewed.kind:
        says += f" Over all such cases, that is about {wording.amount(estimate)}."
    sure = ""
    if bound is not None:
        sure = f"At least {wording.amount(bound, down=True)}, with 90% confidence"
    return Headline(
        findings=[finding],
        says=says,
        sure=sure,
        how_many=f"{count(n_cases)} cases" if n_cases else "",
        next_step=_recover(wording, finding),
        harm=_harm(bound, n_cases),
        since="Over the cases that its sample was drawn from",
    )


def _misreporting(source: Source, finding: Row) -> Headline:
    n_reports = finding["affected"]
    low = finding["low"]
    n_false = low * (n_reports or 0)
    interval = span(low, finding["high"], whole_percent)
    return Headline(
        findings=[finding],
        says=source.statement(finding, TEMPLATES),
        sure=f"{INTERVAL}: {interval}",
        how_many=f"{count(n_reports)} reports" if n_reports else "",
        next_step=REVIEW_IT,
        harm=_harm(None, n_false),
    )


def _recover(wording: GamingWording, overpayment: Row) -> str:
    if overpayment["low"] is None:
        return "Enter what each reviewed case was overpaid, to learn how much it is in all."
    amount = wording.amount(overpayment["low"], down=True)
    outcome = wording.quoted_outcome(overpayment["detail"])
    demand = (
        f"Ask for at least {amount} back: the overpayment on {outcome} in the periods that were sampled is that or "
        "more, with 90% confidence. Any other period needs a review of its own."
    )
    return f"{demand} {more_cases_advice(wording, overpayment)}".strip()


@dataclass(frozen=True)
class _SuspectItem:
    """One flagged agent, led by the flag with the most at stake."""

    wording: GamingWording
    findings: list[Row]  # those that are not `ok`
    flags: list[Row]  # of gaming_agents
    reviews: list[Row]  # as `counted_reviews` gives them

    @cached_property
    def lead(self) -> Row:
        return having(self.findings, check="excess")[0]

    @cached_property
    def flag(self) -> Row:
        return having(self.flags, outcome=self.lead["detail"])[0]

    @cached_property
    def is_binary(self) -> bool:
        summaries = self.wording.source.rows("gaming_summary", outcome=[self.flag["outcome"]])
        return summaries[0]["binary"]

    @property
    def has_money(self) -> bool:
        amount = self.flag["excess_payment"] or 0
        return amount > 0 and self.flag["payment_low"] is not None

    def headline(self) -> Headline:
        others = [finding for finding in self.findings if finding is not self.lead]
        next_step, file = self._next_step()
        return Headline(
            findings=[self.lead, *others],
            says=self._says(),
            sure=self._sure(),
            how_many=self._how_many(),
            next_step=next_step,
            harm=self._harm(),
            why=self._why(),
            also=self._also(),
            since=self._since(),
            file=file,
        )

    def _harm(self) -> float:
        """By its money in all, so that the first screen, the list of suspects and the review file have one order."""
        amounts = [flag["excess_payment"] for flag in self.flags if flag["excess_payment"] is not None]
        if amounts:
            return _harm(sum(amounts))
        return max(_harm(None, flag["excess_cases"]) for flag in self.flags)

    def _rate(self, rate: float | None) -> str:
        return percent(rate) if self.is_binary else number(rate)

    def _says(self) -> str:
        flag = self.flag
        agent = capital(self.wording.agent(flag["agent"]))
        if is_on_levels(flag):
            shift = phrases.level_shift(flag["onset"], flag["excess_since"], flag["raised_share"], flag["in_money"])
            says = f"{agent} bills higher levels than its peers. {shift}"
        else:
            says = f"{agent} reports {self._comparison()}."
        if self.has_money:
            amount, _ = self.wording.money(flag)
            says += f" About {amount} is at stake."
        return says

    def _comparison(self) -> str:
        flag = self.flag
        outcome = self.wording.quoted_outcome(flag["outcome"])
        observed = self._rate(flag["observed_rate"])
        expected = self._rate(flag["expected_rate"])
        reports = f"a mean {outcome} of {observed}"
        if self.is_binary:
            reports = f"{outcome} in {observed} of its cases"
        rows = " over all the audited periods" if flag["onset"] else ""
        return f"{reports}{rows}, where its peers would report {expected}"

    def _sure(self) -> str:
        if self.has_money:
            _, interval = self.wording.money(self.flag)
            return f"{INTERVAL} of the money: {interval}"
        if is_on_levels(self.flag):
            return f"{INTERVAL} of its excess over all the audited rows: {excess_interval(self.flag)}"
        interval = span(self.flag["observed_low"], self.flag["observed_high"], self._rate)
        return f"{INTERVAL} of what it reports: {interval}"

    def _how_many(self) -> str:
        cases = f"{count(self.flag['n'])} cases"
        excess = self.flag["excess_cases"] or 0
        if is_on_levels(self.flag):
            since = f" since {self.flag['onset']}" if self.flag["onset"] else ""
            return f"About {count(excess)} levels more than expected, in its {count(self.flag['n_since'])} cases{since}"
        if self.is_binary and excess > 0 and self.flag["onset"]:
            return f"About {count(excess)} more reports than expected since {self.flag['onset']}, of {cases} in all"
        if self.is_binary and excess > 0:
            return f"About {count(excess)} more reports than expected, in {cases}"
        return cases

    def _since(self) -> str:
        """With no periods to scan, it is left to the monitor."""
        flag = self.flag
        if flag["onset"]:
            return f"From {flag['onset']}"
        if self.wording.source.rows("gaming_trends", agent=[flag["agent"]]):
            return "No start was found in these periods"
        return ""

    def _also(self) -> list[str]:
        related = []
        for flag in self.flags:
            if flag is self.flag:
                continue
            outcome = self.wording.quoted_outcome(flag["outcome"])
            told = f"it also stands out on {outcome}"
            if flag["withheld"]:
                told += ", which may be innocent"
            related.append(told)
        return related

    def _next_step(self) -> tuple[str, str | None]:
        """With the file that it needs."""
        overpayments = having(self.findings, check="overpayment", status="warn")
        if overpayments:
            largest = max(overpayments, key=lambda finding: finding["low"] or 0)
            return _recover(self.wording, largest), None
        reviews = having(self.reviews, outcome=self.flag["outcome"])
        if reviews and reviews[0]["reason"] is None:
            return "Its review is complete. Close the item, or review a larger sample.", None
        if not n_to_review(self.wording.source):
            return REVIEW_IT, None
        if reviews:
            return "Finish the review of its cases in", REVIEW_FILE
        return "Pull its cases in", REVIEW_FILE

    def _why(self) -> str:
        sentences = [self._review_result(), self._downstream_result()]
        if not any(sentences) and not self.wording.covariates:
            sentences = ["The cause is not known. Case mix was not adjusted for: riskier cases would look the same."]
        if not any(sentences):
            sentences = ["The cause is not known. Cases that differ in an unrecorded way would look the same."]
        niche = self.wording.niche(self.flag)
        if niche:
            sentences.insert(0, f"Most of the excess is in cases where {niche}.")
        return " ".join(filter(None, sentences))

    def _review_result(self) -> str:
        """That of the leading flag, or else the largest."""
        reviews = having(self.reviews, outcome=self.flag["outcome"]) or self.reviews
        if not reviews:
            return ""
        review = reviews[0]
        outcome = self.wording.quoted_outcome(review["outcome"])
        n_overpaid = review["n_overpaid"]
        opening = f"The {'review' if review['n_samples'] == 1 else 'reviews'} of {outcome} found"
        cases = phrases.counted(review["n_reviewed"], "sampled case")
        if not n_overpaid:
            return f"{opening} no overpayment in {cases}."
        result = f"{opening} an overpayment in {n_overpaid:,} of {cases}"
        if review["confirmed"]:
            return f"{result}."
        return f"{result}, but underpayments offset it."

    def _downstream_result(self) -> str:
        flag = self.flag
        if flag["explained"]:
            return "Probably a real difference in its cases: their later outcomes are much like those of genuine ones."
        if flag["leans_true"]:
            return "Perhaps a real difference in its cases: their later outcomes are nearer those of genuine ones."
        if flag["withheld"] and not flag["clean_review"]:
            return "Many other agents stand out too, so it may be a different kind of agent from its peers."
        if flag.get("false_share") and flag["false_excess"] > Z * flag["false_excess_error"]:
            return (
                f"The later outcomes of its cases suggest that about {flag['false_share']:.0%} of the excess is false."
            )
        shares = having(self.findings, check="misreporting", status="warn", detail=flag["outcome"])
        if shares:
            share = shares[0]["value"]
            return f"The later outcomes of these cases suggest that about {share:.0%} of the reports are false."
        return ""
