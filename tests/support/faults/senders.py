"""DCMTK's storescu as a scanner that never sends an acknowledged image again."""

import os
import re
import select
import socket
import subprocess
import threading
from contextlib import contextmanager, suppress

from hilum.node.demo import HOST
from tests.support.programs import need

OUT_OF_RESOURCES = "Refused: OutOfResources"


def store(files, port, title="SCANNER", host=HOST):
    """The answer to each file that got one, in DCMTK's words."""
    command = [need("storescu"), "-v", "-R", "-xv", "-aet", title, "-aec", "HILUM", host, str(port), *files]
    said = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"TCP_NODELAY": "1"})
    parts = (said.stdout + said.stderr).split("Sending file: ")[1:]
    answers = (re.search(r"Received Store Response \((.*)\)", part) for part in parts)
    return {file: answer[1] for file, answer in zip(files, answers, strict=False) if answer}


@contextmanager
def breaking_line(port, after_bytes):
    """The port of a relay that passes on so many of a sender's bytes, and then hangs up."""

    def relay():
        with (
            suppress(OSError),
            listener.accept()[0] as sender,
            socket.create_connection((HOST, port)) as node,
        ):
            left = after_bytes
            while left:
                source = select.select([sender, node], [], [])[0][0]
                if not (data := source.recv(left if source is sender else 4096)):
                    return
                (node if source is sender else sender).sendall(data)
                left -= len(data) * (source is sender)

    with socket.create_server((HOST, 0)) as listener:
        threading.Thread(target=relay, daemon=True).start()
        yield listener.getsockname()[1]
