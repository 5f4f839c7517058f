"""Gaming (Chang et al., 2024): which agents report more than others would for the same cases."""

from auditloop.audits.gaming.audit import audit_gaming
from auditloop.audits.gaming.config import GamingConfig

__all__ = ["GamingConfig", "audit_gaming"]
