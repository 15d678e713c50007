"""Where alerts are pushed to: a webhook, or any service that Apprise knows.

A receiver's URL is a secret, so no error or log may quote more than its scheme and place in the
list. Even the host can be secret, because many of Apprise's URLs have a token there.
"""

import base64
import hashlib
import http.client
import json
import re
import subprocess
import sys
import urllib.error
import urllib.request
from abc import ABC, abstractmethod
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

import msgspec

from wattprint.schemas import WattprintError
from wattprint.schemas.alerts import TITLES
from wattprint.schemas.result_messages import VERSION

TIMEOUT_S = 15
_APPRISE_S = 60
"""Apprise has shorter timeouts of its own. This one also covers its start on a slow machine."""

_APPRISE_TYPES = {"notice": "info", "warning": "warning", "critical": "failure"}


class AlertText(msgspec.Struct):
    """The fields of an alert's message that say what it is about."""

    id: str
    meter: str
    hazard: str
    severity: str
    message: str
    since: datetime
    advice: str = ""


class Receiver(ABC):
    """One URL to push alerts to.

    Attributes:
        name: What notes and errors call it.
        id: A digest of the URL, which is slow to compute so that the URL is hard to guess from it.
    """

    def __init__(self, url: str, name: str) -> None:
        self.name = name
        self.id = hashlib.pbkdf2_hmac("sha256", url.encode(), b"wattprint", 100_000).hex()[:16]

    @abstractmethod
    def push(self, message: bytes) -> str:
        """Send an alert's JSON. Return why that failed, or an empty text if it did not."""


def open_receivers(urls: Sequence[str]) -> list[Receiver]:
    """Return a receiver for each URL, or raise ``WattprintError`` if one is not understood."""
    receivers: list[Receiver] = []
    for number, url in enumerate(dict.fromkeys(url.strip() for url in urls), 1):
        if not (scheme := re.match(r"([a-zA-Z][\w+-]{0,20})://", url)):
            raise WattprintError(f"--notify number {number} is not a URL, such as ntfys://my-topic")
        kind = _Webhook if scheme[1].lower() in ("http", "https") else _AppriseService
        receivers.append(kind(url, f"receiver {number} ({scheme[1].lower()})"))
    return receivers


def trial_message() -> bytes:
    """Return a message in the form of an alert, which only checks the set-up."""
    now = datetime.now(UTC).replace(microsecond=0)
    text = "This is a test. Alerts about your batteries will come the same way."
    fields = {"meter": "wattprint", "time": now, "since": now, "hazard": "test", "message": text}
    name = f"wattprint/{now:%Y-%m-%dT%H:%M:%SZ}/test"
    return msgspec.json.encode({"version": VERSION, "id": name, "severity": "notice"} | fields)


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """A redirected POST would become a GET with no body, and then look like a success."""

    def redirect_request(self, *_: object) -> None:
        return None


class _Webhook(Receiver):
    def __init__(self, url: str, name: str) -> None:
        super().__init__(url, name)
        try:
            parts = urlsplit(url)
            if not parts.hostname or parts.port == 0:
                raise ValueError
        except ValueError:
            raise WattprintError(f"{name} has no valid host and port") from None
        account, _, host = parts.netloc.rpartition("@")
        path, query = (quote(text, "%/:@!$&'()*+,;=?") for text in (parts.path, parts.query))
        self._url = parts._replace(netloc=host, path=path, query=query).geturl()
        self._headers = {"Content-Type": "application/json", "User-Agent": "wattprint"}
        if account:
            login = f"{unquote(parts.username or '')}:{unquote(parts.password or '')}"
            self._headers["Authorization"] = f"Basic {base64.b64encode(login.encode()).decode()}"

    def push(self, message: bytes) -> str:
        alert = msgspec.json.decode(message, type=AlertText)
        key = {"Idempotency-Key": hashlib.sha256(alert.id.encode()).hexdigest()}
        request = urllib.request.Request(self._url, message, self._headers | key)
        try:
            urllib.request.build_opener(_NoRedirects).open(request, timeout=TIMEOUT_S).close()
        except urllib.error.HTTPError as error:
            error.close()
            return f"it answered with status {error.code}"
        except (OSError, http.client.HTTPException, ValueError) as error:
            cause = error.reason if isinstance(error, urllib.error.URLError) else error
            if isinstance(cause, TimeoutError):
                return f"it did not answer within {TIMEOUT_S} s"
            return getattr(cause, "strerror", None) or type(cause).__name__
        return ""


class _AppriseService(Receiver):
    def __init__(self, url: str, name: str) -> None:
        super().__init__(url, name)
        self._url = url
        if self._call({}):
            raise WattprintError(f"{name} is not a URL that Apprise knows, or lacks a part")

    def push(self, message: bytes) -> str:
        alert = msgspec.json.decode(message, type=AlertText)
        title = f"{alert.meter}: {TITLES.get(alert.hazard, 'Test')}"
        title = f"{alert.severity.upper()} {title}" if alert.severity != "notice" else title
        arguments = {
            "body": f"{alert.message} {alert.advice}".strip(),
            # A title may become an e-mail's header, where a line break would start another.
            "title": "".join(c if c.isprintable() else " " for c in title),
            "notify_type": _APPRISE_TYPES[alert.severity],
            "body_format": "text",
        }
        return self._call(arguments)

    def _call(self, arguments: dict[str, str]) -> str:
        # -P keeps the script's own folder, with its neighbours' names, out of the module path.
        command = [sys.executable, "-P", str(Path(__file__).with_name("apprise_process.py"))]
        request = json.dumps([self._url, arguments]).encode()
        try:
            ended = subprocess.run(command, input=request, capture_output=True, timeout=_APPRISE_S)
        except subprocess.TimeoutExpired:
            return f"it did not answer within {_APPRISE_S} s"
        return "the service could not be reached, or refused it" if ended.returncode else ""
