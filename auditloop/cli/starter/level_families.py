"""The families of evaluation and management codes, whose levels are the same for every payer in the US."""

from auditloop.cli.starter.claims import CodeGuess
from auditloop.core.values import show

_FAMILIES = (  # the cheapest code and the dearest
    (99201, 99205),  # office, new
    (99211, 99215),  # office, established
    (99221, 99223),  # inpatient, initial
    (99231, 99233),  # inpatient, subsequent
    (99234, 99236),  # inpatient, one day
    (99281, 99285),  # emergency
    (99304, 99306),  # nursing facility, initial
    (99307, 99310),  # nursing facility, subsequent
)


def known_families(codes: CodeGuess) -> list[list[str]]:
    """Those of which the data has several levels, each with the levels that it has."""
    written = set()
    for column in codes.columns:
        written |= {show(cell).strip() for cell in column.cells.dropna().unique()}
    families = []
    for cheapest, dearest in _FAMILIES:
        levels = [code for code in map(str, range(cheapest, dearest + 1)) if code in written]
        if len(levels) > 1:
            families.append(levels)
    return families
