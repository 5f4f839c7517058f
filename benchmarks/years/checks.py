"""What a played year is held to. Each check yields a sentence for each thing that is wrong.

The `MONTHLY` checks hold on every seed. Those of `AT_THE_END` rest on estimates, so a few seeds fail by chance.
"""

import math
from collections.abc import Iterator, Sequence

import pandas as pd

from auditloop.core.privacy import MIN_CELL
from years.reading import OPEN, Month
from years.script import MONTHS, Harm, Year, label

FIRST_SCREEN = 4  # items, with the related warnings that each lists
MONEY_TOLERANCE = 0.25  # of the truth

Problems = Iterator[str]


def the_store_follows_the_source(year: Year, month: Month) -> Problems:
    if month.exit_code:
        yield f"the command ended with exit code {month.exit_code}"
    for period, sha256 in month.delivered.items():
        if sha256 not in month.sources.get(period, ()):
            yield f"the file of {period} has not been audited as it now is"
    for period in month.sources.keys() - month.delivered.keys():
        yield f"{period} has no file, and still has a current run"


def the_history_agrees_with_the_export(year: Year, month: Month) -> Problems:
    exported = {key for key, row in month.standing.items() if row["status"] in OPEN}
    for key in exported ^ month.history.breaches.keys():
        yield f"{key} is open in only one of the history and the export"
    for key, item in month.history.items.items():
        row = month.standing.get(key)
        if row is None or (item.status, item.onset) != (row["status"], row["onset"]):
            yield f"{key} is {item.status} since {item.onset} in the history, and otherwise in the export"
        elif row["amount"] and not _tells_amount(item.text, row["amount"]):
            yield f"the history does not tell the {row['amount']:,.0f} at stake of {key}"
    for key, item in month.history.breaches.items():
        if not any(link.startswith(f"{item.onset}/") for link in item.links):
            yield f"{key} has no link to the month of its onset"


def the_report_agrees_with_the_history(year: Year, month: Month) -> Problems:
    """A report folds related keys into one item, so it may list fewer."""
    if month.report is None:
        return
    breaches = month.history.breaches
    if breaches and not month.report:
        yield "the report shows none of the open breaches"
    for key, item in month.report.items():
        if key not in breaches:
            if not _is_a_total(key):
                yield f"{key} needs attention in the report, and not in the history"
            continue
        breach = breaches[key]
        is_dated = breach.onset in item.text or len(month.sources) == 1
        if item.status != breach.status or not is_dated:
            yield f"the report does not have {key} as {breach.status} since {breach.onset}"
        amount = month.standing[key]["amount"]
        if amount and not _tells_amount(item.text, amount):
            yield f"the report does not tell the {amount:,.0f} at stake of {key}"


def the_webhook_agrees_with_the_history(year: Year, month: Month) -> Problems:
    """A receiver that opens a ticket on `new` and closes it on `cleared` has one for each open breach, and no other."""
    tickets: dict[str, dict] = {}
    for call in month.calls:
        for item in call["new"]:
            if item["key"] in tickets and call is month.calls[-1]:
                yield f"{item['key']} is called new while it is open"
            tickets[item["key"]] = item
        for item in call["ongoing"]:
            if item["key"] in tickets:
                tickets[item["key"]] = item
        for item in call["cleared"]:
            tickets.pop(item["key"], None)
    breaches = month.history.breaches
    for key in breaches.keys() - tickets.keys():
        yield f"{key} is open, and the webhook was not told that it is new"
    for key in tickets.keys() - breaches.keys():
        yield f"{key} is not open, and the webhook was not told that it cleared"
    for key in tickets.keys() & breaches.keys():
        told = tickets[key]
        row = month.standing[key]
        is_same_amount = math.isclose(told["amount"] or 0, row["amount"] or 0, rel_tol=1e-6)
        if (told["status"], told["onset"]) != (row["status"], row["onset"]) or not is_same_amount:
            yield f"the webhook has another status, onset or amount for {key} than the export"


def the_reviews_are_counted(year: Year, month: Month) -> Problems:
    if month.reviews is None:
        return
    for key, item in month.history.items.items():
        row = month.standing[key]
        cases = _reviews_of(row, month.reviews)
        if row["check"] != "excess" or len(cases) < MIN_CELL:
            continue
        truth = (len(cases), int((cases["overpaid"] > 0).sum()))
        told = (row["n_reviewed"] or 0, row["n_overpaid"] or 0)
        if told != truth:
            yield f"{item.key} has {told} cases reviewed and overpaid, and truly {truth}"


MONTHLY = (
    the_store_follows_the_source,
    the_history_agrees_with_the_export,
    the_report_agrees_with_the_history,
    the_webhook_agrees_with_the_history,
    the_reviews_are_counted,
)


def only_what_is_planted_warns(year: Year, months: Sequence[Month]) -> Problems:
    """A fixed harm may stay open until there is evidence, and an honest outlier until it is explained."""
    told = set()
    for month in months:
        begun = [harm for harm in year.planted_harms() if harm.first <= month.number]
        effects = [*begun, *year.planted_outliers(), *year.flaws(month.number)]
        for key in month.history.breaches.keys() - told:
            if not any(effect.accounts_for(key) for effect in effects):
                told.add(key)
                yield f"{key} warns after {label(month.number)}, with nothing planted"


