"""What the pages say of the size of review samples: their precision, and how many more cases a weak bound needs."""

from functools import partial

from auditloop.audits.gaming.methods.money.sample_size import MAX_CASES
from auditloop.audits.gaming.report import messages
from auditloop.audits.gaming.report.dossiers import GridColumns
from auditloop.audits.gaming.report.phrases import whole_percent
from auditloop.audits.gaming.report.wording import GamingWording, samples_to_review
from auditloop.core.findings import Finding
from auditloop.core.wording.figures import NOTHING, count
from auditloop.core.wording.names import capital
from auditloop.reports.kit.view import MAX_ROWS, Grid, Row, having, plain

_ADVICE = (messages.more_cases, messages.more_cases_drawn, messages.draw_more_cases, messages.larger_sample)


def sample_grid(wording: GamingWording) -> Grid:
    """In the order of the review file."""
    columns: GridColumns = {
        wording.heading: plain("agent", wording.listed),
        "On": plain("outcome", wording.outcome),
        "Cases to pull": _cases_to_pull,
        "Expected precision": plain("precision", _precision),
        "Note": partial(_note, wording.settings),
    }
    return wording.source.grid(samples_to_review(wording.source), columns, labels=2)


def _cases_to_pull(sample: Row) -> str:
    n_waiting = count(sample["n_drawn"] - sample["n_reviewed"])
    if sample["n_reviewed"]:
        return f"{n_waiting} more, of {sample['n_drawn']:,}"
    return n_waiting


def _precision(precision: float | None) -> str:
    return NOTHING if precision is None else whole_percent(precision)


def _note(settings: Row, sample: Row) -> str:
    if sample["precision"] is None:
        return "not flagged: a probe"
    if sample["precision"] == 0:
        return "all its cases"
    is_capped = sample["n_drawn"] == MAX_CASES and not settings.get("cases")
    if is_capped and sample["precision"] > settings["precision"]:
        return "at the cap; gaming.cases draws more"
    return NOTHING


def more_cases_advice(wording: GamingWording, overpayment: Row) -> str:
    """What a finding says of its weak bound, if it has one."""
    finding = Finding.of_row(overpayment, messages.TEMPLATES)
    advice = [sequel for sequel in finding.says.sequels if sequel.template in _ADVICE]
    return " ".join(sequel.render(finding, wording.names) for sequel in advice)


def advice_on_weak_bounds(wording: GamingWording) -> list[str]:
    told = []
    for finding in having(wording.source.findings("gaming"), check="overpayment"):
        advice = more_cases_advice(wording, finding)
        if advice:
            agent = capital(wording.agent(finding["group"]))
            told.append(f"{agent}, on {wording.quoted_outcome(finding['detail'])}: {advice}")
    return told[:MAX_ROWS]
