"""What the pages call agents, outcomes and money."""

from dataclasses import dataclass
from functools import cached_property

from auditloop.audits.gaming.config import TOP
from auditloop.audits.gaming.inputs.families import LEVELS
from auditloop.audits.gaming.report import phrases
from auditloop.audits.gaming.report.messages import peers_as_covariate
from auditloop.core.values import show_money
from auditloop.core.wording.figures import span
from auditloop.core.wording.names import Names, capital
from auditloop.reports.kit.view import Row, Source

REVIEW_FILE = "review.csv"
TERMS = {
    "agent": "one of those who report cases, and are compared here",
    "peers": "the other agents that it is compared with",
    "case mix": "how sick or risky an agent's cases are, as far as the data records it",
    "at stake": "paid beyond what was due, if peers' reports for the same cases are right",
    "overpayment": "what reviewers found to have been paid beyond what was due",
    "later outcome": "something that a genuine condition leads to and a mere code does not, such as an admission",
    "material excess": "your limit, or else twice the peers' odds of a report, 10% to 50% more of an amount, or a "
    "fifth of the cases raised by one level",
    "standard price": "a code's listed price, or else what peers were paid for it",
}


@dataclass(frozen=True)
class GamingWording:
    source: Source

    @property
    def settings(self) -> Row:
        return self.source.config["gaming"]

    @property
    def top(self) -> int:
        return self.settings.get("review") or TOP

    @property
    def has_flag_limits(self) -> bool:
        """Older runs did not store them."""
        agents = self.source.read("gaming_agents")
        stored = {"excess_limit", "own_limit"}.intersection(agents.column_names)
        return any(agents[name].null_count < len(agents) for name in stored)

    @property
    def names(self) -> Names:
        return self.source.names

    @cached_property
    def covariates(self) -> list[str]:
        """What was adjusted for. That includes `peers`, if it describes the case."""
        covariates = list(self.settings.get("covariates", []))
        if self.source.rows("findings", kind=[peers_as_covariate.kind]):
            covariates.append(self.settings["peers"])
        return list(dict.fromkeys(covariates))

    @property
    def kind(self) -> str:
        """Such as "plan"."""
        return self.names.kind(self.settings["agent"])

    @property
    def heading(self) -> str:
        """Of a column of agents."""
        return capital(self.kind)

    def agent(self, agent: str) -> str:
        """In a sentence."""
        return self.names.agent(self.settings["agent"], agent)

    def listed(self, agent: str) -> str:
        """In a table or a chart."""
        return self.names.value(self.settings["agent"], agent)

    def peers(self, group: str | None) -> str | None:
        if not group:
            return None
        return self.names.value(self.settings["peers"], group)

    def outcome(self, outcome: str) -> str:
        codes = self.settings.get("codes")
        return phrases.outcome_name(self.names, codes, outcome)

    def quoted_outcome(self, outcome: str) -> str:
        return phrases.quoted_outcome(self.names, self.settings.get("codes"), outcome)

    def amount(self, amount: float, down: bool = False) -> str:
        """With the currency. A lower bound is rounded `down`."""
        return show_money(amount, self.source.currency, down)

    def money(self, row: Row) -> tuple[str, str]:
        """What is at stake, and its interval."""
        amount = max(0, row["excess_payment"])
        return self.amount(amount), money_interval(row["payment_low"], row["payment_high"])

    def niche(self, flag: Row) -> str | None:
        """The condition that holds most of a flag's excess, unless too few cases meet it to be shown."""
        if flag["niche_covariate"] is None:
            return None
        n_cases = flag["n"] * flag["niche_cases"]
        if n_cases < self.source.min_cell:
            return None
        return phrases.named_condition(
            self.names,
            covariate=flag["niche_covariate"],
            relation=flag["niche_relation"],
            value=flag["niche_value"],
        )


def flagged_rows(source: Source, agents: list[str]) -> list[Row]:
    """These agents' flags: their rows of gaming_agents, and of gaming_levels with the same names for what both have."""
    flags = source.rows("gaming_agents", flagged=[True], agent=agents)
    if "levels" not in source.config["gaming"]:
        return flags
    for row in source.rows("gaming_levels", flagged=[True], agent=agents):
        like_the_others = {"outcome": LEVELS, "q_value": row["p_value"], "niche_covariate": None, "e_value_flag": None}
        flags.append(row | like_the_others)
    return flags


def is_on_levels(flag: Row) -> bool:
    return "raised_share" in flag


def money_interval(low: float, high: float) -> str:
    return span(max(0, low), max(0, high), show_money)


def counted_reviews(source: Source) -> list[Row]:
    """One for each agent and outcome: its largest sample's row of gaming_overpayment, with the counts of its total."""
    totals: dict[tuple, Row] = {}
    for review in source.rows("gaming_overpayment"):
        if not review["n_reviewed"] or review["in_total"] is False:
            continue
        first = review | {"n_samples": 0, "n_reviewed": 0, "n_overpaid": 0}
        total = totals.setdefault((review["agent"], review["outcome"]), first)
        total["n_samples"] += 1
        total["n_reviewed"] += review["n_reviewed"]
        total["n_overpaid"] += review["n_overpaid"] or 0
        total["confirmed"] = total["confirmed"] or review["confirmed"]
        total["reason"] = total["reason"] or review["reason"]
    return list(totals.values())


def n_to_review(source: Source) -> int:
    """The cases with no verdict in the review file, which a run has if it has a list of suspects."""
    if not source.has("gaming_suspects"):
        return 0
    n_reviewed = sum(sample["n_reviewed"] for sample in samples_to_review(source))
    return len(source.read("gaming_review")) - n_reviewed


def samples_to_review(source: Source) -> list[Row]:
    if not source.has("gaming_samples"):
        return []
    return source.rows("gaming_samples")
