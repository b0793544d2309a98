"""The plugin's side: load it, and answer each study that the worker hands over."""

import importlib.machinery
import importlib.util
import sys
import threading
import traceback
from collections.abc import Callable
from dataclasses import fields, replace
from functools import partial
from importlib.metadata import EntryPoint
from multiprocessing.connection import Connection
from multiprocessing.reduction import recv_handle
from pathlib import Path
from typing import Any

import numpy as np

from hilum.analysis.findings import Detail, Finding
from hilum.analysis.hosting.transfer import unpack
from hilum.analysis.plugins import Plugin, in_words
from hilum.analysis.study import Region, Study
from hilum.lifeline import end_with_parent


def import_plugins(source: str) -> list[Plugin]:
    """Into this process. `source` is an entry point's value or a Python file."""
    if not source.lower().endswith(".py"):
        loaded = EntryPoint("", source, "").load()
        if not isinstance(loaded, Plugin):
            raise TypeError(f"{source} is not decorated with @plugin")
        return [loaded]
    name = f"hilum_plugin_{Path(source).stem}"
    spec = importlib.util.spec_from_loader(name, importlib.machinery.SourceFileLoader(name, source))
    assert spec
    assert spec.loader
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    found = [
        each
        for each in vars(module).values()
        if isinstance(each, Plugin) and each.function.__module__ == name
    ]
    if not found:
        raise TypeError(f"{Path(source).name} has no function that is decorated with @plugin")
    return found


class _Guest:
    def __init__(self, line: Connection[Any, Any]) -> None:
        self._line, self._lock = line, threading.Lock()
        self._plugins: dict[str, Plugin] = {}

    def serve(self) -> None:
        source, sys.path[:] = self._line.recv()
        self._attempt(partial(self._import, source))
        while True:
            self._answer(*self._line.recv())

    def _import(self, source: str) -> list[Any]:
        self._plugins = {each.name: each for each in import_plugins(source)}
        return [
            (each.name, each.version, each.takes & {"site_model"}, each.series, each.seconds)
            for each in self._plugins.values()
        ]

    def _answer(self, name: str, options: dict[str, Any], has_site_model: bool, parcel: Any) -> None:
        study = Study(*unpack(parcel, recv_handle(self._line)), radiomics=self._radiomics)
        site_model = (lambda _: self._request("site_model")) if has_site_model else None
        plugin = replace(self._plugins[name], options=options, site_model=site_model)
        if self._attempt(lambda: plugin.prepare(study.device) and None):
            self._attempt(lambda: _plain(plugin(study), Finding))

    def _attempt(self, work: Callable[[], object]) -> bool:
        try:
            self._line.send(("done", work()))
        except (Exception, SystemExit) as error:
            # The message may quote a patient's data, so the log gets only the place and the type.
            place = "".join(traceback.format_tb(error.__traceback__)) + type(error).__name__
            self._line.send(("failed", in_words(error), place))
            return False
        return True

    def _radiomics(self, region: Region, settings: Any, denoise: bool) -> Any:
        """The worker computes them, and keeps them for the other plugins."""
        return self._request("radiomics", region.name or np.packbits(region.mask), settings, denoise)

    def _request(self, *message: object) -> Any:
        with self._lock:
            self._line.send(message)
            answer = self._line.recv()
        if isinstance(answer, Exception):
            raise answer
        return answer


def _plain(detail: Any, kind: type[Detail]) -> Detail:
    """Without the plugin's own subclasses, which the worker would have to import."""
    values = {each.name: getattr(detail, each.name) for each in fields(kind)}
    if kind is Finding:
        values["details"] = {str(key): _plain(each, Detail) for key, each in detail.details.items()}
    return kind(**values)


if __name__ == "__main__":
    end_with_parent()
    _Guest(Connection(int(sys.argv[1]))).serve()
