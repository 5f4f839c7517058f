"""Many processes that store runs at once: MANIFEST HOME N_WRITERS N_RUNS. Each prints a run's id once it is stored."""

import json
import multiprocessing
import os
import sys
from pathlib import Path

from auditloop.store.log.runs import announced
from auditloop.store.manifest import Manifest
from auditloop.store.writer import new_run_id, writing


def store_runs(manifest, home, n_runs, start):
    start.wait()
    for _ in range(n_runs):
        manifest.run_id = new_run_id()
        folder = f"{home}/{manifest.period}/{manifest.run_id}"
        with announced(home, manifest.period, manifest.run_id) as entry, writing(folder) as writer:
            manifest.log_hash = entry.sha256
            writer.add("report.html", "<p>A report")
            writer.finish(manifest)
        os.write(1, f"stored {manifest.run_id}\n".encode())


if __name__ == "__main__":
    manifest_file, home, n_writers, n_runs = sys.argv[1:]
    if home.startswith("s3://"):
        import s3fs  # noqa: F401  once, and not in each process
    manifest = Manifest.model_validate(json.loads(Path(manifest_file).read_text()))
    context = multiprocessing.get_context("fork")
    start = context.Barrier(int(n_writers))
    arguments = (manifest, home, int(n_runs), start)
    writers = [context.Process(target=store_runs, args=arguments) for _ in range(int(n_writers))]
    for process in writers:
        process.start()
    for process in writers:
        process.join()
    sys.exit(any(process.exitcode for process in writers))
