"""The plugin contract, and discovery by entry point."""

import logging
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path
from typing import TYPE_CHECKING

from hilum.analysis.findings import KEY, Answer, Finding

if TYPE_CHECKING:
    from hilum.analysis.study import Study

log = logging.getLogger(__name__)

ENTRY_POINT_GROUP = "hilum.plugins"


@dataclass(frozen=True)
class Plugin:
    name: str
    version: str
    function: Callable[[Study], Finding]

    def __call__(self, study: Study) -> Finding:
        return self.function(study)

    def answer(self, study: Study) -> Answer:
        """Run the plugin. Its failure is reported by name, and costs no other plugin its finding."""
        try:
            finding = self.function(study)
            if not isinstance(finding, Finding):
                raise TypeError(f"it returned {type(finding).__name__}, not a Finding")
        except (Exception, SystemExit) as error:
            log.exception("The plugin %s failed", self.name)
            return Answer(self.name, self.version, error=_in_words(error))
        return Answer(self.name, self.version, finding)


@dataclass(frozen=True)
class BrokenPlugin:
    """An installed plugin that did not load. It fails each study visibly, rather than vanish."""

    name: str
    error: str
    version: str = "unknown"

    def answer(self, study: Study) -> Answer:
        return Answer(self.name, self.version, error=self.error)


def plugin(*, name: str, version: str) -> Callable[[Callable[[Study], Finding]], Plugin]:
    """Make a plugin of a function from a `Study` to a `Finding`."""
    if not KEY.fullmatch(name):
        raise ValueError(f"A plugin's name must match {KEY.pattern}: {name!r}.")
    if not re.fullmatch(r"[\w.+-]{1,32}", version):
        raise ValueError(f"A plugin's version must look like 1.0: {version!r}.")
    return lambda function: Plugin(name, version, function)


@cache
def installed_plugins() -> tuple[Plugin | BrokenPlugin, ...]:
    found: list[Plugin | BrokenPlugin] = []
    for entry in entry_points(group=ENTRY_POINT_GROUP):
        try:
            loaded = entry.load()
            if not isinstance(loaded, Plugin):
                raise TypeError(f"{entry.value} is not decorated with @plugin")
        except (Exception, SystemExit) as error:
            log.exception("The plugin %s did not load", entry.name)
            loaded = BrokenPlugin(entry.name, f"it did not load: {_in_words(error)}")
        found.append(loaded)
    return with_unique_names(found)


def with_unique_names(plugins: Iterable[Plugin | BrokenPlugin]) -> tuple[Plugin | BrokenPlugin, ...]:
    found: dict[str, Plugin | BrokenPlugin] = {}
    for each in plugins:
        found[each.name] = (
            BrokenPlugin(each.name, "two installed plugins have this name") if each.name in found else each
        )
    return tuple(found[name] for name in sorted(found))


def bundle_files(folder: Path | None) -> list[Path]:
    return sorted(folder.glob("[!.]*.hilum", case_sensitive=False)) if folder else []


def _in_words(error: BaseException) -> str:
    message = "".join(letter if letter.isprintable() else " " for letter in str(error))
    return f"{type(error).__name__}: {message}"[:500]
