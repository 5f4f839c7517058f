"""Whether `auditloop.audit`, `auditloop run` and an earlier release's `run` give the same tables for some projects.

    python benchmarks/same_tables.py d37c7f4 auditloop-demo/*/audit.toml

Columns, tables and findings that the release lacks are left out of the comparison with it.
"""

import sys
import tempfile

from measure import checkout, cpu_seconds

import auditloop


def differences(then, now):
    for name in then.tables:
        old, new = then.table(name), now.table(name)
        if name == "findings":
            old, new = old.drop(columns="affected"), new[new["key"].isin(old["key"])].reset_index(drop=True)
        yield from (f"{name}.{column}" for column in old if not old[column].equals(new[column]))


if __name__ == "__main__":
    with checkout(sys.argv[1]) as earlier:
        for config in sys.argv[2:]:
            with tempfile.TemporaryDirectory() as scratch:
                cpu_seconds(["-m", "auditloop", "run", config, "--out", f"{scratch}/then"], earlier)
                (then,) = auditloop.open_store(f"{scratch}/then").current
                now = auditloop.run(config, out=f"{scratch}/now")
                print(config, "against the release:", list(differences(then, now)) or "equal", end="; ")
                print("audit against run:", list(differences(now, auditloop.audit(None, config))) or "equal")
