"""The settings for TLS and SASL, from a file and the environment."""

import base64
import os
import time
import urllib.request
from functools import cache
from http.client import HTTPException
from typing import Any, Literal
from urllib.parse import quote_plus, urlencode

import msgspec
from kafka.errors import SaslAuthenticationFailedError
from kafka.net.sasl.oauth import AbstractTokenProvider

from wattprint.schemas import WattprintError
from wattprint.schemas.storage import Storage

_PREFIX = "WATTPRINT_KAFKA_"
_TOKEN_TIMEOUT_S = 10
_RENEWED_AFTER = 0.8
"""The share of its life for which a token is used, as in Kafka's own clients."""

_Mechanism = Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER", "AWS_MSK_IAM"]


class _Security(msgspec.Struct, forbid_unknown_fields=True):
    """The keys of the file. All but those for OAuth have kafka-python's names as fields."""

    security_protocol: Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"] | None = None
    sasl_mechanism: _Mechanism | None = None
    sasl_plain_username: str | None = msgspec.field(default=None, name="sasl_username")
    sasl_plain_password: str | None = msgspec.field(default=None, name="sasl_password")
    ssl_cafile: str | None = None
    ssl_certfile: str | None = None
    ssl_keyfile: str | None = None
    ssl_password: str | None = None
    oauth_token_url: str = ""
    oauth_scope: str = ""
    oauth_extensions: str = ""


class _Token(msgspec.Struct):
    access_token: str
    expires_in: float = 60


@cache
class _ClientCredentials(AbstractTokenProvider):
    """Fetches tokens by OAuth 2's client credentials grant. A process's clients share each one."""

    def __init__(self, url: str, client: str, secret: str, scope: str, extensions: str) -> None:
        self.url, self._extensions = url, extensions
        self._form = {"grant_type": "client_credentials"} | ({"scope": scope} if scope else {})
        self._account = base64.b64encode(f"{quote_plus(client)}:{quote_plus(secret)}".encode())
        self._token, self._renew_s = "", 0.0

    def token(self) -> str:
        if time.time() >= self._renew_s:
            try:
                request = urllib.request.Request(self.url, urlencode(self._form).encode())
                request.add_unredirected_header("Authorization", f"Basic {self._account.decode()}")
                with urllib.request.urlopen(request, timeout=_TOKEN_TIMEOUT_S) as response:
                    token = msgspec.json.decode(response.read(), type=_Token, strict=False)
            except (OSError, ValueError, HTTPException) as error:
                raise SaslAuthenticationFailedError(f"no token from {self.url}: {error}") from None
            self._token = token.access_token
            self._renew_s = time.time() + _RENEWED_AFTER * token.expires_in
        return self._token

    def extensions(self) -> dict[str, str]:
        pairs = (pair.partition("=") for pair in self._extensions.split(",") if pair.strip())
        return {name.strip(): value.strip() for name, _, value in pairs}


def security_settings(config_file: str | None, storage: Storage) -> dict[str, Any]:
    """Return kafka-python's settings for signing in. Variables take precedence over the file."""
    origin = f"{config_file} or {_PREFIX}*" if config_file else f"{_PREFIX}*"
    try:
        return _settings_of(_read(config_file, storage))
    except (msgspec.DecodeError, UnicodeError, WattprintError) as error:
        raise WattprintError(f"{origin}: {error}") from None


def _read(config_file: str | None, storage: Storage) -> _Security:
    values = {}
    if config_file:
        with storage.open(config_file) as file:
            values = msgspec.toml.decode(file.read().decode("utf-8-sig"))
    for field in msgspec.structs.fields(_Security):
        if value := os.environ.get(_PREFIX + field.encode_name.upper()):
            values[field.encode_name] = value
    for name in {"security_protocol", "sasl_mechanism"} & set(values):
        values[name] = str(values[name]).upper()
    if any(name.startswith("oauth_") for name in values):
        values.setdefault("sasl_mechanism", "OAUTHBEARER")
    if values:
        signs_in = any(name.startswith("sasl_") for name in values)
        values.setdefault("security_protocol", "SASL_SSL" if signs_in else "SSL")
    return msgspec.convert(values, _Security)


def _settings_of(security: _Security) -> dict[str, Any]:
    for path in (security.ssl_cafile, security.ssl_certfile, security.ssl_keyfile):
        if path and not os.path.isfile(path):
            raise WattprintError(f"{path} is not a file")
    fields = msgspec.structs.asdict(security).items()
    settings = {name: value for name, value in fields if value and not name.startswith("oauth_")}
    if not (security.security_protocol or "").startswith("SASL"):
        return settings
    mechanism = settings.setdefault("sasl_mechanism", "PLAIN")
    account = security.sasl_plain_username or "", security.sasl_plain_password or ""
    if mechanism == "AWS_MSK_IAM":
        _check_aws_account()
    elif not all(account):
        raise WattprintError(f"{mechanism} needs both sasl_username and sasl_password")
    if mechanism == "OAUTHBEARER":
        if not security.oauth_token_url.startswith(("https://", "http://")):
            raise WattprintError("OAUTHBEARER needs an oauth_token_url that starts with https://")
        settings["sasl_oauth_token_provider"] = _ClientCredentials(
            security.oauth_token_url, *account, security.oauth_scope, security.oauth_extensions
        )
    return settings


def _check_aws_account() -> None:
    """Name what is missing, since kafka-python would only fail to connect."""
    try:
        from botocore.session import Session  # type: ignore[import-untyped]
    except ImportError:
        raise WattprintError("AWS_MSK_IAM needs wattprint's aws extra") from None
    if not (session := Session()).get_config_variable("region"):
        raise WattprintError("AWS_MSK_IAM needs a region; set AWS_DEFAULT_REGION")
    if not session.get_credentials():
        raise WattprintError("AWS_MSK_IAM found no AWS credentials")
