"""The wording of the findings on the audited model, and of the rows of `model_proof`.

No sentence or parameter holds a count of all rows, from which a suppressed group would follow by subtraction. A column
that the reader must find in the config is named as the table has it.
"""

from auditloop.core.errors import listing
from auditloop.core.findings import Finding
from auditloop.core.values import quoted
from auditloop.core.wording.names import Names
from auditloop.core.wording.templates import Templates

TEMPLATES = Templates("model")
OUTCOMES = {"label": "true outcomes", "decision": "logged decisions"}


@TEMPLATES.add
def withheld(finding: Finding, names: Names) -> str:
    return (
        "No figure here rests on the model, because it failed validation: it may not be the one that decided, or may "
        "get other inputs than it did then. Its effect on each group, and which features drive a gap, are not known."
    )


# Reconciliation with the logged decisions


@TEMPLATES.add
def no_logged_decisions(finding: Finding, names: Names) -> str:
    return "There are no logged decisions to compare the model's with."


@TEMPLATES.add
def agreement(finding: Finding, names: Names, *, share: float) -> str:
    return f"The model agrees with {share:.1%} of the logged decisions."


@TEMPLATES.add
def is_challenger(finding: Finding, names: Names) -> str:
    return "It is a challenger model, which is meant to differ."


@TEMPLATES.add
def below_agreement_limit(finding: Finding, names: Names, *, limit: float) -> str:
    return f"That is below the limit of {100 * limit:g}%."


@TEMPLATES.add
def differs_on_one_decision(finding: Finding, names: Names, *, favourable: bool) -> str:
    return f"But the two differ on most of the {_side(favourable)} decisions."


@TEMPLATES.add
def differs_in_group(finding: Finding, names: Names, *, attribute: str, group: str) -> str:
    return f"But it agrees with far fewer {_where(names, attribute, group)}."


@TEMPLATES.add
def check_the_model(finding: Finding, names: Names) -> str:
    return (
        "Check that it is the model that decided, and that it gets the same inputs as it did then. If it is meant to "
        "differ, set model.challenger = true. If people overrode it, log its score in data.score or set "
        "model.overrides."
    )


@TEMPLATES.add
def differences_are_overrides(finding: Finding, names: Names) -> str:
    return "Its scores match the logged scores, so the decisions that differ are taken to be overrides."


@TEMPLATES.add
def group_has_own_cutoff(finding: Finding, names: Names, *, attribute: str, group: str) -> str:
    return (
        f"Its scores match the logged scores, but {_where(names, attribute, group)} the logged decisions follow "
        "another cutoff. To audit the rule that decided, wrap the model and its cutoffs in a model.python object."
    )


# Reconciliation with the logged scores


@TEMPLATES.add
def too_few_scores(finding: Finding, names: Names) -> str:
    return "There are too few different scores to compare the model's with the logged ones."


@TEMPLATES.add
def score_correlation(finding: Finding, names: Names, *, column: str, rho: float) -> str:
    return (
        f"The model's scores and the logged {column!r} have a rank correlation of {rho:.3f}, where 1 means that they "
        "put the cases in the same order."
    )


@TEMPLATES.add
def column_is_another_score(finding: Finding, names: Names) -> str:
    return "The logged decisions are the model's, so that column holds some other score."


@TEMPLATES.add
def scores_differ(finding: Finding, names: Names) -> str:
    return (
        "So that column is another model's score, or this model got other inputs. If it is meant to differ, set "
        "model.challenger = true."
    )


# Reconciliation with the logged amounts


@TEMPLATES.add
def amounts_unchecked(finding: Finding, names: Names, *, is_challenger: bool) -> str:
    reason = "There are no logged amounts in data.score to compare the model's with."
    if is_challenger:
        reason = "It is a challenger model, so its amounts are not compared with logged ones."
    return f"{reason} A verdict on the model's output says nothing of the amounts that were really given."


@TEMPLATES.add
def amounts_agree(finding: Finding, names: Names, *, column: str, share: float) -> str:
    return f"The logged {column!r} is the model's amount, but for rounding, in {share:.1%} of the cases."


@TEMPLATES.add
def amounts_agree_by_group(finding: Finding, names: Names) -> str:
    return "No group's logged amounts depart from the model's by enough to matter."


@TEMPLATES.add
def amounts_depart(finding: Finding, names: Names, *, attribute: str, group: str, is_lower: bool) -> str:
    way = "lower" if is_lower else "higher"
    return (
        f"Against the model's, the logged amounts are significantly {way} {_where(names, attribute, group)} than in "
        "the other cases."
    )


