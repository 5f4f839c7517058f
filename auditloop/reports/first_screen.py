"""What a run's page begins with: what crosses a limit, what else is worth a look, and what is undetermined."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from auditloop.audits import registry
from auditloop.core.findings import ABOUT_THE_INPUT, CROSSED, audit_of
from auditloop.core.wording.figures import count, in_unit
from auditloop.core.wording.names import parts_of
from auditloop.reports.blind_spots import blind_spots
from auditloop.reports.kit.headlines import Headline, confidence_text, harm_of
from auditloop.reports.kit.view import Row, Source, having, is_small
from auditloop.reports.messages import check_of, for_page
from auditloop.reports.over_time import headlines_over_time
from auditloop.store.manifest import Manifest

MAX_ITEMS = 6
MAX_NOTABLE = 4


@dataclass(frozen=True)
class FirstScreen:
    """
    Args:
        items: The gravest headlines that cross a limit, in order of harm.
        n_more: How many further ones are left to their sections.
        notable: The gravest headlines that cross none, and every significant gap that does not.
        n_more_notable: How many further ones are left to their sections.
        undetermined: By audit, how many of all the run's findings are.
        unseen: If no limit is crossed, what the run cannot rule out.
        notices: The audits' facts that no limit judges.
    """

    items: list[Headline]
    n_more: int
    notable: list[Headline]
    n_more_notable: int
    undetermined: Counter[str]
    unseen: list[str]
    notices: list[str]

    @property
    def keys(self) -> set[str]:
        """Of the findings that its headlines tell."""
        return _keys_of(self.items + self.notable)

    @property
    def sentences(self) -> set[str]:
        """Those that a section need not repeat."""
        sentences = {item.says for item in self.items}
        return sentences.union(self.unseen)


def is_doubt(finding: Row) -> bool:
    """Of how the data or the model was understood, on which every other finding rests."""
    return finding["audit"] in ABOUT_THE_INPUT and finding["status"] == "warn"


def first_screen(manifest: Manifest, source: Source, findings: list[Row], audits: Sequence[str]) -> FirstScreen:
    """`findings` are all the run's, in the reader's names. `audits` are those that succeeded."""
    items = []
    notable = []
    for headline in _headlines(manifest, source, audits):
        if headline.is_crossed:
            items.append(headline)
        else:
            notable.append(headline)
    unseen = []
    if findings and not items:
        unseen = blind_spots(source, findings, audits)
    undetermined = having(findings, status="undetermined")
    notices = []
    for audit in registry.in_order(list(audits)):
        notices += audit.notices(source)
    shown = notable[:MAX_NOTABLE]
    shown += [headline for headline in notable[MAX_NOTABLE:] if headline.is_significant]
    return FirstScreen(
        items=items[:MAX_ITEMS],
        n_more=len(items[MAX_ITEMS:]),
        notable=_without_repeats(shown),
        n_more_notable=len(notable) - len(shown),
        undetermined=Counter(finding["audit"] for finding in undetermined),
        unseen=unseen,
        notices=notices,
    )


def _headlines(manifest: Manifest, source: Source, audits: Sequence[str]) -> list[Headline]:
    """The audits', one for each crossed finding that is in none of those, and the monitor's."""
    headlines: list[Headline] = []
    for audit in registry.in_order(list(audits)):
        headlines.extend(audit.headlines(source))
    covered = _keys_of(headlines)
    for stored in source.rows("findings", status=CROSSED):
        finding = for_page(stored, source)
        if finding["key"] in covered or is_doubt(finding):
            continue
        headlines.append(_as_stored(finding, source))
    headlines = headlines_over_time(headlines, source, manifest)
    headlines.sort(key=_priority)
    return _with_remedies(headlines)


def _without_repeats(notable: list[Headline]) -> list[Headline]:
    """A group's gap may be told both before and after controls. Its cause and next step are told once."""
    first_of_group: dict[tuple, Headline] = {}
    told = []
    for headline in notable:
        lead = headline.findings[0]
        first = first_of_group.setdefault((lead["attribute"], lead["group"]), headline)
        if first is not headline and first.is_significant and first.next_step == headline.next_step:
            why = headline.why.removesuffix(first.why).rstrip()
            headline = replace(headline, why=why, next_step="")
        told.append(headline)
    return told


def _keys_of(headlines: list[Headline]) -> set[str]:
    keys = set()
    for headline in headlines:
        keys.update(headline.keys)
    return keys


def _priority(headline: Headline) -> tuple:
    return (
        not headline.is_crossed,
        headline.is_assumed,
        headline.status != "fail",
        -headline.harm,
    )


def _as_stored(finding: Row, source: Source) -> Headline:
    next_step = check_of(finding, source.config).next_step or "Read its section."
    if is_small(finding, source.min_cell):
        next_step += " The stored tables have its figures."
        return Headline([finding], finding["message"], next_step=next_step)
    how_many = ""
    if finding["affected"]:
        how_many = f"{count(finding['affected'])} people or cases"
    show = in_unit(finding["unit"], finding["limit"])
    return Headline(
        findings=[finding],
        says=finding["message"],
        sure=confidence_text(finding, show),
        how_many=how_many,
        next_step=next_step,
        harm=harm_of(finding),
    )


def _with_remedies(headlines: list[Headline]) -> list[Headline]:
    """A headline that `mends` an attribute becomes the next step of the gap that it narrows, if that has an item."""
    headlines = list(headlines)
    remedies = [headline for headline in headlines if headline.mends]
    for remedy in remedies:
        mended = [headline for headline in headlines if _is_mended_by(headline, remedy)]
        if not mended:
            continue
        headline = min(mended, key=partial(_distance, remedy))
        headlines[headlines.index(headline)] = replace(
            headline,
            findings=[*headline.findings, *remedy.findings],
            next_step=f"{remedy.says} {remedy.next_step}",
            file=remedy.file or headline.file,
            facts=[*headline.facts, *remedy.facts],
        )
        headlines.remove(remedy)
    return headlines


def _is_mended_by(headline: Headline, remedy: Headline) -> bool:
    """By its leading finding, which is the one that the item tells."""
    if headline.mends or headline.is_assumed or not headline.is_crossed:
        return False
    lead = headline.findings[0]
    if remedy.mends_checks and _check_name(lead) not in remedy.mends_checks:
        return False
    columns = dict(parts_of(lead["attribute"], None))
    return remedy.mends == lead["attribute"] or remedy.mends in columns


def _distance(remedy: Headline, headline: Headline) -> tuple[bool, bool, int]:
    """The attribute itself comes before an intersection, and the whole decision before a step of it."""
    lead = headline.findings[0]
    rank = remedy.mends_checks.index(_check_name(lead)) if remedy.mends_checks else 0
    return lead["attribute"] != remedy.mends, bool(lead["detail"]), rank


def _check_name(finding: Row) -> str:
    return f"{audit_of(finding)}.{finding['check']}"
