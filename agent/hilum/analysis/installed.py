"""The plugins that are installed, by entry point."""

from collections.abc import Iterable
from functools import cache
from importlib.metadata import entry_points

from hilum.analysis.hosting.host import Host
from hilum.analysis.plugins import Plugin

ENTRY_POINT_GROUP = "hilum.plugins"


@cache
def installed_plugins() -> tuple[Plugin, ...]:
    """Hilum's own run in this process. Each other gets a process, which it may hang or kill."""
    found: list[Plugin] = []
    hosts = []
    for entry in entry_points(group=ENTRY_POINT_GROUP):
        if entry.dist and entry.dist.name == "hilum":
            found.append(entry.load())
        else:
            hosts.append(Host(entry.name, entry.value))  # they start side by side
    return with_unique_names([*found, *(each for host in hosts for each in host.plugins)])


def with_unique_names(plugins: Iterable[Plugin]) -> tuple[Plugin, ...]:
    found: dict[str, Plugin] = {}
    for each in plugins:
        found[each.name] = (
            Plugin.broken(each.name, "two plugins have this name") if each.name in found else each
        )
    return tuple(found[name] for name in sorted(found))
