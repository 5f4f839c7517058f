"""Writing an evidence pack."""

import hashlib
import io
import zipfile
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path

from auditloop import __version__
from auditloop.core.errors import InputError
from auditloop.core.locations import filesystem, is_url
from auditloop.reports.pack_page import render_first_page
from auditloop.store.export import Exported
from auditloop.store.export_tables import Request
from auditloop.store.folders import audit_homes
from auditloop.store.log.signing import KEY_VARIABLE, signing_key
from auditloop.store.pack import contents as packs
from auditloop.store.pack.gathering import Gathered, gather
from auditloop.store.span import require_a_run
from auditloop.store.writer import replace_file, require_outside_runs


def write_pack(location: str, out: Path, request: Request) -> Exported:
    """A store that does not verify gives a pack that says so."""
    if out.is_dir():
        raise InputError(f"--out {out} is a folder.")
    require_outside_runs(out)
    is_signed = signing_key() is not None
    made = datetime.now(UTC)
    audits = [gather(home, request) for home in _homes(location)]
    if not any(audit.problems for audit in audits):
        periods = [run.period for audit in audits for run in audit.runs]
        if not periods:
            raise InputError(f"{location} holds no complete run.")
        require_a_run(request.span, periods, location)

    files = {packs.FIRST_PAGE: render_first_page(audits, request, made.date(), is_signed).encode()}
    for audit in audits:
        files.update(audit.files)
    contents = packs.Contents(
        made=made.isoformat(timespec="seconds"),
        version=__version__,
        span=request.span,
        audits=[audit.packed() for audit in audits],
        files={path: hashlib.sha256(data).hexdigest() for path, data in files.items()},
    )
    files[packs.NAME] = contents.sealed().encode()
    replace_file(str(out), _zipped(files, made, request.ids), private=request.ids)
    return _summary(audits, is_signed)


def _homes(location: str) -> list[str]:
    fs, root = filesystem(location)
    homes = audit_homes(fs, root)
    if not homes:
        raise InputError(f"{location} holds no complete run.")
    if any(len(home) < len(root) for home in homes):
        raise InputError(
            f"{location} is not the folder of a store or of an audit, as a pack needs. "
            "Name one, and the periods with --from and --to."
        )
    if is_url(location):
        return [location.rstrip("/") + home.removeprefix(root) for home in homes]
    return homes


def _zipped(files: dict[str, bytes], made: datetime, private: bool) -> bytes:
    """A `private` file is its owner's alone once it is unzipped, too."""
    mode = 0o100600 if private else 0o100644
    sink = io.BytesIO()
    with zipfile.ZipFile(sink, "w") as zipped:
        for path, data in files.items():
            member = zipfile.ZipInfo(path, made.timetuple()[:6])
            member.external_attr = mode << 16
            zipped.writestr(member, data, zipfile.ZIP_DEFLATED)
    return sink.getvalue()


def _summary(audits: list[Gathered], is_signed: bool) -> Exported:
    n_rows: Counter[str] = Counter()
    left_out = []
    warnings = []
    for audit in audits:
        n_rows.update({name: len(table) for name, table in audit.exported.tables.items()})
        left_out += [f"{audit.name}: {sentence}" for sentence in _left_out(audit)]
        warnings += [f"{audit.name} does not verify, and the pack says so. {problem}" for problem in audit.problems]
        if not is_signed and any(entry.signature for entry in audit.entries):
            warnings.append(
                f"The log of {audit.name} is signed and the pack is not, so it will not verify with the public key. "
                f"To sign it, set {KEY_VARIABLE}."
            )
    return Exported(dict(n_rows), left_out, warnings)


def _left_out(audit: Gathered) -> list[str]:
    sentences = list(audit.exported.left_out)
    if not audit.reports:
        sentences.append("It has no run of the span.")
    if not audit.entries:
        sentences.append("It has no log, so a deleted run would not show.")
    forms: Counter[str] = Counter(report.form for report in audit.reports)
    for form in ("redrawn", "withheld"):
        if forms[form]:
            sentences.append(f"{forms[form]:,} report(s) are {form}. The first page says why.")
    return sentences