@TEMPLATES.add
def amounts_may_depart(finding: Finding, names: Names) -> str:
    return "The differences are too scattered to rule out that they fall on one group by enough to matter."


@TEMPLATES.add
def audit_logged_amounts(finding: Finding, names: Names, *, column: str) -> str:
    return (
        f"To audit the amounts that were really given beside the model's, add {column!r} to fairness.amounts and set "
        "model.challenger = true."
    )


# The threshold


@TEMPLATES.add
def threshold_inferred(finding: Finding, names: Names, *, threshold: float | None) -> str:
    return f"The model has no cutoff of its own. The logged decisions imply {_cutoff(threshold)}, which is used."


@TEMPLATES.add
def other_threshold(finding: Finding, names: Names, *, threshold: float | None, agreement: float) -> str:
    return (
        f"The logged decisions imply {_cutoff(threshold)}, at which the model would agree with {agreement:.1%} "
        "of them. Set model.threshold to the one that was in use."
    )


@TEMPLATES.add
def favourable_rate(finding: Finding, names: Names, *, share: float) -> str:
    rate = f"about {share:.0%}"
    if share == 0:
        rate = "under 1%"
    if share == 1:
        rate = "over 99%"
    return f"The model decides {rate} of the cases favourably."


@TEMPLATES.add
def constant_as_logged(finding: Finding, names: Names, *, favourable: bool) -> str:
    return f"All of the model's decisions are {_side(favourable)}, in line with the log."


@TEMPLATES.add
def constant_decision(finding: Finding, names: Names, *, favourable: bool) -> str:
    return (
        f"All of the model's decisions are {_side(favourable)}, so no gap can show. Check model.threshold, and that "
        "the features are in the units of training."
    )


# The direction of the score


@TEMPLATES.add
def direction_unchecked(finding: Finding, names: Names, *, prediction: str) -> str:
    return f"{_taken_as_favourable(prediction)} The data has no favourable and unfavourable outcomes to check that by."


@TEMPLATES.add
def direction(finding: Finding, names: Names, *, prediction: str, against: str, sign: int, auc: float) -> str:
    evidence = "neither confirm nor contradict that"
    if sign > 0:
        evidence = "confirm that"
    if sign < 0:
        evidence = "run the other way"
    return (
        f"{_taken_as_favourable(prediction)} The {OUTCOMES[against]} {evidence} "
        f"(AUC {auc:.2f}, where 0.5 is a coin toss and 1 is a perfect ranking)."
    )


@TEMPLATES.add
def reversal_is_logged(finding: Finding, names: Names) -> str:
    return "The log shows that the model was used this way round."


@TEMPLATES.add
def reversal_is_stated(finding: Finding, names: Names) -> str:
    return "It is kept, since data.favourable states it."


@TEMPLATES.add
def check_favourable_prediction(finding: Finding, names: Names) -> str:
    return "Check prediction in data.favourable."


# Unseen categories


@TEMPLATES.add
def no_unseen_categories(finding: Finding, names: Names, *, columns: list[str]) -> str:
    return f"The model was trained on every category of {listing(columns)} that the data has."


@TEMPLATES.add
def unseen_categories(finding: Finding, names: Names, *, column: str, share: float) -> str:
    return f"In {_some(share)} of the cases, {column!r} has a category that the model has never seen."


@TEMPLATES.add
def unseen_in_production(finding: Finding, names: Names) -> str:
    return "The log shows that it got the same categories in production."


@TEMPLATES.add
def unseen_is_immaterial(finding: Finding, names: Names, *, limit: float) -> str:
    return f"Under {limit:.0%} of all decisions could change with any other category."


@TEMPLATES.add
def map_unseen_categories(finding: Finding, names: Names) -> str:
    return (
        "If it is spelled otherwise than in training, or the cell is empty, give it its category in data.prepare. If "
        "it is new, and the model takes it as missing, list it in data.missing."
    )


# Input encoding: what was inferred, and why


@TEMPLATES.add
def passed_unchanged(finding: Finding, names: Names) -> str:
    return "The cells reach the model as they are."


@TEMPLATES.add
def missing_passed_as(finding: Finding, names: Names, *, columns: list[str], fill: str | None) -> str:
    return f"The empty cells of {_all_of(columns)} reach the model as {_fill(fill)}."


@TEMPLATES.add
def code_passed_as_missing(finding: Finding, names: Names, *, columns: list[str], code: str) -> str:
    return f"The value {code} in {_all_of(columns)} reaches the model as missing."


