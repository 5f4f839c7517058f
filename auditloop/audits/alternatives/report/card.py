"""The one-page model card beside each stored model. Its fixed words are in card.html."""

import json
from pathlib import Path, PurePosixPath

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from auditloop.audits.alternatives.report.section import describe_model
from auditloop.audits.alternatives.report.stored import StoredAlternative, so_many
from auditloop.core.wording import figures
from auditloop.core.wording.names import shortened
from auditloop.reports.kit.view import Row, Source, having

# So that it prints on one page.
MAX_GROUPS = 7
MAX_FEATURE_TEXT = 900  # characters
MAX_LIST_TEXT = 150
MAX_NAME = 40
_KINDS = {
    "codes": "category, by the audited model's codes",
    "date": "date, as days since 1970",
    "converted": "as a number; yes is 1",
}


def build(source: Source) -> dict[str, str]:
    """By file name."""
    jinja = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    jinja.filters.update(ratio=figures.ratio, percent=figures.percent, text=figures.text, listed=_listed)
    template = jinja.get_template("card.html")
    features = _features(source)
    cards = {}
    for model in source.rows("alternatives_frontier"):
        if not model["card"]:
            continue
        alternative = StoredAlternative.of(source, model)
        cards[model["card"]] = template.render(
            features,
            source=source,
            alternative=alternative,
            search=alternative.search,
            champion=alternative.champion,
            model=model,
            description=describe_model(source.names, model),
            file=PurePosixPath(model["file"]).name,
            ignored=json.loads(model["dropped_features"] or "[]"),
            training_rows=so_many(alternative.search["n_fit"], "training rows"),
            groups=alternative.groups_grid(MAX_GROUPS),
        )
    return cards


def _features(source: Source) -> Row:
    """What every model of the search takes. Names are the columns' own, since a programmer needs those."""
    of_champion = source.rows("alternatives_features")
    taken = [feature for feature in of_champion if feature["position"] is not None]
    levels = source.rows("alternatives_levels")
    described = [_described(feature, levels) for feature in taken]
    return {
        "n_features": len(taken),
        "features": _listed(described, MAX_FEATURE_TEXT, "; "),
        "protected": _names(of_champion, position=None),
        "has_categories": bool(having(taken, kind="category")),
        "levels_from_data": _names(taken, has_champions_levels=False),
        "renamed": [feature["feature"] for feature in taken if feature["name_in_file"] != feature["feature"]],
        "recoded": _names(taken, is_recoded=True),
        "rising": _names(taken, monotone=1),
        "falling": _names(taken, monotone=-1),
        "unconstrained": _names(taken, loses_constraint=True),
    }


def _names(features: list[Row], **wanted: object) -> list[str]:
    return [feature["feature"] for feature in having(features, **wanted)]


def _described(feature: Row, levels: list[Row]) -> str:
    """A level that too few people have is not among `levels`."""
    name = shortened(feature["feature"], MAX_NAME)
    if feature["kind"] in _KINDS:
        return f"{name} ({_KINDS[feature['kind']]})"
    if feature["kind"] != "category":
        return name
    quoted = []
    for level in having(levels, feature=feature["feature"])[:4]:
        quoted.append(f"{level['code']} = {shortened(level['level'], MAX_NAME // 2)}")
    if len(quoted) < feature["levels"]:
        quoted.append(figures.ELLIPSIS)
    return f"{name} ({feature['levels']:,} levels: {', '.join(quoted)})"


def _listed(items: list[str], most_characters: int = MAX_LIST_TEXT, separator: str = ", ") -> str:
    shown: list[str] = []
    for item in items:
        if shown and len(separator.join([*shown, item])) > most_characters:
            break
        shown.append(shortened(item, most_characters))
    n_more = len(items) - len(shown)
    if n_more:
        shown.append(f"and {n_more:,} more")
    return separator.join(shown)
