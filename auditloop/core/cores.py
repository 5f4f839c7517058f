"""How many cores there are to use."""

from auditloop.imports import ONE_AT_A_TIME


def cpu_count() -> int:
    """Within a container's quota and the process's affinity."""
    with ONE_AT_A_TIME:
        import joblib

    return joblib.cpu_count()