def each_harm_is_found_and_dated(year: Year, months: Sequence[Month]) -> Problems:
    for harm in year.planted_harms():
        if not is_on_first_screen(harm, months):
            yield f"{harm.name}: it is not on the first screen after {label(harm.last)}"
        if not is_dated(harm, months):
            yield f"{harm.name}: it began in {label(harm.first)}, and its onset is {_onset(harm, months)}"


def nothing_is_dated_before_its_harm(year: Year, months: Sequence[Month]) -> Problems:
    for key, item in months[-1].history.breaches.items():
        for harm in year.planted_harms():
            if harm.accounts_for(key) and harm.first > 2 and item.onset < label(harm.first - 1):
                yield f"{key} is dated {item.onset}, and its harm began in {label(harm.first)}"


def only_a_fix_clears_a_harm(year: Year, months: Sequence[Month]) -> Problems:
    for harm in year.planted_harms():
        lasting = months[harm.first - 1 : harm.last]
        is_open = [harm.key in month.history.breaches for month in lasting]
        if is_open != sorted(is_open):
            yield f"{harm.name}: its breach was cleared while it went on"
        if harm.is_fixed and harm.key not in months[-1].history.closed:
            yield f"{harm.name}: it ended in {label(harm.last)}, and is not listed as closed"


def a_flawed_file_warns_until_it_is_gone(year: Year, months: Sequence[Month]) -> Problems:
    for delivery in year.deliveries:
        if delivery.flaw is None or year.is_quiet:
            continue
        key = delivery.flaw.key
        gone = delivery.corrected or delivery.withdrawn
        if not any(key in month.history.breaches for month in months[: gone - 1]):
            yield f"{delivery.flaw.name}: it never warned"
        history = months[gone - 1].history
        if key in history.breaches or key in history.closed:
            yield f"{delivery.flaw.name}: its breach is still on the record after {label(gone)}"


def an_honest_outlier_is_explained(year: Year, months: Sequence[Month]) -> Problems:
    december = months[-1]
    for outlier in year.planted_outliers():
        if outlier.key not in december.history.explained:
            yield f"{outlier.name}: it is not listed as explained"
        elif december.standing[outlier.key]["amount"]:
            yield f"{outlier.name}: it has money at stake"


def the_money_is_near_the_truth(year: Year, months: Sequence[Month]) -> Problems:
    december = months[-1]
    for harm in year.planted_harms():
        if harm.agent is None:
            continue
        truth = december.overpaid[harm.agent]
        row = december.standing.get(harm.key, {})
        amount = row.get("amount") or 0
        if not math.isclose(amount, truth, abs_tol=MONEY_TOLERANCE * truth):
            yield f"{harm.name}: {amount:,.0f} is at stake, and truly {truth:,.0f}"
        if row.get("n_reviewed") and not 0 < row["overpaid_low"] <= truth:
            yield f"{harm.name}: its reviews give at least {row['overpaid_low']:,.0f}, of truly {truth:,.0f}"


AT_THE_END = (
    only_what_is_planted_warns,
    each_harm_is_found_and_dated,
    nothing_is_dated_before_its_harm,
    only_a_fix_clears_a_harm,
    a_flawed_file_warns_until_it_is_gone,
    an_honest_outlier_is_explained,
    the_money_is_near_the_truth,
)


def problems(year: Year, months: Sequence[Month]) -> list[str]:
    return disagreements(year, months) + mistakes(year, months)


def disagreements(year: Year, months: Sequence[Month]) -> list[str]:
    found = []
    for month in months:
        for check in MONTHLY:
            found += [f"after {label(month.number)}: {problem}" for problem in check(year, month)]
    return found


def mistakes(year: Year, months: Sequence[Month]) -> list[str]:
    return [problem for check in AT_THE_END for problem in check(year, months)]


def is_on_first_screen(harm: Harm, months: Sequence[Month]) -> bool:
    """Of the history after its last month."""
    breach = months[harm.last - 1].history.breaches.get(harm.key)
    return breach is not None and breach.position < FIRST_SCREEN


def is_dated(harm: Harm, months: Sequence[Month]) -> bool:
    near = [label(month) for month in MONTHS if abs(month - harm.first) <= 1]
    return _onset(harm, months) in near


def anything_warns(months: Sequence[Month]) -> bool:
    for month in months:
        n_posted = sum(call["n_findings"] for call in month.calls)
        if month.history.breaches or month.report or n_posted:
            return True
    return False


def _onset(harm: Harm, months: Sequence[Month]) -> str | None:
    """By the year's last history."""
    item = months[-1].history.items.get(harm.key)
    return item.onset if item else None


def _tells_amount(text: str, amount: float) -> bool:
    """Pages round money, to two digits at the least."""
    for word in text.split():
        digits = word.rstrip(".,;").replace(",", "")
        if digits.isdigit() and math.isclose(int(digits), amount, rel_tol=0.05):
            return True
    return False


def _is_a_total(key: str) -> bool:
    """Of the money of a report's flags, each of which is a breach of its own."""
    return key.startswith("gaming.at_stake")


def _reviews_of(row: dict, reviews: pd.DataFrame) -> pd.DataFrame:
    return reviews[(reviews["agent"] == row["group"]) & (reviews["outcome"] == row["detail"])]
