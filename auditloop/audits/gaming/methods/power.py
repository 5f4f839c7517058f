"""Statistical power: finding nobody is `ok` only if an excess that matters would have been found, or is ruled out.

For an agent of typical size, the minimum detectable effect at 80% power is

    (critical rate - null rate) + z(0.8) * standard error

where the critical rate is the least that would have been flagged. It is compared with the material excess.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.stats import norm

from auditloop.audits.gaming.config import GamingConfig
from auditloop.audits.gaming.inputs.scopes import audited_columns
from auditloop.audits.gaming.methods.comparison import ScopeComparison
from auditloop.audits.gaming.methods.intervals import Z
from auditloop.audits.gaming.methods.own_cases.observed_expected import MIN_AGENTS
from auditloop.audits.gaming.methods.results import ScopeResult
from auditloop.stats.estimate import ALPHA
from auditloop.stats.power import MDE_IN_HALF_WIDTHS, POWER
from auditloop.stats.quantiles import weighted_quantile

Z_POWER = norm.ppf(POWER)
Z_ONE_SIDED = norm.isf(ALPHA)
CLEAR_OF_TAU = 5  # standard deviations between agents
NEAR_A_FLAG = 2  # times the false discovery rate, as a q-value
NEAR_MATERIAL = 0.75  # of the material excess: an estimate that is near a flag too, whatever its q-value, if
CLEAR_P = 0.01  # its own p-value is at most this, and
MIN_EXPECTED_REPORTS = 20  # it is no rare report, of which chance doubles some in any large table
MIN_COVERED = 0.8  # of the reports: the share that is in codes or peer groups with enough power, for `ok`


def material_excess(null_rate: float, binary: bool, tau: float = 0.0) -> float:
    """What `ok` must rule out, where the user sets no limit.

    For a yes or no, twice the peers' odds. For an amount, a tenth more; or up to a half, where the standard deviation
    between agents, `tau`, hides less than that however many rows there are.
    """
    if binary:
        at_twice_the_odds = 2 * null_rate / (1 + null_rate)
        return at_twice_the_odds - null_rate
    excess = max(CLEAR_OF_TAU * tau, null_rate / 10)
    return min(excess, null_rate / 2)


@dataclass(frozen=True)
class MinimumDetectableEffect:
    """Of one outcome, for an agent of typical size in one peer group."""

    n_agents: int
    n_reports: float
    null_rate: float  # its rate if it were like its peers
    critical_rate: float  # its least rate for a flag
    standard_error: float
    tau: float  # the standard deviation between agents
    material_excess: float
    n_not_ruled_out: int  # agents whose one-sided 95% interval reaches the material excess
    n_near_a_flag: int = 0  # of those
    is_code_group: bool = False

    @property
    def excess(self) -> float:
        """The least that is flagged with 80% power."""
        critical_excess = self.critical_rate - self.null_rate
        return critical_excess + Z_POWER * self.standard_error

    @property
    def is_adequate(self) -> bool:
        if self.n_agents < MIN_AGENTS or self.n_near_a_flag:
            return False
        return self.excess <= self.material_excess or not self.n_not_ruled_out

    @property
    def required_sample_multiple(self) -> float:
        """How many times as many rows would be adequate.

        The detectable excess goes with sqrt(standard error² + tau²), and more rows shrink only the first. Where tau
        alone is too large, it is the multiple at which each agent's own interval would rule the material excess out.
        """
        sampling_variance = self.standard_error**2
        tau2 = self.tau**2
        needed_ratio = self.material_excess / self.excess
        allowed_variance = (sampling_variance + tau2) * needed_ratio**2 - tau2
        if allowed_variance > 0:
            return sampling_variance / allowed_variance
        detectable = MDE_IN_HALF_WIDTHS * Z * self.standard_error
        return (detectable / (self.material_excess or np.nan)) ** 2


@dataclass(frozen=True)
class PowerAnalysis:
    """Over all the peer groups of one outcome, or over all codes. Each counts by its reports.

    It has no effects if no two agents could be compared.
    """

    effects: Sequence[MinimumDetectableEffect]

    @property
    def largest(self) -> MinimumDetectableEffect:
        """That of the code or peer group with the most reports."""
        n_reports = [effect.n_reports for effect in self.effects]
        return self.effects[int(np.argmax(n_reports))]

    @property
    def n_agents(self) -> int:
        return sum(effect.n_agents for effect in self.effects)

    @property
    def n_near_a_flag(self) -> int:
        return sum(effect.n_near_a_flag for effect in self.effects)

    @property
    def share_covered(self) -> float:
        is_adequate = [effect.is_adequate for effect in self.effects]
        return float(np.average(is_adequate, weights=self._weights))

    @property
    def of_code_groups(self) -> "PowerAnalysis":
        return PowerAnalysis([effect for effect in self.effects if effect.is_code_group])

    @property
    def covers_code_groups(self) -> bool:
        """The user named them, so power on the other codes does not make up for them."""
        groups = self.of_code_groups
        return not groups.effects or groups.share_covered >= MIN_COVERED

    @property
    def is_adequate(self) -> bool:
        if self.n_near_a_flag:
            return False
        return self.share_covered >= MIN_COVERED and self.covers_code_groups

    @property
    def required_sample_multiple(self) -> float:
        """The least at which enough of the reports would be covered, and enough of the groups'."""
        if self.covers_code_groups:
            return self._multiple_to_cover
        return max(self._multiple_to_cover, self.of_code_groups._multiple_to_cover)

    @property
    def _multiple_to_cover(self) -> float:
        multiples = np.ones(len(self.effects))
        for position, effect in enumerate(self.effects):
            if not effect.is_adequate:
                multiples[position] = effect.required_sample_multiple
        multiples[np.isnan(multiples)] = np.inf
        return weighted_quantile(multiples, MIN_COVERED, self._weights)

    @property
    def _weights(self) -> np.ndarray:
        n_reports = [effect.n_reports for effect in self.effects]
        return np.array(n_reports) + 1e-9


