"""Audits of decision models that people react to."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"
__all__ = ["AuditResult", "InputError", "Limit", "Model", "Roles", "open_store", "run"]

# Libraries read these on import. They stop Prefect and Great Expectations from phoning home.
for _name, _value in {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS": "false",
    "GX_ANALYTICS_ENABLED": "false",
}.items():
    os.environ.setdefault(_name, _value)

if TYPE_CHECKING:
    from auditloop.core.errors import InputError
    from auditloop.core.findings import Limit
    from auditloop.core.result import AuditResult
    from auditloop.core.roles import Roles
    from auditloop.flows.launch import run
    from auditloop.models.adapter import Model
    from auditloop.reports.store import open_store

_HOMES = {
    "AuditResult": "core.result",
    "InputError": "core.errors",
    "Limit": "core.findings",
    "Model": "models.adapter",
    "Roles": "core.roles",
    "open_store": "reports.store",
    "run": "flows.launch",
}


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that reading a store or calling one audit does not import Prefect.
    if name not in _HOMES:
        raise AttributeError(f"module 'auditloop' has no attribute {name!r}")
    return getattr(import_module(f"auditloop.{_HOMES[name]}"), name)
