"""The generalised propensity score e_k(x): the probability that a case x goes to agent k (Imbens, 2000).

It is a cross-fitted multinomial logit. Only a block of rows by agents is ever held. Among many agents, a sample of
them (the panel) stands in for all.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from auditloop.audits.gaming.inputs.cases import Cases
from auditloop.audits.gaming.methods.common_population.multinomial_logit import (
    LogitCoefficients,
    choose_settings,
    linear_discriminant,
    multinomial_logit,
)
from auditloop.models.fitting.threads import parallel_map

BLOCK_CELLS = 2**18  # so that a block stays in the processor's cache
MAX_LOGISTIC_AGENTS = 60  # with more, linear discriminant analysis gives the coefficients
PANEL = 100
MIN_LOGIT = -40
MIN_SHARE = 1e-30


class AgentPanel(NamedTuple):
    agents: np.ndarray
    weight: np.ndarray  # how many agents each stands for


class PanelRatios(NamedTuple):
    """Of a block of rows."""

    rows: np.ndarray
    own: np.ndarray  # of each row's own agent
    inverse: np.ndarray  # 1 over the ratio: the agents of the panel by rows


@dataclass(frozen=True)
class Propensity:
    """It gives ratios e_k(x) / share_k: how many times likelier agent k is for a case than for a case at random."""

    share: np.ndarray  # each agent's share of the rows
    fits: list[LogitCoefficients]  # without each fold

    @classmethod
    def fit(cls, cases: Cases, share: np.ndarray, seed: int) -> "Propensity":
        settings = None
        if np.count_nonzero(share) <= MAX_LOGISTIC_AGENTS:
            settings = choose_settings(cases, seed)
        log_prior = np.log(share.clip(min=MIN_SHARE))

        def fit_without(held_out: int) -> LogitCoefficients:
            train = cases.where(cases.fold != held_out)
            if settings is None:
                slopes, intercepts = linear_discriminant(train)
            else:
                slopes, intercepts = multinomial_logit(train, settings, seed)
            intercepts = intercepts + log_prior
            return LogitCoefficients(
                slopes=slopes.astype(np.float32),
                intercepts=intercepts.astype(np.float32),
            )

        folds = range(cases.n_folds)
        return cls(share, parallel_map(fit_without, folds))

    def ratios(self, cases: Cases) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Blocks of rows, with every agent's ratio for each."""
        is_present = self.share > 0
        inverse_share = is_present / self.share.clip(min=MIN_SHARE)
        inverse_share = inverse_share.astype(np.float32)
        for block, fit in self._blocks(cases, self.n_agents):
            terms = cases.design.terms[block]
            logits = fit.logits(terms)
            logits -= logits.max(axis=1, keepdims=True)
            ratios = _exp_in_place(logits)
            ratios /= ratios.sum(axis=1, keepdims=True)
            ratios *= inverse_share
            yield block, ratios

    def own_and_panel_ratios(self, cases: Cases) -> Iterator[PanelRatios]:
        """The softmax's denominator is estimated from the panel, and the row's own agent if that is not in it."""
        panel, panel_weight = self.panel
        panel_weight = panel_weight.astype(np.float32)
        panel_share = self.share[panel].astype(np.float32)
        is_outside = ~np.isin(np.arange(self.n_agents), panel)
        for block, fit in self._blocks(cases, len(panel)):
            terms = cases.design.terms.take(block, axis=0)
            agent = cases.agent[block]
            logits = fit.of_agents(panel).logits_by_agent(terms)
            own_logit = fit.own_logits(terms, agent)
            highest = np.maximum(logits.max(axis=0), own_logit)
            logits -= highest
            own_logit -= highest
            odds = _exp_in_place(logits)
            own_odds = _exp_in_place(own_logit)
            total_odds = panel_weight @ odds
            total_odds += own_odds * is_outside[agent]
            inverse_ratios = np.divide(total_odds, odds, out=odds)
            inverse_ratios *= panel_share[:, None]
            own_propensity = own_odds / total_odds
            yield PanelRatios(
                rows=block,
                own=own_propensity / self.share[agent],
                inverse=inverse_ratios,
            )

    @property
    def n_agents(self) -> int:
        return len(self.share)

    @cached_property
    def panel(self) -> AgentPanel:
        """A systematic sample of the agents, with Horvitz-Thompson weights.

        A third of it is allotted by size, a third equally, and a third by how unusual an agent's cases are.
        """
        agents = np.flatnonzero(self.share)
        n_agents = len(agents)
        if n_agents <= PANEL:
            return AgentPanel(agents, np.ones(n_agents))
        slopes = self.fits[0].slopes[:, agents]
        slopes = slopes - slopes.mean(axis=1, keepdims=True)
        distance = (slopes**2).sum(axis=0) + 1e-12
        by_size = self.share[agents]
        equally = 1 / n_agents
        by_distance = distance / distance.sum()
        allotment = by_size + equally + by_distance
        order = _along_first_component(slopes)
        expected_draws = PANEL / 3 * allotment[order]
        is_drawn = _systematic_sample(expected_draws)
        probability = expected_draws[is_drawn].clip(max=1)
        return AgentPanel(
            agents=agents[order[is_drawn]],
            weight=1 / probability,
        )

    def _blocks(self, cases: Cases, width: int) -> Iterator[tuple[np.ndarray, LogitCoefficients]]:
        """Some rows at a time, with the fit that has not seen them."""
        size = max(1, BLOCK_CELLS // width)
        for fold, fit in enumerate(self.fits):
            rows = np.flatnonzero(cases.fold == fold)
            for start in range(0, len(rows), size):
                stop = start + size
                yield rows[start:stop], fit


def _along_first_component(slopes: np.ndarray) -> np.ndarray:
    """An order of the agents in which neighbours have similar cases."""
    covariance = slopes @ slopes.T
    _, axes = np.linalg.eigh(covariance)
    first_axis = axes[:, -1]
    scores = first_axis @ slopes
    return np.argsort(scores, kind="stable")


def _systematic_sample(expected_draws: np.ndarray) -> np.ndarray:
    """Whether each unit is drawn, from a start of one half."""
    cumulative = np.append(0.5, expected_draws).cumsum()
    n_drawn = np.floor(cumulative)
    return np.diff(n_drawn) > 0


def _exp_in_place(logits: np.ndarray) -> np.ndarray:
    """Of logits less their largest."""
    logits.clip(MIN_LOGIT, 0, out=logits)
    return np.exp(logits, out=logits)
