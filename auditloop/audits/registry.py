"""The installed audits, ours and other people's alike. Each is imported only when it is asked for."""

from functools import cache
from importlib.metadata import EntryPoint, entry_points

from auditloop.audits.base import Audit
from auditloop.core.errors import InputError, listing, suggest
from auditloop.core.findings import Limit, Limits

GROUP = "auditloop.audits"
# Keys of audit.toml, and names of stages.
_RESERVED = {"name", "seed", "out", "baseline", "data", "model", "report", "schedule", "limits"}
_RESERVED |= {"ingest", "validate", "store", "history", "notify", "monitor"}


@cache
def _entry_points() -> dict[str, list[EntryPoint]]:
    found: dict[str, list[EntryPoint]] = {}
    for point in entry_points(group=GROUP):
        if point.name not in _RESERVED:
            found.setdefault(point.name, []).append(point)
    if not found:
        raise InputError("No audit is installed, not even auditloop's own. In a clone, run pip install . again.")
    return found


def names() -> list[str]:
    return sorted(_entry_points())


@cache
def load(name: str) -> type[Audit]:
    points = _entry_points()[name]
    if len(homes := {point.value for point in points}) > 1:
        raise InputError(f"Two packages install an audit named {name!r}: {listing(sorted(homes))}. Uninstall one.")
    try:
        audit = points[0].load()
    except Exception as error:
        cause = f"{type(error).__name__}: {error}"
        raise InputError(f"The audit {name!r} ({points[0].value}) cannot be imported: {cause}") from error
    if not (isinstance(audit, type) and issubclass(audit, Audit) and getattr(audit, "name", None) == name):
        raise InputError(f"{points[0].value} must be a subclass of auditloop.audits.Audit whose name is {name!r}.")
    # All the audits of a run store their tables in one folder.
    if strays := [table.name for table in audit.tables if not table.name.startswith(f"{name}_")]:
        raise InputError(f"The tables of the audit {name!r} must be named {name}_..., unlike {listing(strays)}.")
    return audit


def in_order(wanted: list[str]) -> list[type[Audit]]:
    """Those of the named audits that are installed, as they are listed everywhere."""
    audits = [load(name) for name in wanted if name in _entry_points()]
    return sorted(audits, key=lambda audit: (audit.position, audit.name))


def installed() -> list[type[Audit]]:
    return in_order(names())


def require_known_limits(limits: Limits | None) -> None:
    """Refuse a limit that no audit would ever look at, or that bounds the wrong side."""
    for key, limit in (limits or {}).items():
        name, _, check = key.partition(".")
        if name not in _entry_points() or check not in load(name).checks:
            known = [f"{audit.name}.{each}" for audit in installed() for each in audit.checks]
            raise InputError(f"limits: unknown check {key!r}. {suggest(key, known)}")
        side = load(name).checks[check].limit.side
        if not isinstance(limit, Limit):
            raise InputError(f"limits: {key!r} must be an auditloop.Limit, such as Limit({side}=...).")
        if limit.side != side:
            raise InputError(f"limits: {key!r} takes a {side}.")