def power_where_unflagged(
    results: Sequence[ScopeResult],
    config: GamingConfig,
    limit: float,
) -> dict[str, PowerAnalysis]:
    """For each outcome, or for the column of codes, on which nobody is flagged. `limit` is the user's, or 0."""
    analyses = {}
    for column in audited_columns(config):
        of_column = [result for result in results if result.scope.column == column]
        if any(result.flags.is_flagged.any() for result in of_column):
            continue
        effects = []
        for result in of_column:
            if result.comparison.own_test:
                effects += _on_own_cases(result, limit)
            else:
                effects += _on_common_population(result.comparison, result.flags.alpha, limit)
        analyses[column] = PowerAnalysis(effects)
    return analyses


def _on_own_cases(result: ScopeResult, limit: float) -> list[MinimumDetectableEffect]:
    """An excess that would save the payer money need not be ruled out."""
    comparison = result.comparison
    scope = comparison.scope
    config = scope.config
    test = comparison.own_test
    assert test
    n_agents = len(test.agents)
    expected_reports = test.null.weight * test.null.expected
    median_agent = np.argsort(expected_reports, axis=0)[n_agents // 2]
    typical = test.null.at(median_agent, np.arange(scope.n_outcomes))
    min_excess = config.min_excess or 0.0
    critical_rate = np.maximum(typical.critical_rate(result.flags.alpha), typical.expected + min_excess)
    standard_error = typical.standard_error(critical_rate)
    tau = typical.expected * np.sqrt(typical.between_cv2)
    n_reports = (test.null.weight * test.rate).sum(axis=0)

    own = comparison.own
    upper_limit = own.excess + Z_ONE_SIDED * own.standard_error
    is_cheaper = result.money.uplift.is_cheaper
    is_near = result.flags.q_value <= NEAR_A_FLAG * config.false_discovery_rate
    is_common = scope.expand(expected_reports / test.null.dispersion, test.agents) >= MIN_EXPECTED_REPORTS
    is_clearly_above = is_common & (own.p_value <= CLEAR_P)
    is_code_group = scope.is_code_group
    effects = []
    for outcome, null_rate in enumerate(typical.expected):
        default = material_excess(null_rate, scope.binary, tau[outcome])
        material = limit or max(default, min_excess)
        not_ruled_out = upper_limit[:, outcome] > material
        not_ruled_out &= ~is_cheaper[:, outcome]
        is_about_material = own.excess[:, outcome] >= NEAR_MATERIAL * material
        is_about_material &= is_clearly_above[:, outcome]
        is_open = not_ruled_out & (is_near[:, outcome] | is_about_material)
        effect = MinimumDetectableEffect(
            n_agents=n_agents,
            n_reports=n_reports[outcome],
            null_rate=null_rate,
            critical_rate=critical_rate[outcome],
            standard_error=standard_error[outcome],
            tau=tau[outcome],
            material_excess=material,
            n_not_ruled_out=not_ruled_out.sum(),
            n_near_a_flag=is_open.sum(),
            is_code_group=is_code_group[outcome],
        )
        effects.append(effect)
    return effects


def _on_common_population(
    comparison: ScopeComparison, alpha: np.ndarray, limit: float
) -> list[MinimumDetectableEffect]:
    scope = comparison.scope
    min_excess = scope.config.min_excess or 0.0
    n_reports = comparison.sums.reports.outcome.sum(axis=0)
    effects = []
    for outcome, test in enumerate(comparison.common.tests):
        default = material_excess(test.median, scope.binary, test.tau)
        material = limit or max(default, min_excess)
        critical_excess = test.critical_excess(alpha[outcome], min_excess)
        upper_limit = test.excess + Z_ONE_SIDED * test.standard_error
        effect = MinimumDetectableEffect(
            n_agents=len(test.excess),
            n_reports=n_reports[outcome],
            null_rate=test.median,
            critical_rate=test.median + np.median(critical_excess),
            standard_error=float(np.median(test.standard_error)),
            tau=test.tau,
            material_excess=material,
            n_not_ruled_out=np.sum(upper_limit > material),
        )
        effects.append(effect)
    return effects
