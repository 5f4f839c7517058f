"""`auditloop check` for the fairness audit."""

from functools import partial

import pandas as pd

from auditloop.audits.fairness.config import FairnessConfig
from auditloop.audits.fairness.inputs.attributes import audited_attributes, reference_choice
from auditloop.audits.fairness.inputs.favourable import favourable_rule
from auditloop.audits.fairness.inputs.model_amount import with_model_output
from auditloop.audits.fairness.inputs.proxies import fixed_reference, group_probabilities
from auditloop.audits.fairness.inputs.shortlist import read_shortlist
from auditloop.core.findings import Findings
from auditloop.core.roles import Roles
from auditloop.data.engine.grouping import Grouper
from auditloop.data.engine.partitions import Rows
from auditloop.models.decider import Decider


def check_fairness(
    rows: Rows, config: FairnessConfig, *, roles: Roles, has_model: bool, model: Decider | None = None
) -> str:
    """Raise what can be known to go wrong, and describe the work."""
    basis = config.basis_for(roles, has_model)
    has_only_amounts = False
    if model and model.amount_end:
        rows = with_model_output(rows, model)
        has_only_amounts = basis == "model" and not model.has_decisions
    attributes = audited_attributes(rows, config, roles)
    if config.shortlist and (model or not has_model):
        read_shortlist(rows, config.shortlist, roles, model)
    rule = None
    if basis != "model" or not has_model or has_only_amounts:
        rule = favourable_rule(rows, basis, config, roles, model, Findings("data", {}))
        if rule is None and config.shortlist:
            return f"the top {config.shortlist.top:,}, by {', '.join(attributes)}"
        if rule is None:
            amounts = ", ".join(config.amounts)
            return f"the amounts {amounts}, by {', '.join(attributes)}"
    n_groups = 0
    for attribute, columns in roles.proxies.items():
        probabilities = rows.gather(partial(_first_probabilities, attribute, columns))
        fixed_reference(attribute, probabilities, config)
        n_groups += len(columns)
    n_groups += _count_groups(rows, config, roles, attributes)
    listed = ", ".join([*attributes, *roles.proxies])
    work = f"{n_groups} groups of {listed}, by {basis}"
    if rule and basis == "score":
        return f"{work} ({rule.meaning})"
    return work


def _count_groups(rows: Rows, config: FairnessConfig, roles: Roles, attributes: list[str]) -> int:
    """It also refuses a reference that is none of them."""
    grouper = Grouper.of(rows, roles, attributes)
    n_groups = 0
    for attribute in attributes:
        groups = grouper.groups(attribute)
        reference_choice(attribute, groups, config, roles)
        n_groups += len(groups.rows.dropna().unique())
    return n_groups


def _first_probabilities(attribute: str, columns: dict[str, str], frame: pd.DataFrame) -> pd.DataFrame:
    return group_probabilities(frame, attribute, columns).head(1)
