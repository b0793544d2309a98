"""A child process that ends with its parent, however that one ends."""

import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress


def start_child(module: str, *arguments: str, keep: tuple[int, ...] = ()) -> subprocess.Popen[bytes]:
    """Its own session shields it from Ctrl-C, and -P keeps the working folder off its path."""
    command = [sys.executable, "-P", "-m", module, *arguments]
    return subprocess.Popen(
        command, bufsize=0, stdin=subprocess.PIPE, stdout=2, pass_fds=keep, start_new_session=True
    )


def end_child(process: subprocess.Popen[bytes]) -> None:
    """With any processes that it started."""
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.communicate()


def end_with_parent() -> None:
    """In the child: standard input closes when the parent is gone."""

    def watch() -> None:
        while os.read(0, 1):
            pass
        os.killpg(os.getpid(), signal.SIGKILL)

    threading.Thread(target=watch, daemon=True).start()
