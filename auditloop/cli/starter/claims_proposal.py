"""The guesses about a file of claims, as a commented audit.toml."""

from auditloop.cli.starter.claims import ClaimGuesses
from auditloop.cli.starter.counts import CountGuess
from auditloop.cli.starter.guesses import Guesses
from auditloop.cli.starter.level_families import known_families
from auditloop.cli.starter.members import MembersGuess
from auditloop.cli.starter.risk import is_from_before
from auditloop.cli.starter.toml_lines import (
    closing_lines,
    comment,
    names_of,
    off,
    opening_lines,
    setting,
    time_lines,
    toml,
)
from auditloop.core.values import fold
from auditloop.data.config import TO_CHOOSE, DataConfig

MAX_OTHERS = 5  # columns that are named as alternatives
MAX_OF_MEMBERS = 30


def propose_for_claims(
    guesses: Guesses,
    claims: ClaimGuesses,
    members: MembersGuess | None,
    count: CountGuess | None,
    data: DataConfig,
    name: str,
) -> str:
    members_covariates = _members_covariates(members, guesses)
    kind = "counts of claims" if count else "claims"
    lines = opening_lines(guesses.columns, data, name, f"They look like {kind}. Read this")
    if claims.identifier:
        lines.append(setting("id", claims.identifier.name, "by which a sampled claim is pulled"))
    if claims.person:
        lines.append(setting("person", claims.person.name))
    if count:
        lines += _count_lines(count)
    elif guesses.count:
        lines += comment(f"If a row stands for several cases, name their number, perhaps {toml(guesses.count.name)}.")
        lines.append(setting("count", TO_CHOOSE, "if a row is one case, delete the line"))
    lines += time_lines(claims.time)
    if members and (members_covariates or members.risks or members.varying_risks):
        lines += _join_lines(claims, members)
    lines += ["", "# Which agents bill a code more often than others would for the same patients.", "[gaming]"]
    lines += _role_lines(claims)
    lines += _covariate_lines(names_of(claims.covariates) + members_covariates, claims, members)
    lines += _level_lines(claims, count)
    lines += _list_lines(claims)
    lines += closing_lines(guesses.columns)
    return "\n".join(lines) + "\n"


def _members_covariates(members: MembersGuess | None, guesses: Guesses) -> list[str]:
    """Without those that the claims have too."""
    if members is None:
        return []
    header = set(map(fold, names_of(guesses.columns)))
    return [name for name in names_of(members.covariates) if fold(name) not in header]


def _count_lines(count: CountGuess) -> list[str]:
    lines = [setting("count", count.column, "how many cases a row stands for")]
    if count.suppressed_below:
        lines.append(setting("suppressed_below", count.suppressed_below, "no smaller count is shown"))
    elif count.seems_suppressed:
        remark = "the least count that the publisher shows, such as 11; if it shows all, delete the line"
        lines.append(setting("suppressed_below", TO_CHOOSE, remark))
    return lines


def _join_lines(claims: ClaimGuesses, members: MembersGuess) -> list[str]:
    assert claims.person
    person = claims.person.name
    on = [person] if fold(members.key) == fold(person) else {person: members.key}
    join = {"path": members.path.as_posix(), "on": on}
    return [setting("join", [join], f"it has the member of {members.matched:.0%} of the claims")]


def _role_lines(claims: ClaimGuesses) -> list[str]:
    codes, *other_codes = claims.codes
    other_agents = names_of(claims.other_agents[:MAX_OTHERS])
    lines = [
        setting("agent", claims.agent.name, _or_else(other_agents)),
        setting("codes", codes.setting, _or_else([other.setting for other in other_codes[:MAX_OTHERS]])),
    ]
    if claims.paid:
        lines.append(setting("paid", claims.paid.name))
    remark = "what kind of agent it is; each is compared with its own kind"
    if claims.peers:
        return [*lines, setting("peers", claims.peers.name, remark)]
    return lines + off([setting("peers", "specialty", remark)])


def _or_else(settings: list) -> str:
    return ", ".join(f"or {toml(other)}" for other in settings)


def _covariate_lines(covariates: list[str], claims: ClaimGuesses, members: MembersGuess | None) -> list[str]:
    lines = comment(
        "The case mix: what makes a code truly more likely, and the agent cannot influence. Conditions that were "
        "recorded before these claims are the best. With none, nothing is adjusted for."
    )
    if members and members.other_columns:
        lines += comment(f"{members.path.name} also has {toml(members.other_columns[:MAX_OF_MEMBERS])}")
    first_year = claims.time.first_year if claims.time else None
    risks = claims.risks + (members.risks if members else [])
    earlier = [column.name for column in risks if is_from_before(column, first_year)]
    covariates = list(dict.fromkeys(covariates + earlier))
    if members:
        risks += members.varying_risks
    in_doubt = [name for name in dict.fromkeys(names_of(risks)) if name not in covariates]
    if not in_doubt:
        return [*lines, setting("covariates", covariates)]
    lines += comment(
        f"Take {toml(covariates)}, and those of {toml(in_doubt)} that were recorded before these claims. Without "
        "them, an agent with sicker patients is flagged. One that rests on these claims' codes would hide gaming."
    )
    return [*lines, setting("covariates", TO_CHOOSE)]


def _level_lines(claims: ClaimGuesses, count: CountGuess | None) -> list[str]:
    remark = "cheapest first; or a file of family, level, code"
    families = known_families(claims.codes[0])
    if families:
        return [setting("levels", families, remark)]
    example = off([setting("levels", [["99212", "99213", "99214", "99215"]], remark)])
    if count and count.seems_suppressed:
        return [*example, setting("levels", TO_CHOOSE, "where counts are suppressed, only levels can be audited")]
    return example


def _list_lines(claims: ClaimGuesses) -> list[str]:
    prices = "code, price: what a level is worth" if claims.paid else "code, price: no money is known without it"
    lines = [
        setting("prices", "fees.csv", prices),
        setting("code_groups", "groups.csv", "code, group: such as the major complications, audited as one code"),
    ]
    return off(lines)
