"""All the plugins that a site runs: installed ones, single files and bundles, with its settings."""

import logging
from collections.abc import Collection
from dataclasses import replace
from difflib import SequenceMatcher
from functools import partial
from pathlib import Path

from hilum.analysis.findings import Finding, one_line
from hilum.analysis.hosting.host import Host
from hilum.analysis.installed import installed_plugins, with_unique_names
from hilum.analysis.plugins import Plugin, name_from
from hilum.analysis.setup import Setup
from hilum.analysis.study import Study
from hilum.bundles.serving import load_model

log = logging.getLogger(__name__)

SIMILAR = 0.8
STRANGER = "the settings name it, but there is no such plugin"

_loaded: dict[tuple[Path, int], Host | Plugin] = {}  # by file and its time


def roster(setup: Setup) -> tuple[Plugin, ...]:
    """What cannot run fails each study visibly. A plugin may take the bundle of its name."""
    sources = _sources(setup.files)
    written = (plugin for each in sources if isinstance(each, Host) for plugin in each.plugins)
    plugins = {each.name: each for each in with_unique_names([*installed_plugins(), *written])}
    others = []
    for model in with_unique_names(each for each in sources if isinstance(each, Plugin)):
        if (taker := plugins.get(model.name)) and "site_model" in taker.takes:
            plugins[model.name] = replace(
                taker,
                version=f"{taker.version}+{model.version}",
                site_model=partial(_ask, model),
                error=model.error,
            )
        else:
            others.append(model)
    found = with_unique_names([*plugins.values(), *others])
    known = {name for each in found for name in (each.name, each.source)}
    shadow, strangers = set(setup.shadow), []
    for name in sorted({*setup.shadow, *setup.plugins, *setup.plugin_seconds} - known):
        near = [each for each in found if SequenceMatcher(None, name, each.name).ratio() >= SIMILAR]
        # A misspelt name must not send a shadow plugin's findings, nor leave a setting without effect.
        shadow.update(each.name for each in near if each.source and name in setup.shadow)
        meant = next((each.name for each in near if not each.error and each.source), None)
        error = STRANGER + f". Is {meant} meant?" * bool(meant)
        strangers.append(replace(Plugin.broken(name_from(name), error), shadow=not meant))
    configured = (
        replace(
            each,
            options=setup.plugins.get(each.name, {}),
            seconds=setup.plugin_seconds.get(each.name, each.seconds),
            shadow=not shadow.isdisjoint((each.name, each.source)),
        )
        for each in found
    )
    return with_unique_names([*configured, *strangers])


def narrowed(setup: Setup, names: Collection[str] | None) -> tuple[tuple[Plugin, ...], tuple[str, ...]]:
    """The plugins that a routing rule names, and the names of the live ones that it leaves out."""
    every = roster(setup)
    if names is None:
        return every, ()
    known = {name for each in every for name in (each.name, each.source)}
    # A misspelt setting fails every study, whatever its route.
    kept = [each for each in every if {each.name, each.source} & {*names} or _is_stranger(each)]
    gone = (
        Plugin.broken(name_from(name), "a routing rule names it, but it is gone") for name in {*names} - known
    )
    left_out = tuple(each.name for each in every if each not in kept and not each.shadow)
    return with_unique_names([*kept, *gone]), left_out


def _is_stranger(plugin: Plugin) -> bool:
    return (plugin.error or "").startswith(STRANGER)


def _ask(model: Plugin, study: Study) -> Finding:
    """A site's model that fails abstains, so that the rest of its plugin's finding stands."""
    answer = model.answer(study)
    reason = one_line(f"The site's model failed: {answer.error}")
    return answer.finding or Finding(
        "The site's model", "not assessed", basis="Trained model", reasons=(reason,), abstains=True
    )


def _sources(files: tuple[Path, ...]) -> list[Host | Plugin]:
    keys = [(path, path.stat().st_mtime_ns if path.exists() else 0) for path in files]
    for key in _loaded.keys() - keys:
        if isinstance(gone := _loaded.pop(key), Host):
            gone.close()
    for key in keys:
        if key not in _loaded:
            _loaded[key] = _load(key[0])
    return [_loaded[key] for key in keys]


def _load(path: Path) -> Host | Plugin:
    if path.suffix.lower() == ".py":
        return Host(path.stem, str(path.absolute()))
    try:
        model = load_model(path)
    except (OSError, ValueError) as error:
        cause = "It cannot be read." if isinstance(error, OSError) else error
        log.error("The bundle %s is refused. %s", path.name, cause)
        return Plugin.broken(name_from(path.stem), f"its bundle is refused. {cause}")
    log.info("The model %s %s is live", model.name, model.version)
    return replace(model, source=model.name)
