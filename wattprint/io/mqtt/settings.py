"""Where an MQTT broker and its topics are, and how to sign in to it."""

import os
import re
import ssl
from dataclasses import dataclass, field
from typing import NamedTuple
from urllib.parse import quote, unquote, urlsplit

import msgspec

from wattprint.schemas import WattprintError

_PREFIX = "WATTPRINT_MQTT_"
_PLAIN_PORT, _TLS_PORT = 1883, 8883
_SCHEMES = {"mqtt": False, "tcp": False, "mqtts": True, "ssl": True}
"""Whether each scheme means TLS."""


class _Security(msgspec.Struct, forbid_unknown_fields=True):
    username: str | None = None
    password: str | None = None
    ssl_cafile: str | None = None
    ssl_certfile: str | None = None
    ssl_keyfile: str | None = None
    ssl_password: str | None = None


class Login(NamedTuple):
    """All that a client needs to connect."""

    host: str
    port: int
    username: str | None
    password: str | None
    tls: ssl.SSLContext | None

    def __repr__(self) -> str:
        """Name the broker, and leave out the password."""
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


@dataclass(frozen=True)
class Mqtt:
    """Where an MQTT broker and its topics are.

    Attributes:
        broker: ``HOST``, ``HOST:PORT``, or a URL such as ``mqtts://user:password@host:8883``.
        topic_prefix: The first level of wattprint's own topics.
        config_file: A TOML file with the account and the certificates. The ``WATTPRINT_MQTT_*``
            variables take precedence over it, and the URL over both.
        discovery_prefix: Home Assistant's prefix for discovery. If it is empty, no entities are
            published.
    """

    broker: str = field(repr=False)
    topic_prefix: str = "wattprint"
    config_file: str | None = None
    discovery_prefix: str = "homeassistant"

    def __post_init__(self) -> None:
        levels = r"[\w.-]{1,100}(/[\w.-]{1,100}){0,5}"
        for option, prefix in [
            ("--topic-prefix", self.topic_prefix),
            ("--discovery-prefix", self.discovery_prefix or "none"),
        ]:
            if not re.fullmatch(levels, prefix):
                raise WattprintError(f"{option} may hold only letters, digits, '.', '_', '-' and /")

    def topic(self, *levels: str) -> str:
        """Return one of wattprint's own topics. Any text, such as a meter's name, is one level."""
        escaped = (
            "".join(c if c.isprintable() and c not in "/+#%" else quote(c, "") for c in level)
            for level in levels
        )
        return "/".join([self.topic_prefix, *escaped])

    def login(self) -> Login:
        """Read the settings. No error quotes them, since they may hold a password."""
        address = self.broker.strip()
        try:
            url = urlsplit(address if "://" in address else f"//{address}")
            is_valid = url.hostname and url.scheme in ("", *_SCHEMES) and url.port != 0
            if not is_valid or url.path.strip("/") or url.query or url.fragment:
                raise ValueError
            host = str(url.hostname).encode("idna").decode()
        except ValueError:
            raise WattprintError(
                "--mqtt must be HOST, HOST:PORT or mqtts://HOST:PORT; "
                f"a password with signs in it is best put in {_PREFIX}PASSWORD"
            ) from None
        security = self._security()
        username = unquote(url.username or "") or security.username
        password = unquote(url.password or "") or security.password
        if password and not username:
            raise WattprintError(f"MQTT's password needs a user name; set {_PREFIX}USERNAME")
        has_certificates = bool(security.ssl_cafile or security.ssl_certfile)
        is_tls = has_certificates or _SCHEMES.get(url.scheme, url.port == _TLS_PORT)
        port = url.port or (_TLS_PORT if is_tls else _PLAIN_PORT)
        return Login(host, port, username, password, _tls_context(security) if is_tls else None)

    def _security(self) -> _Security:
        values, origin = {}, f"{self.config_file} or {_PREFIX}*"
        try:
            if self.config_file:
                with open(self.config_file, encoding="utf-8-sig") as file:
                    table = msgspec.toml.decode(file.read(1 << 20))
                values = {key.casefold(): value for key, value in table.items()}
            for name in _Security.__struct_fields__:
                if value := os.environ.get(_PREFIX + name.upper()):
                    values[name] = value
            return msgspec.convert(values, _Security)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise WattprintError(f"{origin}: {error}") from None


def _tls_context(security: _Security) -> ssl.SSLContext:
    path = security.ssl_cafile
    try:
        context = ssl.create_default_context(cafile=path)
        # The strict rules refuse the certificates that Mosquitto's manual has people make, for
        # lack of optional extensions. The chain and the host's name are still checked.
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        if path := security.ssl_certfile:
            context.load_cert_chain(path, security.ssl_keyfile, security.ssl_password or "")
    except OSError as error:
        raise WattprintError(f"cannot use {path} for TLS: {error.strerror or error}") from None
    return context
