"""The wording of each kind of finding. A finding's value is a gain in the impact ratio."""

from collections.abc import Mapping, Sequence

from auditloop.audits.alternatives.config import meets_limit
from auditloop.audits.alternatives.report import price
from auditloop.core.findings import Finding
from auditloop.core.values import show_beside
from auditloop.core.wording.figures import beside, ratio_limit, span
from auditloop.core.wording.figures import ratio as show_ratio
from auditloop.core.wording.names import Names, joined
from auditloop.core.wording.templates import Templates

TEMPLATES = Templates("alternatives")

_METHODS = {
    "refit": "simply retrained",
    "without": "without features that drive the gap",
    "reweighed": "with reweighted rows",
    "penalised": "with a penalty on the gap",
}
_SPLIT = "The search splits the rows into three parts"


@TEMPLATES.add
def model_found(
    finding: Finding,
    names: Names,
    *,
    candidate: str,
    champion_ratio: float,
    ratio: float,
    auc_loss: float,
    attributes: Sequence[str] = (),
) -> str:
    before = show_ratio(champion_ratio)
    after = show_ratio(ratio)
    gain = show_ratio(finding.value)
    interval = span(finding.low, finding.high, show_ratio)
    return (
        f"A less discriminatory model exists. On the test rows, at the same approval rate, {candidate} raises the "
        f"{_ratio_name(finding, names, attributes)} from {before} to {after}, {accuracy_given_up(auc_loss)}. "
        f"The gain is {gain} (95% confidence interval {interval}), and no group's ratio falls significantly."
    )


@TEMPLATES.add
def ratio_against_limit(
    finding: Finding,
    names: Names,
    *,
    ratio: float,
    low: float,
    high: float,
    limit: float,
    leaves_out_groups: bool = False,
    attributes: Sequence[str] = (),
) -> str:
    return describe_against_limit(ratio, low, high, limit, leaves_out_groups, len(attributes) > 1)


@TEMPLATES.add
def not_searched(finding: Finding, names: Names, *, attributes: Sequence[str]) -> str:
    columns = joined([names.column(attribute) for attribute in attributes])
    return (
        f"The search could not take in {columns}, for want of two groups that are large enough to compare. "
        "More rows, or broader groups, would settle it."
    )


@TEMPLATES.add
def overall_price(finding: Finding, names: Names, *, model: price.Row, trade: str) -> str:
    return price.overall_price(model, trade)


@TEMPLATES.add
def price_by_group(finding: Finding, names: Names, *, groups: Sequence[price.Row], trade: str) -> str:
    return price.price_by_group(groups, names, trade)


@TEMPLATES.add
def widened_gaps(finding: Finding, names: Names, *, gaps: Sequence[price.Row], n_compared: int, n_wider: int) -> str:
    return price.widened_gaps(gaps, names, n_compared, n_wider)


@TEMPLATES.add
def none_found(
    finding: Finding,
    names: Names,
    *,
    champion_ratio: float | None,
    n_by_method: Mapping[str, int],
    attributes: Sequence[str] = (),
) -> str:
    tried = [f"{n} {_METHODS[method]}" for method, n in n_by_method.items()]
    n_tried = sum(n_by_method.values())
    return (
        f"No less discriminatory model was found. The audited model's {_ratio_name(finding, names, attributes)} is "
        f"{show_ratio(champion_ratio)}. {n_tried} LightGBM models were tried: {joined(tried)}."
    )


@TEMPLATES.add
def failed_the_test(finding: Finding, names: Names, *, criterion: str, max_auc_loss: float) -> str:
    reasons = {
        "approval_rate": "it cannot be held to the same approval rate",
        "gain": "its gain is not statistically significant",
        "auc_loss": f"its AUC may be lower by more than the {max_auc_loss:g} allowed",
        "group_harm": "it leaves a group worse off",
    }
    return f"The most promising one failed when tested on fresh rows: {reasons[criterion]}."


@TEMPLATES.add
def gain_possible(
    finding: Finding, names: Names, *, n_candidates: int, material_gain: float, max_auc_loss: float
) -> str:
    return (
        f"For {_some_of_the_models(n_candidates)}, the data cannot rule out a gain of {material_gain:g} in the impact "
        f"ratio with a loss of no more than {max_auc_loss:g} in accuracy (AUC)."
    )


