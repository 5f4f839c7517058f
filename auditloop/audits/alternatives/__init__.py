"""Less discriminatory alternatives: is there a model about as accurate, with a smaller gap?"""

from auditloop.audits.alternatives.audit import audit_alternatives
from auditloop.audits.alternatives.config import AlternativesConfig

__all__ = ["AlternativesConfig", "audit_alternatives"]
