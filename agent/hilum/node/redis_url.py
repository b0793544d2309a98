"""The broker's URL. No message here quotes it, since it may hold a password."""

import re
from contextlib import suppress
from pathlib import Path
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

from pydantic import SecretStr


def checked(url: SecretStr) -> SecretStr:
    text, usable = url.get_secret_value(), False
    with suppress(ValueError):
        parts = urlsplit(text)
        # kombu splits at a semicolon, and would quote the rest of a password as a host or a database.
        usable = parts.port != 0 and text.isprintable() and not re.search(r"[;#]|://.*[/?].*@", text)
        usable &= text.startswith("redis+socket://") or bool(re.fullmatch(r"/?[0-9]*", parts.path))
    if not (usable and text.startswith(("redis://", "rediss://", "redis+socket://"))):
        raise ValueError(
            "write the broker as redis://host:port/database, with any password in broker_password, "
            "or leave it out for the embedded queue"
        )
    demand = dict(parse_qsl(parts.query)).get("ssl_cert_reqs", "required")
    if not re.fullmatch(r"required|optional|none|CERT_(REQUIRED|OPTIONAL|NONE)", demand):
        raise ValueError("ssl_cert_reqs is required or none")  # kombu takes any other word for none
    return url


def completed(url: str, password: SecretStr | None, **files: Path | None) -> str:
    """With the password and the TLS files in it, so that one text tells a worker everything."""
    parts = urlsplit(url)
    place, query = parts.netloc, parts.query
    if password:
        secret = quote(password.get_secret_value(), safe="", errors="surrogateescape")
        place = f"{parts.username or ''}:{secret}@{place.rpartition('@')[2]}"
    if given := {option: file.absolute() for option, file in files.items() if file}:
        query = "&".join(filter(None, (query, urlencode(given))))
    return f"{parts.scheme}://{place}{parts.path}{'?' * bool(query)}{query}"
