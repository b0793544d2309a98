"""The node's configuration: options over environment over `hilum.toml` over defaults."""

import re
import tomllib
from base64 import b64decode
from contextlib import suppress
from ipaddress import IPv4Network, IPv6Network, ip_address, ip_network
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    FilePath,
    SecretStr,
    ValidationError,
    model_validator,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from hilum.analysis.plugins import MAX_SECONDS
from hilum.analysis.priority import Rule
from hilum.analysis.setup import Setup, plugin_files
from hilum.clinical.observations import Matching
from hilum.node import redis_url
from hilum.node.environment import VariableError, read_environment
from hilum.node.routing_rules import Destinations, Route, check_routes, resolve
from hilum.node.tls import Credentials

DEFAULT_FILE = Path("hilum.toml")
PATHS: tuple[str, ...] = ("data", "web_certificate", "web_key")  # in a file, these start at that file
PATHS += ("tls_certificate", "tls_key", "tls_ca", "broker_certificate", "broker_key", "broker_ca")
WORKER_KEYS = ("data", "broker", "workers", "device", "segmenter", "monitor_", "metrics_token", "log_format")
TLS = "tls://"
HOST_NAME = re.compile(r"(?!.{255})([\w-]{1,63}\.)*[\w-]{1,63}\.?|[0-9A-Fa-f:.]{2,45}(%[\w.-]{1,15})?")


class SettingsError(ValueError):
    """The message names the key and what is wrong with it."""


def _ae_title(text: str) -> str:
    title = text.strip()
    if not 0 < len(title) <= 16 or not (title.isascii() and title.isprintable()) or "\\" in title:
        raise ValueError(f"an AE title has 1 to 16 ASCII characters and no backslash, unlike {text!r}")
    return title


def _is_host(text: str) -> bool:
    with suppress(
        ValueError
    ):  # the resolver raises this, and not an OSError, at a name that it cannot encode
        return bool(HOST_NAME.fullmatch(text) and text.encode("idna"))
    return False


class Destination(NamedTuple):
    ae_title: str
    host: str
    port: int
    tls: bool = False

    @classmethod
    def parse(cls, text: str) -> Destination:
        title, _, address = text.rpartition("@")
        host, _, port = address.strip().removeprefix(TLS).rpartition(":")
        host = host.strip("[]")
        if not (title and _is_host(host) and port.isdecimal() and len(port) < 9 and 0 < int(port) < 65536):
            raise ValueError(f"write a destination as AE@host:port or AE@{TLS}host:port, unlike {text!r}")
        return cls(_ae_title(title), host, int(port), address.strip().startswith(TLS))

    def __str__(self) -> str:
        return f"{self.ae_title}@{TLS * self.tls}{self.host}:{self.port}"


class WebDestination(NamedTuple):
    """The root of a DICOMweb service."""

    url: str

    @classmethod
    def parse(cls, text: str) -> WebDestination:
        _flag_url(SecretStr(text))
        if {"?", "#"} & set(text):  # it goes into the log
            raise ValueError("write a URL with no query, and give its token as stow_token")
        return cls(text.rstrip("/"))

    def __str__(self) -> str:
        return self.url


class Address(NamedTuple):
    host: str
    port: int

    @classmethod
    def parse(cls, text: str) -> Address:
        with suppress(ValueError):
            if not {"@", "/"} & set(text):
                return cls(*Destination.parse(f"ANY@{text}")[1:3])
        raise ValueError(f"write an address as host:port, unlike {text!r}")

    def __str__(self) -> str:
        return f"{self.host}:{self.port}"


class Sender(NamedTuple):
    ae_title: str
    network: IPv4Network | IPv6Network
    tls: bool = False

    @classmethod
    def parse(cls, text: str) -> Sender:
        title, _, address = text.rpartition("@")
        try:
            network = ip_network(address.strip().removeprefix(TLS), strict=False)
            return cls(_ae_title(title), network, address.strip().startswith(TLS))
        except ValueError:
            raise ValueError(
                f"write a sender as AE@address, AE@network/bits or *@address, unlike {text!r}"
            ) from None

    def admits(self, ae_title: str, address: str) -> bool:
        peer = ip_address(address)
        peer = getattr(peer, "ipv4_mapped", None) or peer
        return self.ae_title in ("*", ae_title.strip()) and peer in self.network


