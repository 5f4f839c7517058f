"""Reading a page's HTML with no browser."""

import html
import re
from pathlib import Path

import numpy as np
import pandas as pd


def decided(**groups):
    """Each group has so many approved of so many."""
    frames = [pd.DataFrame({"sex": name, "approved": np.arange(n) < yes}) for name, (yes, n) in groups.items()]
    return pd.concat(frames).astype({"approved": int}).assign(applied="2023-01-01")


def inside(page, tag, css_class=None):
    """The HTML within each such element, of a kind that does not nest."""
    attributes = rf'[^>]*class="[^"]*\b{css_class}\b[^"]*"' if css_class else ""
    return re.findall(rf"(?s)<{tag}\b{attributes}[^>]*>(.*?)</{tag}>", page)


def text_of(markup):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", "", markup)).split())


def items_of(report):
    """The HTML of each item under "What needs attention"."""
    return inside("".join(inside(Path(report).read_text(), "ol", "items")), "li")


def file_names(page):
    return re.findall(r' download="([^"]+)"', page)
