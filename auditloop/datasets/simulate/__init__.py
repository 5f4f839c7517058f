"""Simulated logs with known answers, for the demo, tests and benchmarks. They describe nobody.

A seed gives the same rows in every release, so the order of the random draws must not change.
"""

from auditloop.datasets.simulate.applications import fraud_log
from auditloop.datasets.simulate.billing import claim_lines
from auditloop.datasets.simulate.levels import stays, visits
from auditloop.datasets.simulate.loans import loan_book
from auditloop.datasets.simulate.patient_years import claims, plans, reported_probability
from auditloop.datasets.simulate.stops import stops

__all__ = [
    "claim_lines",
    "claims",
    "fraud_log",
    "loan_book",
    "plans",
    "reported_probability",
    "stays",
    "stops",
    "visits",
]
