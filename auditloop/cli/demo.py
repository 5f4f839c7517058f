"""The demo's three projects, and a year of one of them."""

from pathlib import Path

from auditloop.core.errors import InputError
from auditloop.data.adult import load_adult
from auditloop.datasets import simulate
from auditloop.flows import launch
from auditloop.tasks.outcome import History, JobOutcome

PROJECTS = ("adult", "fraud", "claims")
CLAIMS_YEAR = ("2023-01", "2023-12")
_PACKAGE = Path(__file__).parent.parent
# A wheel carries examples/ inside the package; in a checkout it lies beside it.
_EXAMPLES = _PACKAGE / "examples" if (_PACKAGE / "examples").is_dir() else _PACKAGE.parent / "examples"


def run_demo(folder: Path) -> tuple[list[JobOutcome], History | None]:
    """Each project's run of all rows, with any month of the claims that failed; and the history of those months."""
    store = folder / "results"
    outcomes = launch.run_configs(write_projects(folder), None, store)
    claims = folder / "claims" / "audit.toml"
    months = launch.run_backfill(
        claims, *CLAIMS_YEAR, out=str(store), force=False, dask=None, at_once=None, prefect=False
    )
    failed = [month for month in months if month.errors]
    return outcomes + failed, months[-1].history


def write_projects(folder: Path) -> list[Path]:
    configs = {folder / name / "audit.toml": (_EXAMPLES / name / "audit.toml").read_bytes() for name in PROJECTS}
    for path, text in configs.items():
        if path.exists() and path.read_bytes() != text:
            raise InputError(f"{path} is not the demo's own, and would be overwritten. Choose another --out.")
    for path, text in configs.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text)
    load_adult().to_csv(folder / "adult" / "adult.csv", index=False)
    simulate.fraud_log(160_000).to_parquet(folder / "fraud" / "applications.parquet")
    simulate.claim_lines().to_csv(folder / "claims" / "claims.csv", index=False)
    return list(configs)
