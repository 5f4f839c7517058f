"""The omitted-variable bias of each agent's adjusted rate, for every covariate, from one regression.

In the within-agent ridge regression, with A = X'X + penalty and slopes β, agent k's adjusted rate is
mean_k(y) - (mean_k(x) - mean(x))' β. Leaving out the terms J changes the slopes by

    -A⁻¹[:, J] (A⁻¹[J, J])⁻¹ β[J]

which is exact for that regression, and needs no further pass over the rows.
"""

from dataclasses import dataclass

import numpy as np

from auditloop.audits.gaming.inputs.cases import Cases
from auditloop.audits.gaming.methods.common_population.outcome_models import within_normal_equations
from auditloop.stats.proportions import share


@dataclass(frozen=True)
class OmittedVariableBias:
    shift: np.ndarray  # covariates by agents: the rate without the covariate, less that with it
    imbalance: np.ndarray  # by covariate: the largest share of a term's variance that lies between agents


def omitted_variable_bias(cases: Cases) -> OmittedVariableBias:
    design = cases.design
    gram, moments = within_normal_equations(cases, design.terms, design.bent)
    inverse = np.linalg.inv(gram)
    slopes = inverse @ moments
    agent_share = cases.total(cases.weight) / cases.weight.sum()
    agent_means = cases.mean(design.terms, cases.weight).astype(float)
    offsets = agent_means - agent_share @ agent_means
    between_variance = agent_share @ offsets**2
    between_share = np.nan_to_num(share(between_variance, design.terms.var(axis=0)))

    n_covariates = len(design.names)
    shift = np.zeros((n_covariates, cases.n_agents))
    imbalance = np.zeros(n_covariates)
    for covariate in range(n_covariates):
        omitted = np.flatnonzero(design.source == covariate)
        if not len(omitted):  # it does not vary
            continue
        block = inverse[np.ix_(omitted, omitted)]
        lost_slopes = inverse[:, omitted] @ np.linalg.solve(block, slopes[omitted])
        shift[covariate] = offsets @ lost_slopes
        imbalance[covariate] = between_share[omitted].max()
    return OmittedVariableBias(shift, imbalance)