@TEMPLATES.add
def words_passed_as_missing(finding: Finding, names: Names, *, column: str) -> str:
    return f"Words such as NA in {column!r} reach the model as missing."


@TEMPLATES.add
def passed_as_booleans(finding: Finding, names: Names, *, columns: list[str]) -> str:
    return f"Yes and no in {_all_of(columns)} reach the model as true and false."


@TEMPLATES.add
def shown_by_log(finding: Finding, names: Names) -> str:
    return "The logged decisions show that production did the same."


@TEMPLATES.add
def only_encoding_accepted(finding: Finding, names: Names) -> str:
    return "The model fails without that."


# Input encoding: what is not known


@TEMPLATES.add
def ambiguous_encoding(finding: Finding, names: Names, *, share: float) -> str:
    return f"Some decisions ({_some(share)}) rest on a guess about the model's inputs."


@TEMPLATES.add
def ambiguous_fill(finding: Finding, names: Names, *, column: str, fills: list[str | None]) -> str:
    readings = " or as ".join(map(_fill, fills))
    return f"The model may have got the empty cells of {column!r} as {readings}. Fill them in data.prepare."


@TEMPLATES.add
def code_may_be_missing(finding: Finding, names: Names, *, column: str, code: str) -> str:
    return (
        f"The model does not show that it was trained with the code {code} in {column!r} as a number. If that meant "
        "missing, list it in data.missing. If not, give the model in model.python."
    )


@TEMPLATES.add
def missing_may_be_code(finding: Finding, names: Names, *, column: str, code: str) -> str:
    return (
        f"The model may have been trained with {code} where {column!r} is missing. Give the column the values that "
        "the model should get in data.prepare, and leave it out of data.missing."
    )


@TEMPLATES.add
def zero_may_be_missing(finding: Finding, names: Names) -> str:
    return (
        "The model may have been trained with 0 as missing, as a sparse matrix has it. If so, make the zeros missing "
        "in data.prepare. If not, give the model in model.python."
    )


@TEMPLATES.add
def unknown_category_codes(finding: Finding, names: Names, *, columns: list[str]) -> str:
    return (
        f"The XGBoost model does not say which category of {_all_of(columns)} has which code. Give the data the codes "
        "of training in data.prepare."
    )


# Determinism


@TEMPLATES.add
def deterministic(finding: Finding, names: Names) -> str:
    return "Given the same cases again, in another order, the model made the same decisions."


@TEMPLATES.add
def not_deterministic(finding: Finding, names: Names, *, share: float) -> str:
    return (
        f"Given the same cases again, the model answered differently for {_some(share)} of them. Its decisions are "
        "random, or depend on the other rows or their order. Make predict depend on each row alone."
    )


@TEMPLATES.add
def same_amounts(finding: Finding, names: Names) -> str:
    return "Given the same cases again, in another order, the model gave the same amounts."


@TEMPLATES.add
def amounts_vary(finding: Finding, names: Names, *, share: float) -> str:
    return (
        f"Given the same cases again, the model gave another amount for {_some(share)} of them. Its amounts are "
        "random, or depend on the other rows or their order. Make predict depend on each row alone."
    )


@TEMPLATES.add
def other_version(finding: Finding, names: Names, *, versions: tuple[tuple[str, str], ...]) -> str:
    sentences = []
    for saved_by, run_by in versions:
        sentences.append(f"The model was saved by scikit-learn {saved_by} and is run by {run_by}.")
    return " ".join(sentences)


@TEMPLATES.add
def version_reconciles(finding: Finding, names: Names) -> str:
    return "The log shows that it behaves as it did."


@TEMPLATES.add
def use_own_environment(finding: Finding, names: Names) -> str:
    return "Its decisions may differ from production's. Set model.interpreter to its own environment."


def _side(favourable: bool) -> str:
    return "favourable" if favourable else "unfavourable"


def _where(names: Names, attribute: str, group: str) -> str:
    name = names.group(attribute, group)
    return f"where {names.column(attribute)} is {quoted(name)}"


def _cutoff(threshold: float | None) -> str:
    if threshold is None:
        return "an infinite cutoff"
    return f"a cutoff of {threshold:.6g}"


def _some(share: float) -> str:
    """A share that is not 0, though it may have been rounded to that."""
    if not share:
        return "under 0.1%"
    return f"{share:.1%}"


def _all_of(columns: list[str]) -> str:
    return listing(columns, most=len(columns))


def _fill(fill: str | None) -> str:
    return "missing" if fill is None else repr(fill)


def _taken_as_favourable(prediction: str) -> str:
    return f"A prediction of {quoted(prediction)} was taken as the favourable one."
