"""What is fitted on the sample and sent to each partition: the expected mix of levels, and what they score."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from auditloop.audits.gaming.inputs import columns
from auditloop.audits.gaming.inputs.cases import TINY
from auditloop.audits.gaming.inputs.encoding import CaseEncoder
from auditloop.audits.gaming.inputs.level_cases import LevelCases, LevelCounts, peer_groups
from auditloop.audits.gaming.methods.levels.censoring import completed
from auditloop.audits.gaming.methods.levels.ordinal_logit import OrdinalLogit, fit_ordinal_logit
from auditloop.audits.gaming.methods.levels.standard_prices import StandardPrices
from auditloop.models.fitting.design import Basis

MIN_OTHER_AGENTS = 2  # that bill a family, in the peer group,
MIN_OTHER_CASES = 20  # and their cases, for an agent's mix of its levels to be compared


@dataclass(frozen=True)
class FamilyVolumes:
    """Who bills each family, in the sample."""

    of_agent: sparse.csr_array  # cases, by agent and family
    of_group: np.ndarray  # by group and family
    n_agents: np.ndarray

    @classmethod
    def of(cls, cases: LevelCases) -> "FamilyVolumes":
        encoder = cases.encoder
        shape = encoder.n_agents, len(cases.families.names)
        of_agent = sparse.csr_array((np.nan_to_num(cases.count), (cases.agent, cases.family)), shape)
        group = peer_groups(encoder)
        members = sparse.csr_array((np.ones(len(group)), (group, np.arange(len(group)))))
        return cls(of_agent, (members @ of_agent).toarray(), (members @ (of_agent > 0)).toarray())

    def own(self, cases: LevelCases | LevelCounts) -> np.ndarray:
        if not len(cases):
            return np.zeros(0)
        return np.ravel(self.of_agent[cases.agent, cases.family])

    def is_shared(self, cases: LevelCases) -> np.ndarray:
        """Whether enough agents of its peer group bill each case's family."""
        return self.n_agents[cases.group, cases.family] > MIN_OTHER_AGENTS

    def has_peers(self, cases: LevelCases) -> np.ndarray:
        has_peers = self.is_shared(cases)
        has_peers &= self.of_group[cases.group, cases.family] - self.own(cases) >= MIN_OTHER_CASES
        if cases.encoder.peers:
            has_peers &= cases.group > 0
        return has_peers

    def own_share(self, counts: LevelCounts) -> np.ndarray:
        return self.own(counts) / self.of_group[counts.group, counts.family]


@dataclass(frozen=True)
class ExpectedMix:
    """Arrays are by stratum and level."""

    counts: LevelCounts
    cases: np.ndarray  # with the hidden ones
    p: np.ndarray  # for an ordinary agent
    own_p: np.ndarray  # for this one
    scores: np.ndarray

    @property
    def n(self) -> np.ndarray:
        return self.cases.sum(axis=1)

    def mean(self, values: np.ndarray) -> np.ndarray:
        """Of one case, for an ordinary agent."""
        return (self.p * values).sum(axis=1)

    def total(self, values: np.ndarray) -> np.ndarray:
        """Of the cases as billed."""
        return (self.cases * values).sum(axis=1)


@dataclass(frozen=True)
class LevelExpectation:
    encoder: CaseEncoder
    basis: Basis
    prices: StandardPrices
    volumes: FamilyVolumes
    model: OrdinalLogit

    @classmethod
    def fit(
        cls, sample: LevelCases, prices: StandardPrices, volumes: FamilyVolumes, is_suspect: np.ndarray
    ) -> "LevelExpectation":
        encoder = sample.encoder
        model = fit_ordinal_logit(
            LevelCounts.of(sample),
            has_level=sample.families.has_level,
            is_hinge=sample.basis.bent,
            group_of_agent=peer_groups(encoder),
            n_steps=encoder.timeline.n_steps,
            is_suspect=is_suspect,
        )
        return cls(encoder, sample.basis, prices, volumes, model)

    def cases_in(self, encoded: pd.DataFrame) -> LevelCases:
        return LevelCases.of(self.encoder, self.basis, encoded, columns.is_usable(encoded))

    def compared(self, cases: LevelCases) -> LevelCases:
        return cases.where(is_comparable(cases, self.prices, self.volumes))

    def mix(self, cases: LevelCases) -> ExpectedMix:
        """Of cases that can be compared."""
        model = self.model
        counts = LevelCounts.of(cases)
        cell = model.cell(counts)
        shift = model.shift(counts)
        own_p = model.probabilities(cell, shift + model.agent_effects[counts.agent])
        return ExpectedMix(
            counts=counts,
            cases=completed(counts, own_p),
            p=model.probabilities(cell, shift),
            own_p=own_p,
            scores=self.prices.scores[counts.family],
        )


def is_comparable(cases: LevelCases, prices: StandardPrices, volumes: FamilyVolumes) -> np.ndarray:
    return volumes.has_peers(cases) & prices.has_steps[cases.family]


def intraclass_correlation(mix: ExpectedMix) -> float:
    """Of the Pearson residuals of one patient's cases with one agent, about that agent's own mix. At least 0."""
    mean = (mix.own_p * mix.scores).sum(axis=1)
    variance = (mix.own_p * (mix.scores - mean[:, None]) ** 2).sum(axis=1)
    cluster = mix.counts.patient
    products = cross_products(cluster, mix.total(mix.scores) - mix.n * mean).sum()
    most = cross_products(cluster, np.sqrt(mix.n * variance)).sum()
    return float(np.clip(products / max(most, TINY), 0, 1))


def cross_products(cluster: np.ndarray, values: np.ndarray) -> np.ndarray:
    """By stratum, its value times the sum of the others' in its cluster."""
    return values * (np.bincount(cluster, values)[cluster] - values)
