"""The worker's side: start a plugin's process, hand it studies, and end it if it overstays."""

import logging
import math
import signal
import socket
import subprocess
import sys
import threading
import time
from functools import partial
from multiprocessing.connection import Connection
from multiprocessing.reduction import send_handle
from typing import TYPE_CHECKING, Any

import numpy as np

from hilum.analysis.findings import Finding
from hilum.analysis.hosting.transfer import pack
from hilum.analysis.plugins import Plugin, PluginError, SiteModel, Wants, name_from
from hilum.lifeline import end_child, start_child

if TYPE_CHECKING:
    from hilum.analysis.study import Study

log = logging.getLogger(__name__)

LOAD_SECONDS = 90.0  # for its imports, and again for its `load`


class Host:
    """`source` is an entry point's value or a Python file. After a hang or a death, it starts anew."""

    def __init__(self, name: str, source: str) -> None:
        self._name, self._source = name_from(name), source
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        self._plugins: list[Plugin] = []
        self._try_at = 0.0
        self._start()

    @property
    def plugins(self) -> list[Plugin]:
        """A load that failed is tried again, but for no more than a twentieth of the time."""
        if (start := time.monotonic()) >= self._try_at:
            if not self._process:
                self._start()
            try:
                self._plugins, self._try_at = (
                    [self._stand_in(*each) for each in self._reply(LOAD_SECONDS)],
                    math.inf,
                )
            except PluginError as error:
                log.error("The plugin %s did not load", self._name)
                self.close()
                self._plugins = [Plugin.broken(self._name, f"it did not load: {error}")]
                self._try_at = start + 20 * (time.monotonic() - start)
        return self._plugins

    def _stand_in(
        self, name: str, version: str, takes: frozenset[str], wants: Wants, seconds: float
    ) -> Plugin:
        takes |= {"settings", "seconds"}
        return Plugin(name, version, partial(self._ask, name), takes, wants, dict, None, seconds, self._name)

    def close(self) -> None:
        if self._process:
            end_child(self._process)
            self._line.close()
            self._process = None

    def _start(self) -> None:
        ours, theirs = socket.socketpair()
        with theirs:
            self._process = start_child(
                "hilum.analysis.hosting.guest", str(theirs.fileno()), keep=(theirs.fileno(),)
            )
        self._line = Connection(ours.detach())
        self._line.send((self._source, sys.path))

    def _ask(
        self,
        name: str,
        study: Study,
        seconds: float,
        settings: dict[str, Any],
        site_model: SiteModel | None = None,
    ) -> Finding:
        with self._lock:
            if not self._process or self._process.poll() is not None:
                self.close()
                self._start()
                self._reply(LOAD_SECONDS)
            parcel, memory = pack(study)
            self._line.send((name, settings, site_model is not None, parcel))
            send_handle(self._line, memory, 0)
            self._reply(LOAD_SECONDS)  # its model is loaded
            finding: Finding = self._reply(seconds, study, site_model)
            return finding

    def _reply(self, seconds: float, study: Study | None = None, site_model: SiteModel | None = None) -> Any:
        """The time that its requests take here does not count against it."""
        left = seconds
        while True:
            start = time.monotonic()
            kind, *content = self._receive(start + left, seconds)
            left -= time.monotonic() - start
            if kind == "done":
                return content[0]
            if kind == "failed":
                log.error("In the process of the plugin %s:\n%s", self._name, content[1])
                raise PluginError(content[0])
            assert study
            try:
                answer = (
                    site_model(study) if kind == "site_model" and site_model else _radiomics(study, *content)
                )
            except ValueError as error:
                answer = error
            except BaseException:
                self.close()  # or it would take the next study for its answer
                raise
            self._line.send(answer)

    def _receive(self, deadline: float, seconds: float) -> Any:
        process = self._process
        assert process
        try:
            # A process that it forked may hold the line open, so its own end is looked for too.
            while not self._line.poll(0.05) and process.poll() is None:
                if time.monotonic() > deadline:
                    raise PluginError(f"it gave no answer in {seconds:g} s, and was stopped")
            if self._line.poll():
                return self._line.recv()
        except EOFError, OSError:
            pass
        except BaseException:
            self.close()
            raise
        time.sleep(0.05)  # for its own status, and not that of the kill
        self.close()
        code = process.returncode
        raise PluginError(
            f"its process ended with {f'status {code}' if code >= 0 else signal.strsignal(-code)}"
        )


def _radiomics(study: Study, region: str | np.typing.NDArray[np.uint8], settings: Any, denoise: bool) -> Any:
    if not isinstance(region, str):
        mask = np.unpackbits(region, count=study.hu.size).reshape(study.hu.shape)
        return study.region(mask).radiomics(settings, denoise=denoise)
    return study.regions[region].radiomics(settings, denoise=denoise)
