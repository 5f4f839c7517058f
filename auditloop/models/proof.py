"""Is this the model that decided?"""

import numpy as np

from auditloop.core.findings import About, Findings, Limit
from auditloop.core.stats import wilson

AGREEMENT = Limit(min=0.95)


def agreement(decided: np.ndarray, logged: np.ndarray) -> Findings:
    findings = Findings("model", {"agreement": AGREEMENT}, percentages=["agreement"])
    n = int((~np.isnan(logged)).sum())
    if not n:
        return findings
    same = int((decided == logged).sum())
    message = f"The model agrees with {same / n:.1%} of the {n:,} logged decisions."
    findings.judge("agreement", About("logged decisions"), message, same / n, *wilson(same, n), affected=n - same)
    if findings[-1].status == "warn":
        findings.append_to_last("It is plainly not the one that decided, so what is said of it may not hold for them.")
    return findings