def _texts(value: object) -> list[str]:
    """A list, or in the environment its entries between commas."""
    texts = value if isinstance(value, list | tuple) else filter(str.strip, str(value).split(","))
    return [str(text).strip() for text in texts]


def _list_of(kind: type[Address | Destination | Sender]) -> BeforeValidator:
    def parse(value: object) -> list[Address | Destination | Sender]:
        return list(dict.fromkeys(map(kind.parse, _texts(value))))

    return BeforeValidator(parse)


def _destinations(value: object) -> list[Destination | WebDestination]:
    kinds = (
        (WebDestination if re.match(r"(?i)https?://", text) else Destination, text) for text in _texts(value)
    )
    return list(dict.fromkeys(kind.parse(text) for kind, text in kinds))


def _archive(value: object) -> Destination | None:
    return Destination.parse(str(value)) if value else None


def _at_home(path: str | Path) -> Path:
    """`Path.expanduser` raises at a user that it does not know."""
    with suppress(RuntimeError, ValueError):
        return Path(path).expanduser()
    return Path(path)


def _is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host == "localhost"


def _fhir_url(url: str) -> str:
    parts = urlsplit(url)
    if not parts.hostname or parts.scheme not in (
        "https",
        "http" if _is_loopback(parts.hostname) else "https",
    ):
        raise ValueError("patient ids go to it, so it must start with https://, or with http:// on loopback")
    return url


def _flag_url(url: SecretStr) -> SecretStr:
    try:
        parts = urlsplit(url.get_secret_value())
        usable = parts.port != 0 and "@" not in parts.netloc and parts.netloc.isascii()
    except ValueError:  # its message may quote a secret
        usable = False
    if not usable:
        raise ValueError("write it as https://host:port/path, with no user or password")
    _fhir_url(url.get_secret_value())
    return url


def decoded_key(secret: SecretStr) -> bytes:
    with suppress(ValueError):
        if len(key := b64decode(secret.get_secret_value().removeprefix("whsec_"), validate=True)) >= 24:
            return key
    raise ValueError("webhook_key: give at least 24 bytes in base64, as from `openssl rand -base64 32`")


