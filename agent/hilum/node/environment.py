"""Settings from the environment, where HILUM_X_FILE names a file that holds the secret X."""

import os
from pathlib import Path
from typing import Any, get_args

from pydantic import SecretStr
from pydantic_settings import BaseSettings, EnvSettingsSource

MAX_SECRET_BYTES = 64 << 10


class VariableError(ValueError):
    """The message names the variable, and never its value."""


def read_environment(model: type[BaseSettings]) -> dict[str, Any]:
    values = _Variables(model)()
    for key in secret_keys(model):
        variable = f"HILUM_{key.upper()}"
        if file := os.environ.get(f"{variable}_FILE"):
            if key in values:
                raise VariableError(f"{key}: set {variable} or {variable}_FILE, not both.")
            try:
                values[key] = _secret_in(Path(file))
            except (OSError, ValueError) as error:  # the "path" may be the secret itself
                cause = error.strerror if isinstance(error, OSError) else "it is empty, too long or not text"
                raise VariableError(f"{key}: the file of {variable}_FILE cannot be used: {cause}.") from None
    return values


def secret_keys(model: type[BaseSettings]) -> list[str]:
    def is_secret(kind: object) -> bool:
        return kind is SecretStr or any(map(is_secret, get_args(kind)))

    return [key for key, field in model.model_fields.items() if is_secret(field.annotation)]


def _secret_in(path: Path) -> str:
    with path.open("rb") as file:
        content = file.read(MAX_SECRET_BYTES + 1)
    secret = content.decode("utf-8-sig").rstrip("\r\n")
    if not secret or len(content) > MAX_SECRET_BYTES:
        raise ValueError
    return secret


class _Variables(EnvSettingsSource):
    def __call__(self) -> dict[str, Any]:
        try:
            return super().__call__()
        except ValueError, RecursionError:
            raise VariableError(f"{self._key}: write HILUM_{self._key.upper()} as JSON.") from None

    def prepare_field_value(self, field_name: str, *arguments: Any) -> Any:
        self._key = field_name
        return super().prepare_field_value(field_name, *arguments)
