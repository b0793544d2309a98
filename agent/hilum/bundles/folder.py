"""The models folder. It is read again for each study, so a bundle goes live, or away, with no restart."""

import logging
from functools import lru_cache
from pathlib import Path

from hilum.analysis.plugins import BrokenPlugin, Plugin, installed_plugins, with_unique_names
from hilum.bundles.bundle import SUFFIX
from hilum.bundles.serving import load_model, plugin_name

log = logging.getLogger(__name__)


def plugins_with_models(folder: Path | None) -> tuple[Plugin | BrokenPlugin, ...]:
    """The installed plugins, and one for each bundle. What cannot be served fails each study visibly."""
    try:
        files = sorted(folder.iterdir()) if folder else []
    except OSError as error:
        return (*installed_plugins(), BrokenPlugin("models", f"its folder cannot be read: {error.strerror}"))
    bundles = [path for path in files if path.suffix.lower() == SUFFIX and not path.name.startswith(".")]
    return with_unique_names([*installed_plugins(), *map(_load, bundles)])


def _load(path: Path) -> Plugin | BrokenPlugin:
    try:
        status = path.stat()
        return _load_version(path, status.st_ino, status.st_size, status.st_ctime_ns)
    except OSError as error:
        return BrokenPlugin(plugin_name(path), f"its bundle cannot be read: {error.strerror}")


@lru_cache(maxsize=32)
def _load_version(path: Path, *_version: int) -> Plugin | BrokenPlugin:
    try:
        model = load_model(path)
    except ValueError as error:
        log.error("The bundle %s is refused. %s", path.name, error)
        return BrokenPlugin(plugin_name(path), f"its bundle is refused. {error}")
    log.info("The model %s %s is live", model.name, model.version)
    return model
