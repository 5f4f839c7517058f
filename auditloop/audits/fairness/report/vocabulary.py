"""The words of hiring and lending, and neutral ones for where nobody applied: a search, an inspection or a block."""

from dataclasses import dataclass

from auditloop.core.trades import trade_of


@dataclass(frozen=True)
class Vocabulary:
    has_applicants: bool
    denial_rate: str
    selection_rate: str
    n_cases: str  # this and the next are headings
    n_selected: str
    justification: str

    @property
    def a_denial_rate(self) -> str:
        article = "an" if self.denial_rate[0] in "aeiou" else "a"
        return f"{article} {self.denial_rate}"


OF_APPLICANTS = Vocabulary(
    has_applicants=True,
    denial_rate="denial rate",
    selection_rate="selection rate",
    n_cases="Number of applicants",
    n_selected="Number selected",
    justification="a business need",
)
_OF_CASES = Vocabulary(
    has_applicants=False,
    denial_rate="adverse decision rate",
    selection_rate="favourable rate",
    n_cases="Number of cases",
    n_selected="Number favourable",
    justification="a legitimate reason",
)


def vocabulary_in(trade: str) -> Vocabulary:
    return _OF_CASES if trade in ("inspection", "fraud") else OF_APPLICANTS


def vocabulary_of(config: dict) -> Vocabulary:
    """Of a stored run's config."""
    return vocabulary_in(trade_of(config))
