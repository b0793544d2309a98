"""A child process that ends with its parent, however that one ends."""

import fcntl
import os
import select
import signal
import subprocess
import sys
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
    """In the child, once it has read its input: the kernel kills its group when that pipe closes.

    A thread could not do this for a process that is stuck in native code.
    """
    fcntl.fcntl(0, fcntl.F_SETOWN, -os.getpid())
    fcntl.fcntl(0, fcntl.F_SETSIG, signal.SIGKILL)
    fcntl.fcntl(0, fcntl.F_SETFL, fcntl.fcntl(0, fcntl.F_GETFL) | os.O_ASYNC)
    if select.select([0], [], [], 0)[0]:  # it has closed already
        os.killpg(os.getpid(), signal.SIGKILL)
