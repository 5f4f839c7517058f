"""Group fairness: selection rates and impact ratios, as New York City's Local Law 144 asks for them."""

from auditloop.audits.fairness.audit import audit_fairness
from auditloop.audits.fairness.config import FairnessConfig

__all__ = ["FairnessConfig", "audit_fairness"]
