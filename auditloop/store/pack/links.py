"""The links of a page that is drawn for a pack, which lacks some of the store's files."""

import html
import re
from collections.abc import Mapping
from posixpath import dirname, join, normpath
from urllib.parse import unquote, urlsplit

from auditloop.store.pack.contents import FIRST_PAGE

# A user's text is escaped, so only a template can have written one.
_LINK = re.compile(r'<a (?P<before>[^>]*?)href="(?!data:|#)(?P<target>[^"]*)"[^>]*>(?P<text>.*?)</a>', re.DOTALL)


def without_dead_links(path: str, files: Mapping[str, bytes]) -> bytes:
    """The page at `path`. A link to none of the `files` becomes its text, or goes if it is only a way onward."""

    def checked(link: re.Match[str]) -> str:
        relative = unquote(urlsplit(html.unescape(link["target"])).path)
        target = normpath(join(dirname(path), relative))
        if target in files or target == FIRST_PAGE:
            return link[0]
        return "" if "onward" in link["before"] else link["text"]

    return _LINK.sub(checked, files[path].decode()).encode()
