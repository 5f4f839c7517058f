"""Whatever can be refused before any work is done."""

from dataclasses import dataclass

import pandas as pd

from auditloop.audits.gaming.config import GamingConfig
from auditloop.audits.gaming.inputs.encoding import CaseEncoder
from auditloop.audits.gaming.inputs.lists import CodeLists
from auditloop.audits.gaming.inputs.verdicts import read_verdicts
from auditloop.core import values
from auditloop.core.errors import InputError, import_extra, require_columns
from auditloop.core.roles import Roles
from auditloop.data.engine.origins import Origins
from auditloop.data.engine.partitions import SAMPLE_ROWS, Rows

# These hold a matrix of rows by agents.
DENSE_ESTIMATORS = ("dr_learner", "s_learner", "t_learner", "r_learner", "dragonnet")
MAX_DENSE_CELLS = 50_000_000
MAX_FITTED_CODES = 20
_REMOVE_IT = "Remove it from gaming.estimators; doubly_robust has no such limit."


@dataclass(frozen=True)
class ValidatedInputs:
    encoder: CaseEncoder
    attributes: pd.DataFrame | None  # indexed by each agent's folded name
    verdicts: pd.DataFrame | None  # as `read_verdicts` gives them


def validate(
    rows: Rows,
    config: GamingConfig,
    roles: Roles,
    lists: CodeLists,
    attributes: pd.DataFrame | None,
    verdicts: pd.DataFrame | None,
    origins: Origins | None,
) -> ValidatedInputs:
    encoder = CaseEncoder.fit(rows, config, roles, lists, origins.suppressed if origins else None)
    if encoder.families and lists.groups:
        lists.groups.require_ungrouped(encoder.families.listed["code"])
    if encoder.families and lists.prices:
        encoder.families.stated_prices(lists.prices)
    if attributes is not None:
        attributes = _read_attributes(attributes, config.agent)
    if verdicts is not None:
        verdicts = read_verdicts(verdicts, lists.prices)
    _require_feasible_estimators(encoder, len(rows))
    return ValidatedInputs(encoder, attributes, verdicts)


def _read_attributes(attributes: pd.DataFrame, agent: str) -> pd.DataFrame:
    require_columns(attributes, [agent], "gaming.attributes: gaming.agent")
    attributes = attributes.dropna(subset=agent)
    names = map(values.fold, attributes[agent])
    keys = pd.Index(list(names))
    if keys.has_duplicates:
        repeated = keys[keys.duplicated()]
        raise InputError(f"gaming.attributes has more than one row for the agent {repeated[0]!r}.")
    return attributes.drop(columns=agent).set_axis(keys)


def _require_feasible_estimators(encoder: CaseEncoder, n_rows: int) -> None:
    config = encoder.config
    if "dragonnet" in config.estimators:
        import_extra("torch", "torch", "The dragonnet estimator")
    n_rows = min(n_rows, SAMPLE_ROWS)
    n_agents = encoder.n_agents
    for name in config.estimators:
        if name in DENSE_ESTIMATORS and n_rows * n_agents > MAX_DENSE_CELLS:
            raise InputError(
                f"{name} works on all {n_rows:,} rows by {n_agents:,} agents, "
                f"past the limit of {MAX_DENSE_CELLS:,} cells. {_REMOVE_IT}"
            )
    fitted = fitted_estimators(config)
    if fitted and encoder.codes:
        n_codes = len(encoder.codes.names)
        if n_codes > MAX_FITTED_CODES:
            raise InputError(
                f"{fitted[0]} is fitted for each code, and there are {n_codes:,}, "
                f"past the limit of {MAX_FITTED_CODES}. {_REMOVE_IT}"
            )


def fitted_estimators(config: GamingConfig) -> list[str]:
    """Those that are fitted to the sample for each outcome. The other two need only the sums over all rows."""
    from_sums = ("doubly_robust", "payout")
    return [name for name in config.estimators if name not in from_sums]
