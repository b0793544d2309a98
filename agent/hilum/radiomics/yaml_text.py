"""YAML 1.2, as pyradiomics reads it. JSON is a part of it."""

from pathlib import Path
from typing import Any

MAX_FILE_BYTES = 1 << 20


def parse_yaml(text: str | bytes, origin: object) -> Any:
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    try:
        return YAML(typ="safe", pure=True).load(text)
    except YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        line = f", line {mark.line + 1}" if mark else ""
        problem = getattr(error, "problem", None) or str(error).splitlines()[0]
        raise ValueError(f"{origin}{line} is not valid YAML: {problem}") from None


def read_yaml(path: Path) -> Any:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise ValueError(f"{path} is past the limit of {MAX_FILE_BYTES >> 20} MiB for a parameter file")
    document = parse_yaml(path.read_bytes(), path)
    if document is None:
        raise ValueError(f"{path} holds no parameters")
    return document
