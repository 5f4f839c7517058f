"""A tiny audit, so that Numba compiles the kernels while the run waits for something else."""

import numpy as np
import pandas as pd

from auditloop.audits.recourse.audit import audit_recourse
from auditloop.audits.recourse.config import RecourseConfig
from auditloop.core.roles import Roles


class _WarmUpModel:
    """One group has to go further."""

    def predict(self, frame: pd.DataFrame) -> np.ndarray:
        score = frame["level"] + frame["group"]
        return (score > 2).to_numpy(dtype=int)


def compile_kernels() -> None:
    combinations = np.indices((2, 4)).reshape(2, -1)
    group, level = combinations.repeat(40, axis=1)
    audit_recourse(
        pd.DataFrame({"group": group, "level": level}),
        RecourseConfig(min_support=0.1, workers=1),
        roles=Roles(protected=["group"], favourable=1),
        model=_WarmUpModel(),
        reasons=False,
    )