@TEMPLATES.add
def gain_possible_if_in_sample(finding: Finding, names: Names, *, n_candidates: int, material_gain: float) -> str:
    return (
        f"For {_some_of_the_models(n_candidates)}, a gain of {material_gain:g} in the impact ratio is possible, but "
        "the loss of accuracy looks too large. That loss is overstated if the audited model was trained on these "
        "rows, which is not known."
    )


@TEMPLATES.add
def selective_labels(finding: Finding, names: Names) -> str:
    return (
        f"It is not known whether a model with a smaller gap by {_attribute(finding, names)} would be as accurate. "
        "Whether a person's outcome is on record depends on the decision, so another model cannot be tested on the "
        "people whom it would decide differently. The outcomes of a random sample of them would settle it."
    )


@TEMPLATES.add
def no_room_to_gain(
    finding: Finding, names: Names, *, champion_ratio: float, material_gain: float, attributes: Sequence[str] = ()
) -> str:
    return (
        f"The {_ratio_name(finding, names, attributes)} is already {show_ratio(champion_ratio)}, where 1 is equal. "
        f"No other model could add {material_gain:g} to it."
    )


@TEMPLATES.add
def too_few_labels(finding: Finding, names: Names, *, min_rows: int) -> str:
    return (
        f"There are too few rows to search for another model. {_SPLIT}, and each needs {min_rows} with a favourable "
        f"outcome and {min_rows} with an unfavourable one."
    )


@TEMPLATES.add
def too_few_groups(finding: Finding, names: Names, *, min_rows: int) -> str:
    return (
        f"There are too few rows to search for another model. {_SPLIT}, and each needs {min_rows} rows from each of "
        f"two groups by {_attribute(finding, names)}."
    )


@TEMPLATES.add
def one_decision(finding: Finding, names: Names) -> str:
    return (
        "No search for another model was possible: the audited one gives the same decision to everyone, or nearly. "
        f"{_SPLIT}, and each needs both approvals and refusals."
    )


@TEMPLATES.add
def in_sample_champion(finding: Finding, names: Names) -> str:
    return (
        "No other model was compared with the audited one. It predicts these rows' outcomes so well that it was "
        "probably trained on them, and any other would look worse than it is. Audit rows that the model has not seen."
    )


def accuracy_given_up(auc_loss: float) -> str:
    if auc_loss <= 0:
        return "with no loss of accuracy (AUC)"
    if auc_loss < 0.0005:
        return "while its accuracy (AUC) is lower by less than 0.001"
    return f"while its accuracy (AUC) is lower by {auc_loss:.3f}"


def describe_against_limit(
    ratio: float, low: float, high: float, limit: float, leaves_out_groups: bool = False, is_lowest: bool = False
) -> str:
    """Whether a model would itself pass the limit on the impact ratio, going by the confidence interval."""
    name = "lowest impact ratio" if is_lowest else "impact ratio"
    subject = f"Its {name} of {show_beside(ratio, limit)} ({span(low, high, beside(limit))})"
    shown = ratio_limit(limit)
    verdict = meets_limit(low, high, limit)
    if verdict == "no":
        return f"{subject} does not meet the limit of {shown}."
    if verdict == "undetermined":
        return f"{subject} leaves it undetermined whether it meets the limit of {shown}."
    if leaves_out_groups:
        return f"{subject} meets the limit of {shown}, for the groups that are large enough to compare."
    return f"{subject} meets the limit of {shown}."


def by_attributes(attributes: Sequence[str], names: Names) -> str:
    """What the searched figure is called."""
    columns = " or ".join(map(names.column, attributes))
    if len(attributes) == 1:
        return f"impact ratio by {columns}"
    return f"lowest impact ratio by {columns}"


def _ratio_name(finding: Finding, names: Names, attributes: Sequence[str]) -> str:
    return by_attributes(attributes or [finding.attribute or finding.subject], names)


def _attribute(finding: Finding, names: Names) -> str:
    return names.column(finding.attribute) if finding.attribute else "any protected characteristic"


def _some_of_the_models(n: int) -> str:
    return "one of the models" if n == 1 else f"{n} of the models"