def _token(token: SecretStr) -> SecretStr:
    if not (token.get_secret_value().isascii() and token.get_secret_value().isprintable()):
        raise ValueError("a token is one line of ASCII")
    return token


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="HILUM_", env_ignore_empty=True, extra="forbid", frozen=True, hide_input_in_errors=True
    )

    ae_title: Annotated[str, AfterValidator(_ae_title)] = "HILUM"
    port: int = Field(default=11112, ge=1, le=65535)
    host: str | None = None
    senders: Annotated[tuple[Sender, ...], NoDecode, _list_of(Sender)] = ()
    send_to: Annotated[
        tuple[Destination | WebDestination, ...], NoDecode, BeforeValidator(_destinations)
    ] = ()
    data: Annotated[Path, AfterValidator(lambda path: _at_home(path).absolute())] = Path("hilum-data")
    broker: Annotated[SecretStr, AfterValidator(redis_url.checked)] | None = None
    broker_password: SecretStr | None = None
    broker_ca: FilePath | None = None
    broker_certificate: FilePath | None = None
    broker_key: FilePath | None = None
    workers: int = Field(default=1, ge=0, le=256)
    device: str = Field(default="auto", pattern=r"^(auto|cpu|cuda(:\d+)?)$")
    segmenter: str = "hilum"
    quiet_seconds: float = Field(default=30, gt=0, le=3600)

    plugins: dict[str, dict[str, Any]] = {}
    plugin_seconds: dict[str, Annotated[float, Field(gt=0, le=MAX_SECONDS)]] = {}
    shadow: Annotated[tuple[str, ...], NoDecode, BeforeValidator(_texts)] = ()
    priority: Rule = Rule()

    routes: tuple[Route, ...] = ()
    stow_token: Annotated[SecretStr, AfterValidator(_token)] | None = None
    commit_to: Annotated[tuple[str, ...], NoDecode, BeforeValidator(_texts)] = ()
    commit_minutes: float = Field(default=60, gt=0, allow_inf_nan=False)
    fallback: bool = True
    overlays_to: Annotated[tuple[str, ...], NoDecode, BeforeValidator(_texts)] = ()

    issuer: str = ""
    clinical_hours_before: float = Field(default=48, ge=0, le=24 * 90)
    clinical_hours_after: float = Field(default=24, ge=0, le=24 * 90)
    fhir_url: Annotated[str, AfterValidator(_fhir_url)] | None = None
    fhir_token: SecretStr | None = None
    fhir_systems: dict[str, str] = {}
    fhir_minutes: float = Field(default=5, gt=0)

    hl7_to: Annotated[tuple[Address, ...], NoDecode, _list_of(Address)] = ()
    hl7_sending_facility: str = ""
    hl7_receiving_application: str = ""
    hl7_receiving_facility: str = ""
    fhir_to: Annotated[SecretStr, AfterValidator(_flag_url)] | None = None
    fhir_to_token: Annotated[SecretStr, AfterValidator(_token)] | None = None
    fhir_accession_system: str = Field(default="", pattern=r"^\S*$")
    webhook_url: Annotated[SecretStr, AfterValidator(_flag_url)] | None = None
    webhook_key: SecretStr | None = None
    keep_days: float = Field(default=14, ge=0)
    min_free_gb: float = Field(default=2, ge=0, allow_inf_nan=False)

    flag_hours: float = Field(default=72, gt=0)
    pdf: bool = False

    prior_days: float = Field(default=365, ge=0)
    priors_from: Annotated[Destination | None, NoDecode, BeforeValidator(_archive)] = None
    retrieve_by: Literal["auto", "get", "move"] = "auto"

    tls_port: int | None = Field(default=None, ge=1, le=65535)
    tls_certificate: FilePath | None = None
    tls_key: FilePath | None = None
    tls_key_password: SecretStr | None = None
    tls_ca: FilePath | None = None

    web_port: int | None = Field(default=None, ge=0, le=65535)
    web_host: str = "127.0.0.1"
    web_certificate: FilePath | None = None
    web_key: FilePath | None = None
    api_token: SecretStr | None = Field(default=None, min_length=16)

    monitor_port: int = Field(default=0, ge=0, le=65535)
    monitor_host: str = "127.0.0.1"
    metrics_token: SecretStr | None = Field(default=None, min_length=16)
    log_format: Literal["text", "json"] = "text"

    @model_validator(mode="after")
    def _keep_strangers_out(self) -> Self:
        if self.host and not self.senders and not _is_loopback(self.host):
            raise ValueError("host: name the allowed senders before listening beyond loopback")
        if not (_is_loopback(self.web_host) or self.web_certificate):
            raise ValueError("web_host: set web_certificate and web_key before listening beyond loopback")
        if (self.fhir_url or self.fhir_to) and not self.fhir_systems:
            raise ValueError("fhir_systems: name the identifier system of your patient ids")
        if self.webhook_url:
            decoded_key(self.webhook_key or SecretStr(""))
        return self

    @model_validator(mode="after")
    def _check_tls(self) -> Self:
        if self.tls_port and not (self.tls_certificate and self.tls_ca):
            raise ValueError(
                "tls_port: set tls_certificate, tls_key, and tls_ca for the senders' certificates"
            )
        if not self.tls_port and any(sender.tls for sender in self.senders):
            raise ValueError(f"senders: set tls_port for those with {TLS}")
        for key in ("tls", "broker"):
            if getattr(self, f"{key}_key") and not getattr(self, f"{key}_certificate"):
                raise ValueError(f"{key}_key: set {key}_certificate too")
        if (self.broker_ca or self.broker_certificate) and not (self.broker_url or "rediss:").startswith(
            "rediss:"
        ):
            raise ValueError("broker: with broker_ca or broker_certificate, it must start with rediss://")
        if self.tls_certificate or self.tls_ca:
            self.credentials.context(server=True)
        return self

    @property
    def credentials(self) -> Credentials:
        password = self.tls_key_password.get_secret_value() if self.tls_key_password else ""
        return Credentials(self.tls_certificate, self.tls_key, self.tls_ca, password)

    @model_validator(mode="after")
    def _check_destinations(self) -> Self:
        check_routes(self.routes, self.destinations)
        self.named_in("overlays_to")
        self.stow_tokens()
        if any(isinstance(each, WebDestination) for each in self.named_in("commit_to")):
            raise ValueError("commit_to: a URL cannot be asked to commit")
        return self

    @property
    def destinations(self) -> Destinations:
        """As routing rules name them."""
        web = {"fhir": self.fhir_to, "webhook": self.webhook_url}
        flags = [*map(str, self.hl7_to), *(name for name, url in web.items() if url)]
        return {"send_to": list(map(str, self.send_to)), "flags_to": flags}

    def named_in(self, key: Literal["commit_to", "overlays_to"]) -> list[Destination | WebDestination]:
        names = {resolve(each, self.destinations["send_to"], key) for each in getattr(self, key)}
        return [each for each in self.send_to if str(each) in names]

    def stow_tokens(self) -> dict[str, str]:
        """By URL. One server must never be shown another's token."""
        urls = [each.url for each in self.send_to if isinstance(each, WebDestination)]
        if not (secret := self.stow_token.get_secret_value() if self.stow_token else "") or not urls:
            return {}
        if len(urls) == 1 and "://" not in secret:
            return {urls[0]: secret}
        pairs = (entry.partition("=") for entry in secret.split())
        tokens = {url.rstrip("/"): token for url, _, token in pairs}
        if not (tokens.keys() <= set(urls) and all(tokens.values())):
            raise ValueError(
                "stow_token: write URL=TOKEN for each URL of send_to that needs one, between spaces"
            )
        return tokens

    @property
    def listen_host(self) -> str:
        return self.host or ("0.0.0.0" if self.senders else "127.0.0.1")

    @property
    def models_folder(self) -> Path:
        return self.data / "models"

    @property
    def plugins_folder(self) -> Path:
        return self.data / "plugins"

    @property
    def matching(self) -> Matching:
        return Matching(self.issuer, self.clinical_hours_before, self.clinical_hours_after)

    def fhir_system(self, issuer: str) -> str | None:
        """The identifier system of an issuer's patient ids."""
        systems = {name or self.issuer: system for name, system in self.fhir_systems.items()}
        return systems.get(issuer or self.issuer)

    def setup(self) -> Setup:
        """With the files that the two folders hold now."""
        files = plugin_files(self.models_folder, self.plugins_folder)
        return Setup(
            plugins=self.plugins,
            plugin_seconds=self.plugin_seconds,
            shadow=self.shadow,
            priority=self.priority,
            files=files,
        )

    @property
    def broker_url(self) -> str | None:
        if not self.broker:
            return None
        return redis_url.completed(
            self.broker.get_secret_value(),
            self.broker_password,
            ssl_ca_certs=self.broker_ca,
            ssl_certfile=self.broker_certificate,
            ssl_keyfile=self.broker_key,
        )


