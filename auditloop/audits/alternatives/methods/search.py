"""Fitting the candidates of a search, each held to the champion's approval rate."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from joblib import cpu_count

from auditloop.audits.alternatives.methods.candidates import (
    CandidateSpec,
    TargetKind,
    interleave_plans,
    plan_candidates,
)
from auditloop.audits.alternatives.methods.distillation import distilled_target
from auditloop.audits.alternatives.methods.drivers import rank_drivers
from auditloop.audits.alternatives.methods.paired_comparison import PairedComparison, RatioGain, ScoredDecisions
from auditloop.audits.alternatives.methods.search_data import SearchData
from auditloop.audits.alternatives.methods.training import TrainingData, fit_booster, threshold_at_rate
from auditloop.core.progress import counting
from auditloop.models.fitting.stored import StoredModel
from auditloop.models.fitting.threads import parallel_map
from auditloop.stats.auc import auc

NEAR_PARITY = 0.9
MAX_UNLABELLED = 0.05  # past it, labels alone teach nothing about the kind of row that was refused


@dataclass(frozen=True)
class CandidateModel:
    name: str
    spec: CandidateSpec
    target: TargetKind
    model: StoredModel
    decisions: ScoredDecisions  # over all the search's rows; only the held-out ones are filled in


@dataclass(frozen=True)
class _CandidateFit:
    number: int  # from 1
    spec: CandidateSpec
    target: TargetKind
    training: TrainingData


def fit_candidates(data: SearchData, champion: PairedComparison, n_candidates: int, seed: int) -> list[CandidateModel]:
    """First a plain refit on each target. The one with the best validation AUC gives the others their target."""
    run_fit = partial(_fit_candidate, data, seed)
    refits = _plain_refits(data)
    candidates = parallel_map(run_fit, refits)

    aucs = [_validation_auc(data, candidate) for candidate in candidates]
    best = int(np.argmax(aucs))
    training = refits[best].training
    booster = candidates[best].model.booster

    def plan(standing: RatioGain) -> list[CandidateSpec]:
        return plan_candidates(
            n_candidates=n_candidates - len(refits),
            champion_ratio=standing.ratio,
            drivers=rank_drivers(booster, training, standing.worst_pair, seed),
            n_features=len(data.features),
            seed=seed,
        )

    by_attribute = {attribute: plan(champion.gains[attribute]) for attribute in _also_searched_alone(champion)}
    specs = interleave_plans(plan(champion.gains[None]), by_attribute)
    fits = []
    for number, spec in enumerate(specs, len(refits) + 1):
        of_spec = training
        if spec.attribute:
            of_spec = replace(training, groups={spec.attribute: training.groups[spec.attribute]})
        fits.append(_CandidateFit(number, spec, refits[best].target, of_spec))

    batch_size = 2 * cpu_count()
    with counting("candidates", len(fits)) as advance:
        for start in range(0, len(fits), batch_size):
            batch = fits[start : start + batch_size]
            candidates += parallel_map(run_fit, batch)
            advance(len(batch))
    return candidates


def _also_searched_alone(champion: PairedComparison) -> list[str]:
    """The attributes that have a gap, if several do: a penalty on all of them may cost too much where one would not."""
    with_gap = [scope for scope, gain in champion.gains.items() if scope and gain.ratio < NEAR_PARITY]
    return with_gap if len(with_gap) > 1 else []


def _plain_refits(data: SearchData) -> list[_CandidateFit]:
    rows = data.train
    is_unfavourable = 1 - data.label[rows]
    weight = data.sampling.weight[rows]
    champion_risk = -data.champion.score[rows]
    distilled = TrainingData(
        matrix=data.matrix[rows],
        categorical=data.interface.categorical,
        monotone=data.interface.monotone,
        target=distilled_target(is_unfavourable, champion_risk, weight),
        weight=weight,
        groups={attribute: data.group_codes(attribute, rows) for attribute in data.attributes},
        approval_rate=data.approval_rate,
    )
    refits = [_plain_refit(1, "distilled", distilled)]
    is_labelled = ~np.isnan(is_unfavourable)
    if 1 - is_labelled.mean() <= MAX_UNLABELLED:
        labelled = replace(
            distilled,
            target=np.nan_to_num(is_unfavourable),
            weight=weight * is_labelled,
        )
        refits.append(_plain_refit(2, "labels", labelled))
    return refits


def _plain_refit(number: int, target: TargetKind, training: TrainingData) -> _CandidateFit:
    spec = CandidateSpec("refit", target)
    return _CandidateFit(number, spec, target, training)


def _validation_auc(data: SearchData, candidate: CandidateModel) -> float:
    is_labelled = ~np.isnan(data.label[data.validation])
    rows = data.validation[is_labelled]
    return auc(
        score=candidate.decisions.score[rows],
        is_positive=data.label[rows] == 1,
        weight=data.sampling.weight[rows],
    )


def _fit_candidate(data: SearchData, seed: int, fit: _CandidateFit) -> CandidateModel:
    booster = fit_booster(fit.training, fit.spec, seed + fit.number)
    rows = data.held_out
    risk = np.ones(len(data.label))
    risk[rows] = booster.predict(data.matrix[rows])
    weight = data.sampling.weight[rows]
    threshold = threshold_at_rate(risk[rows], weight, data.approval_rate)
    approved = risk <= threshold
    # A champion with no score is compared on decisions alone.
    score = -risk if data.champion_has_score else approved.astype(float)
    interface = data.interface
    return CandidateModel(
        name=f"candidate-{fit.number:02}",
        spec=fit.spec,
        target=fit.target,
        model=StoredModel(booster, interface.encoder, threshold, blanked=interface.blanked, filled=interface.filled),
        decisions=ScoredDecisions(score, approved),
    )
