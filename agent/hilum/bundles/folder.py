"""Bundles beside the installed plugins."""

import logging
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

from hilum.analysis.plugins import BrokenPlugin, Plugin, installed_plugins, with_unique_names
from hilum.bundles.serving import load_model, plugin_name

log = logging.getLogger(__name__)


def plugins_with_models(bundles: Iterable[Path]) -> tuple[Plugin | BrokenPlugin, ...]:
    """A bundle that cannot be served fails each study visibly."""
    return with_unique_names([*installed_plugins(), *map(_load, bundles)])


def _load(path: Path) -> Plugin | BrokenPlugin:
    try:
        return _load_version(path, path.stat().st_mtime_ns)
    except OSError:
        return BrokenPlugin(plugin_name(path), "its bundle cannot be read")


@lru_cache(maxsize=32)
def _load_version(path: Path, _version: int) -> Plugin | BrokenPlugin:
    try:
        model = load_model(path)
    except ValueError as error:
        log.error("The bundle %s is refused. %s", path.name, error)
        return BrokenPlugin(plugin_name(path), f"its bundle is refused. {error}")
    log.info("The model %s %s is live", model.name, model.version)
    return model
