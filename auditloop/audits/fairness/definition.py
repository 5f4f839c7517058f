"""The settings that decide what each fairness check measures."""

from auditloop.audits.fairness.config import MODEL_OUTPUT
from auditloop.core.definition import Definition, RunSettings
from auditloop.core.score_baseline import PERIOD_HASH

_WITH_LABELS = ("wrongly_refused", "wrongly_accepted", "calibration", "auc_gap")
_WITH_CONTROLS = ("adjusted_odds_ratio", "amount_gap")


def definition_of(settings: RunSettings, check: str, attribute: str | None) -> Definition:
    definition = settings.rows() | settings.groups(attribute, "fairness.reference")
    if not settings.get("model.challenger") or _basis(settings) == "model":
        definition |= settings.decider()
    if check in _WITH_LABELS:
        definition |= settings.coding("label")
    if check in _WITH_CONTROLS:
        definition |= settings.keys("fairness.controls")
    if check == "amount_gap" and settings.get("data.unfavourable") is not None:
        definition |= settings.coding("decision")  # which says whose amounts are left out as undecided
    if check == "score_drift" and settings.hashes and PERIOD_HASH in settings.hashes:
        definition["score_baseline"] = settings.hashes[PERIOD_HASH]
    if check in ("calibration", "auc_gap", "score_drift"):
        definition |= settings.keys("data.score.column", "data.score.favourable")
    elif check != "amount_gap":
        definition |= _favoured(settings)
    if check == "impact_ratio" and settings.get("fairness.shortlist"):
        definition |= settings.keys("fairness.shortlist.within", "fairness.shortlist.rank")
        if not settings.get("fairness.shortlist.rank"):
            definition |= settings.keys("data.score.column", "data.score.favourable") or settings.decider()
    if check == "amount_gap" and settings.get(f"fairness.amounts.{MODEL_OUTPUT}"):
        definition |= settings.decider()
    return definition


def _basis(settings: RunSettings) -> str:
    """As `FairnessConfig.basis_for`. With neither a model nor a score, it is the model that a replay trains."""
    if settings.get("fairness.basis"):
        return settings.get("fairness.basis")
    if settings.get("data.decision"):
        return "decision"
    has_model = settings.get("model") or settings.get("feedback.mode") == "replay"
    return "model" if has_model else "score"


def _favoured(settings: RunSettings) -> Definition:
    """Which rows count as favoured."""
    basis = _basis(settings)
    if basis == "score":
        rule = settings.keys("data.score.column", "data.score.favourable", "data.score.cutoff")
    else:
        rule = settings.coding("decision" if basis == "decision" else "prediction")
    return {"fairness.basis": basis, **rule}
