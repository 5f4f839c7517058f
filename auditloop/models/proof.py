"""Is this the model that decided? What is asked of the user's model before any audit uses it."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.stats import norm, rankdata, spearmanr

from auditloop.core import values
from auditloop.core.errors import InputError, listing
from auditloop.core.findings import About, Findings, Limit
from auditloop.core.result import Table
from auditloop.core.roles import Favourable, Roles
from auditloop.core.sampling import Sampling
from auditloop.core.stats import generator, wilson
from auditloop.models.decider import Decider
from auditloop.models.encoding import codes_of

AGREEMENT = Limit(min=0.95)
SCORE_AGREEMENT = 0.99  # rank correlation
MANY_UNSEEN = 0.01  # of the rows
BACKWARDS = 0.4  # an AUC that no model of any use has
ASKED_TWICE = 2000  # rows
PROOF = Table(
    "model_proof",
    "question put to the model",
    check="text: `agreement`, `scores`, `direction`, `unseen`, `one_sided`, `repeatable`, `threshold`, "
    "`version` or `sample`",
    column="text: the column that it is about",
    status="text: `ok`, `warn` or `undetermined`",
    value="float: the share, correlation or AUC that was found",
    message="text: the answer, in plain words",
)


@dataclass(frozen=True)
class Answer:
    check: str
    status: str
    message: str
    value: float | None = None
    column: str | None = None


@dataclass(frozen=True)
class Proof:
    answers: list[Answer]
    findings: Findings  # agreement with the logged decisions, and every other answer that warns


def prove(model: Decider, frame: pd.DataFrame, roles: Roles, seed: int) -> Proof:
    """Raises InputError where the audits would surely be of another model, or of this one upside down."""
    decided, score = model.decide_and_score(frame)
    goodness = decided.astype(float) if score is None else score if model.high_is_favourable else -score
    findings = Findings("model", {"agreement": AGREEMENT}, percentages=["agreement"], n_rows=len(frame))
    logged = _outcome(frame, roles, "decision")
    answers = [_agreement(decided, logged, roles.sampling(frame), findings)]
    _require_order(model, answers[0])
    if roles.score and score is not None:
        answers.append(_scores(goodness, frame[roles.score.column], roles.score.favourable == "high"))
    answers.append(_direction(model, goodness, _outcome(frame, roles, "label"), logged, frame, roles))
    answers += [
        *_unseen(model, frame),
        _one_sided(decided),
        _repeatable(model, frame, decided, seed),
        *_cautions(model),
    ]
    for answer in answers[1:]:
        if answer.status == "warn":
            about = About(answer.column or "the model", answer.column)
            findings.add(answer.check, about, answer.message, True, value=answer.value)
    return Proof(answers, findings)


def _outcome(frame: pd.DataFrame, roles: Roles, outcome: str) -> np.ndarray:
    if getattr(roles, outcome) and roles.states_favourable(outcome):  # type: ignore[arg-type]
        return roles.is_favourable(frame, outcome)  # type: ignore[arg-type]
    return np.full(len(frame), np.nan)


def _agreement(decided: np.ndarray, logged: np.ndarray, sampling: Sampling, findings: Findings) -> Answer:
    n = int((~np.isnan(logged)).sum())
    if not n:
        return Answer("agreement", "undetermined", "There are no logged decisions to compare the model's with.")
    same = int((decided == logged).sum())
    message = f"The model agrees with {same / n:.1%} of the {n:,} logged decisions."
    ends = wilson(*sampling.unweighted().counts(decided == logged, among=~np.isnan(logged)))
    findings.judge("agreement", About("logged decisions"), message, same / n, *ends, affected=n - same)
    if findings[-1].status == "warn":
        findings.append_to_last("It is plainly not the one that decided, so what is said of it may not hold for them.")
    return Answer("agreement", findings[-1].status, findings[-1].message, same / n)


def _require_order(model: Decider, agreement: Answer) -> None:
    if model.order_is_guessed and (agreement.value or 0) < AGREEMENT.bound:
        raise InputError(
            f"The model was fitted on an array, so it does not name its columns, and no logged decisions show that "
            f"{listing(model.features)} is their order. List them in model.features, in the order of training."
        )


def _scores(goodness: np.ndarray, column: pd.Series, high: bool) -> Answer:
    logged = values.numbers(column) * (1 if high else -1)
    known = ~np.isnan(logged)
    if known.sum() < 10 or not np.ptp(logged[known]) or not np.ptp(goodness[known]):
        return Answer("scores", "undetermined", "Too few scores differ to compare the logged with the model's.")
    rho = float(spearmanr(goodness[known], logged[known]).statistic)
    # A score that was logged in a few bands cannot follow any order perfectly.
    best = float(spearmanr(np.sort(goodness[known]), np.sort(logged[known])).statistic)
    message = f"The model's scores and the logged {column.name!r} have a rank correlation of {rho:.3f}."
    if rho >= SCORE_AGREEMENT * best:
        return Answer("scores", "ok", message, rho, str(column.name))
    message += " So that column is another model's score, or this model was fed something else."
    return Answer("scores", "warn", message, rho, str(column.name))


def _auc(goodness: np.ndarray, truth: np.ndarray) -> tuple[float, int] | None:
    """The AUC, and whether it is surely above (1) or below (-1) a half, or neither (0). None without both outcomes."""
    known = ~np.isnan(truth)
    good = truth[known] == 1
    n_good, n_bad = int(good.sum()), int((~good).sum())
    if not n_good or not n_bad:
        return None
    auc = (rankdata(goodness[known])[good].mean() - (n_good + 1) / 2) / n_bad
    z = (auc - 0.5) / np.sqrt((n_good + n_bad + 1) / (12 * n_good * n_bad))
    return float(auc), int(np.sign(z)) if abs(z) > norm.isf(0.001) else 0


def _direction(
    model: Decider, goodness: np.ndarray, label: np.ndarray, logged: np.ndarray, frame: pd.DataFrame, roles: Roles
) -> Answer:
    """A model that is no better than chance is not refused. One that is right the wrong way round is."""
    tested = {
        name: found
        for name, truth in (("labels", label), ("logged decisions", logged))
        if (found := _auc(goodness, truth))
    }
    name, (auc, side) = max(tested.items(), key=lambda each: abs(each[1][1]), default=("", (np.nan, 0)))
    stated = model.scorer.favourable is not None or (
        isinstance(roles.favourable, Favourable) and roles.favourable.prediction is not None
    )
    key = "favourable = { label = ..., decision = ..., prediction = ... }"
    taken = f"The model's answer {values.show(model.wanted)} was taken as favourable"
    if side < 0:
        message = f"{taken}, but the {name} run the other way (AUC {auc:.2f}, where 0.5 is chance)."
        if auc < BACKWARDS and not stated:
            raise InputError(f"{message} Give the answer that a person wants in data.favourable, as {key}.")
        return Answer("direction", "warn", f"{message} Check prediction in data.favourable.", auc)
    if side > 0:
        return Answer("direction", "ok", f"{taken}, and the {name} bear that out (AUC {auc:.2f}).", auc)
    if not stated and not model.scorer.decides and model.scorer.classes is None and roles.label:
        seen = set(map(values.meaning, frame[roles.label].dropna().unique()))
        if not seen <= {"0", "1", *values.NOT_A_VALUE}:
            raise InputError(
                f"The model scores its second class, which it calls 1, and the labels are {listing(sorted(seen))}. "
                f"Nothing shows which that is. Say whether 0 or 1 is favourable in data.favourable, as {key}."
            )
    why = f"the {name} do not show whether that is so (AUC {auc:.2f})" if name else "nothing is logged to check that by"
    return Answer("direction", "undetermined", f"{taken}; {why}.", auc)


def _unseen(model: Decider, frame: pd.DataFrame) -> Iterator[Answer]:
    columns = [name for name in model.categories if name in model.features]
    shares = {}
    for name in columns:
        unseen = np.isnan(codes_of(frame[name], model.categories[name])) & frame[name].notna().to_numpy()
        shares[name] = share = float(unseen.mean())
        if not share:
            continue
        count = frame[name][unseen].nunique()
        message = f"In {share:.1%} of the rows, {name!r} is one of {count:,} value(s) that the model has never seen."
        if share >= MANY_UNSEEN:
            message += " If they are spelled otherwise than in training, map them in data.prepare."
        yield Answer("unseen", "warn" if share >= MANY_UNSEEN else "ok", message, share, name)
    if columns and not any(shares.values()):
        yield Answer("unseen", "ok", f"It was trained on every category of {listing(columns)} that the rows have.", 0)


def _one_sided(decided: np.ndarray) -> Answer:
    share = float(decided.mean())
    if 0 < share < 1:
        return Answer("one_sided", "ok", f"It decides {share:.1%} of the {len(decided):,} rows favourably.", share)
    message = (
        f"The model decides {'every one' if share else 'none'} of the {len(decided):,} rows favourably, so no gap can "
        "show. Check model.threshold, and that the features are in the units of training."
    )
    return Answer("one_sided", "warn", message, share)


def _repeatable(model: Decider, frame: pd.DataFrame, decided: np.ndarray, seed: int) -> Answer:
    """Asked again in another order and other company, which also shows a model that looks at the rest of its batch."""
    rows = generator(seed, "asked twice").permutation(len(frame))[:ASKED_TWICE]
    rows = rows[np.argsort(decided[rows], kind="stable")]
    again = np.concatenate([model.decide(frame.take(batch)) for batch in np.array_split(rows, 2)])
    changed = int((again != decided[rows]).sum())
    if not changed:
        return Answer("repeatable", "ok", f"Asked twice about {len(rows):,} rows, it answers the same.", 0)
    message = (
        f"Asked twice about {len(rows):,} rows, the model answered differently for {changed:,}. Its decisions depend "
        "on chance or on the other rows, so what is said of it is of one draw."
    )
    return Answer("repeatable", "warn", message, changed / len(rows))


def _cautions(model: Decider) -> Iterator[Answer]:
    if model.threshold_is_guessed:
        message = "The model is a regressor whose scores lie near 0 to 1, and was cut at 0.5. Set model.threshold."
        yield Answer("threshold", "warn", message)
    if model.scorer.cautions:
        advice = "Its answers may differ from production's. Set model.interpreter to its own environment."
        yield Answer("version", "warn", " ".join([*model.scorer.cautions, advice]))
