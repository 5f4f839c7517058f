"""Feedback loops (Pombal et al., 2022): what selective labels and adapting fraudsters do to a model."""

from auditloop.audits.feedback.audit import audit_feedback
from auditloop.audits.feedback.config import FeedbackConfig

__all__ = ["FeedbackConfig", "audit_feedback"]
