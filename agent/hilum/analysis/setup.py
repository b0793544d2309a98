"""A site's choices about its plugins. A node hands them to its workers with each job."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict

from hilum.analysis.priority import Rule


class Setup(BaseModel):
    """`plugins` has each one's settings, by its name. `files` are bundles and single-file plugins."""

    model_config = ConfigDict(frozen=True)

    plugins: dict[str, dict[str, Any]] = {}
    plugin_seconds: dict[str, float] = {}
    shadow: tuple[str, ...] = ()
    priority: Rule = Rule()
    files: tuple[Path, ...] = ()


def plugin_files(models: Path | None, plugins: Path | None) -> tuple[Path, ...]:
    places = ((models, "[!.]*.hilum"), (plugins, "[!._]*.py"))
    found = (
        path for folder, name in places if folder for path in sorted(folder.glob(name, case_sensitive=False))
    )
    return tuple(path for path in found if not path.match("test_*.py"))
