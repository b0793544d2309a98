"""A package's public names, imported when they are first used."""

from collections.abc import Callable, Mapping
from importlib import import_module


def on_first_use(homes: Mapping[str, tuple[str, ...]]) -> Callable[[str], object]:
    """A module's `__getattr__`. `homes` lists names by their module under `hilum`."""

    def find(name: str) -> object:
        for module, names in homes.items():
            if name in names:
                return getattr(import_module(f"hilum.{module}"), name)
        raise AttributeError(f"Hilum has no {name!r} here")

    return find
