"""The plugins that are installed, by entry point."""

from collections.abc import Iterable
from functools import cache
from importlib.metadata import entry_points

from hilum.analysis.hosting.host import Host
from hilum.analysis.plugins import Plugin

ENTRY_POINT_GROUP = "hilum.plugins"


def installed_plugins() -> tuple[Plugin, ...]:
    own, hosts = _installed()
    return with_unique_names([*own, *(each for host in hosts for each in host.plugins)])


@cache
def _installed() -> tuple[list[Plugin], list[Host]]:
    """Hilum's own run in this process. Each other gets a process, which it may hang or kill."""
    own, hosts = [], []
    for entry in entry_points(group=ENTRY_POINT_GROUP):
        if entry.dist and entry.dist.name == "hilum":
            own.append(entry.load())
        else:
            hosts.append(Host(entry.name, entry.value))
    return own, hosts


def with_unique_names(plugins: Iterable[Plugin]) -> tuple[Plugin, ...]:
    """The first keeps a name. Another with the same one fails, under the name of its source."""
    found: dict[str, Plugin] = {}
    for each in plugins:
        if each.name in found:
            name = each.source if each.source and each.source not in found else f"{each.name[:29]}_2"
            each = Plugin.broken(name, f"another plugin has the name {each.name} already")
        found[each.name] = each
    return tuple(found[name] for name in sorted(found))