def load_settings(file: Path | None = None, *, for_worker: bool = False, **options: Any) -> Settings:
    """Options that are None are not given. Without a file, `hilum.toml` is read if it is there."""
    file = file or (DEFAULT_FILE if DEFAULT_FILE.exists() else None)
    try:
        written = tomllib.loads(file.read_text("utf-8-sig")) if file else {}
    except (OSError, ValueError, RecursionError) as error:
        raise SettingsError(f"{file} cannot be read as TOML: {error}") from None
    for key in PATHS:
        if file and isinstance(written.get(key), str):
            written[key] = file.parent / _at_home(written[key])
    given = {key: value for key, value in options.items() if value is not None}
    try:
        values = written | read_environment(Settings) | given
        if for_worker:  # its machine need not have the node's private keys
            spare = [key for key in Settings.model_fields if not key.startswith(WORKER_KEYS)]
            values = {key: value for key, value in values.items() if key not in spare}
        if strays := [
            key for key in values if key.startswith("_") or key == "self"
        ]:  # pydantic's own options
            raise SettingsError(f"{strays[0]}: there is no such setting.")
        return Settings(**values)
    except VariableError as error:
        raise SettingsError(str(error)) from None
    except ValidationError as error:
        raise SettingsError(" ".join(map(_explain, error.errors()))) from None


def _explain(error: Any) -> str:
    steps = (f"[{step + 1}]" if isinstance(step, int) else f".{step}" for step in error["loc"])
    key = f"{''.join(steps)[1:]}: " if error["loc"] else ""
    if error["type"] == "extra_forbidden" and len(error["loc"]) == 1:
        return f"{key}there is no such setting. The settings are {', '.join(Settings.model_fields)}."
    return f"{key}{error['msg'].removeprefix('Value error, ')}."
