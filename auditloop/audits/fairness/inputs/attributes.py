"""Which attributes are audited, and which of their groups may be the reference."""

from collections.abc import Iterable

from auditloop.audits.fairness.config import FairnessConfig, fixes_reference
from auditloop.audits.fairness.inputs.controls import tolerance_of_categories
from auditloop.audits.fairness.methods.impact_ratio import ReferenceChoice
from auditloop.core import values
from auditloop.core.bands import ranges_of
from auditloop.core.errors import InputError, require_columns, suggest
from auditloop.core.roles import JOIN, Groups, Roles
from auditloop.core.values import Value, fold
from auditloop.data.engine.partitions import Rows


def audited_attributes(rows: Rows, config: FairnessConfig, roles: Roles) -> list[str]:
    """Protected columns and intersections. It also refuses a config that names something which is not there."""
    _require_controls_and_amounts(rows, config, roles)
    needs_groups = roles.protected or config.controls or config.amounts
    attributes = []
    if needs_groups or not roles.proxies:
        intersection = JOIN.join(roles.protected)
        default = _distinct([*roles.protected, intersection])
        named = config.attributes or default
        attributes = roles.attributes("fairness", named)
    _require_audited_references(attributes, config, roles)
    return attributes


def _require_audited_references(attributes: list[str], config: FairnessConfig, roles: Roles) -> None:
    known = [*roles.proxies, *attributes]
    for attribute in attributes:
        known += roles.parts(attribute)
    for name in config.reference:
        if name not in known:
            hint = suggest(name, _distinct(known))
            raise InputError(f"fairness.reference names {name!r}, which is not audited. {hint}")


def needed_columns(rows: Rows, config: FairnessConfig, roles: Roles) -> list[str]:
    """The id is only needed for matched pairs."""
    wanted = {
        *roles.protected,
        *roles.role_columns().values(),
        *roles.proxy_columns,
        *config.amounts,
        *config.reasons,
    }
    wanted -= {roles.label_time}
    wanted |= set(config.controls)
    if not config.controls:
        wanted -= {roles.id}
    return [name for name in rows.head if name in wanted]


def reference_choice(attribute: str, groups: Groups, config: FairnessConfig, roles: Roles) -> ReferenceChoice:
    """A reference that is fixed for a column carries into its intersections."""
    columns = roles.parts(attribute)
    if attribute in config.reference:
        wanted = config.reference[attribute]
        code = named_group(attribute, groups.rows.categories, wanted)
        return ReferenceChoice([code], is_fixed=True)
    is_fixed = fixes_reference(config.reference, attribute, columns)
    may_be_unknown = groups.unknown | groups.doubtful
    candidates = []
    for code, parts in enumerate(groups.parts):
        if may_be_unknown[code] and not is_fixed:
            continue
        if _has_the_fixed_parts(columns, parts, config):
            candidates.append(code)
    if not candidates:
        is_fixed = False
    return ReferenceChoice(candidates, is_fixed)


def named_group(attribute: str, names: Iterable[str], wanted: Value) -> int:
    """The code of the group that `fairness.reference` names."""
    names = list(names)
    for code, name in enumerate(names):
        if fold(name) == fold(wanted):
            return code
    hint = suggest(str(wanted), names)
    raise InputError(f"fairness.reference: {attribute!r} has no group {wanted!r}. {hint}")


def _has_the_fixed_parts(columns: list[str], parts: tuple[str, ...], config: FairnessConfig) -> bool:
    for column, part in zip(columns, parts, strict=True):
        if column not in config.reference:
            continue
        wanted = config.reference[column]
        if fold(part) != fold(wanted):
            return False
    return True


def _require_controls_and_amounts(rows: Rows, config: FairnessConfig, roles: Roles) -> None:
    frame = rows.head
    require_columns(frame, config.controls, "fairness.controls")
    require_columns(frame, config.amounts, "fairness.amounts")
    require_columns(frame, config.reasons, "fairness.reasons")
    if config.reasons and not (roles.decision and roles.states_favourable("decision")):
        raise InputError("fairness.reasons are those of logged denials, so it needs data.decision and data.favourable.")
    for name in config.tolerances:
        is_text = not values.is_numeric(frame[name]) and frame[name].dtype.kind != "M"
        if name in config.controls and is_text and ranges_of(rows.counts(name).index.to_series()) is None:
            raise tolerance_of_categories(name)
    with_role = (roles.decision, roles.id, roles.person)
    for name in config.controls:
        if name in roles.protected or name in with_role:
            raise InputError(f"fairness.controls names {name!r}, which is protected, the decision or an id.")
    for name in config.amounts:
        if values.is_numeric(frame[name]):
            continue
        has_values = len(rows.counts(name)) > 0
        if has_values:
            raise InputError(f"fairness.amounts: {name!r} must hold numbers.")


def _distinct(names: list[str]) -> list[str]:
    return list(dict.fromkeys(names))
