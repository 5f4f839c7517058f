"""Subgroup recourse (FACTS; Kavouras et al., 2023): who has a harder way past a refusal."""

from auditloop.audits.recourse.audit import audit_recourse
from auditloop.audits.recourse.config import RecourseConfig

__all__ = ["RecourseConfig", "audit_recourse"]
