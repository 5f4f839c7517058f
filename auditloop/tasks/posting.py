"""One call to a webhook, over HTTP."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import httpx

from auditloop.core.errors import BodyRefusedError, InputError, UnreachableError
from auditloop.store.journal import Call

MAX_REDIRECTS = 5
_ABOUT_THE_BODY = (400, 413, 422)  # HTTP statuses
# Teams's Workflows take an Adaptive Card, and nothing else.
_TEAMS = (".logic.azure.com", ".powerplatform.com", ".powerautomate.com", ".flow.microsoft.com")


def post(url: str, call: Call) -> None:
    # The URL is a secret, and httpx quotes it in its errors.
    try:
        with _unlogged():
            _post(httpx.URL(url), call)
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise UnreachableError(f"The webhook could not be reached ({type(error).__name__}).") from None


@contextmanager
def _unlogged() -> Iterator[None]:
    """httpx logs the URL of each request at INFO. Other threads' requests are logged as before."""
    own_thread = threading.get_ident()

    def is_another_threads(record: logging.LogRecord) -> bool:
        return threading.get_ident() != own_thread

    logger = logging.getLogger("httpx")
    logger.addFilter(is_another_threads)
    try:
        yield
    finally:
        logger.removeFilter(is_another_threads)


def _as_teams_card(text: str) -> dict[str, Any]:
    block = {"type": "TextBlock", "text": text, "wrap": True}
    card = {"type": "AdaptiveCard", "version": "1.2", "body": [block]}
    attachment = {"contentType": "application/vnd.microsoft.card.adaptive", "content": card}
    return {"type": "message", "attachments": [attachment]}


def _may_follow(url: httpx.URL, status_code: int, target: httpx.URL) -> bool:
    """Any other redirect would drop the body, or take the findings somewhere that the user did not name."""
    if status_code not in (307, 308) or target.host != url.host:
        return False
    is_same_service = target.scheme == url.scheme and target.port == url.port
    is_plain_https = target.scheme == "https" and target.port is None
    return is_same_service or is_plain_https


def _post(url: httpx.URL, body: dict[str, Any]) -> None:
    if f".{url.host}".endswith(_TEAMS):
        body = body | _as_teams_card(body["text"])
    for _ in range(MAX_REDIRECTS):
        response = httpx.post(url, json=body, timeout=20)
        if response.is_success:
            return
        if response.status_code in _ABOUT_THE_BODY:
            raise BodyRefusedError(f"The webhook answered {response.status_code} to the call {body['id']}.")
        if not response.has_redirect_location:
            raise UnreachableError(f"The webhook answered {response.status_code}.")
        target = url.join(response.headers["location"])
        if not _may_follow(url, response.status_code, target):
            break
        url = target
    raise InputError(
        f"The webhook answered {response.status_code}, a redirect that is not followed. "
        "Put its final address in the variable that schedule.webhook_env names."
    )
