"""Send a node what is past its limits, and the largest series that must work.

    python -m benchmarks.limits refusals | slices | matrix

It gives CPU seconds and peak memory, which depend little on what else the machine does.
"""

import argparse
import struct
import tempfile
import time
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from itertools import repeat
from pathlib import Path

import numpy as np
import psutil
from pydicom import uid

from benchmarks.node import peak_gb
from hilum.node.demo import UNDER_WAY
from hilum.phantom import chest
from hilum.phantom.anatomy import FIELD_MM
from hilum.phantom.series import ct_series
from tests.security.kit import ITEM, element, image_body, nested
from tests.security.raw import RawSender
from tests.support.servers import Node, Pacs

MIB = 1 << 20
PLAIN, DEFLATED = uid.ExplicitVRLittleEndian, uid.DeflatedExplicitVRLittleEndian


def store(body, port, syntax=PLAIN, senders=1):
    def one(sender):
        parts = (
            body() if callable(body) else (body[at : at + MIB // 2] for at in range(0, len(body), MIB // 2))
        )
        try:
            answer = sender.store(parts)
        except ConnectionError:
            return "aborted"
        return f"{answer.Status:04X} {answer.get('ErrorComment', '')}"

    with ExitStack() as stack, ThreadPoolExecutor(senders) as pool:
        return set(pool.map(one, [stack.enter_context(RawSender(port, syntax)) for _ in range(senders)]))


def long_pdu(port):
    with RawSender(port) as sender:
        sender.connection.sendall(struct.pack(">BBL", 4, 0, 2**32 - 1))
        return {"aborted" if sender.connection.recv(1) == b"\x07" else "no abort"}


def deflate_bomb():
    packer = zlib.compressobj(wbits=-zlib.MAX_WBITS)
    return (packer.compress(bytes(MIB)) + packer.flush(zlib.Z_FULL_FLUSH)) * 16_384


def refusals(folder):
    items = ITEM + bytes(4)
    cases = {
        "a PDU of 4 GiB": long_pdu,
        "100,000 nested sequences": partial(store, nested(1, defined=False)[:20] * 100_000),
        "10 million items": partial(store, element(0x00081140, items * 10**7)),
        "10 million elements": partial(store, element(0x00091001, b"", b"OB") * 10**7),
        "16 GiB, deflated": partial(store, deflate_bomb(), syntax=DEFLATED),
        "an object of 4.5 GiB": partial(store, lambda: repeat(bytes(MIB // 2), 9216)),
        "64 senders of 16 MiB each": partial(
            store, image_body() + element(0xFFFCFFFC, bytes(16 * MIB), b"OB"), senders=64
        ),
    }
    with Node(folder, workers=0, web_port=0) as node:
        process = psutil.Process(node.process.pid)
        print(f"at rest: {peak_gb(process):.2f} GB")
        for name, case in cases.items():
            Path(f"/proc/{process.pid}/clear_refs").write_text("5")  # forgets the peak
            before = sum(process.cpu_times()[:2])
            answers = ", ".join(case(node.port))
            seconds = sum(process.cpu_times()[:2]) - before
            print(f"{name}: {seconds:.2f} CPU s, peak {peak_gb(process):.2f} GB: {answers}", flush=True)


def large(folder, slices, matrix):
    source = chest(pixel_mm=FIELD_MM / 512, step_mm=2.5)
    depth, rows, _ = source.hu.shape
    across = np.arange(matrix) * rows // matrix
    planes = source.hu[:, across][:, :, across]
    affine = source.affine @ np.diag([rows / matrix, rows / matrix, depth / slices, 1])
    images = ct_series([planes[index * depth // slices] for index in range(slices)], affine)
    with Pacs() as pacs, Node(folder, send_to=[pacs.address], web_port=0) as node:
        node.send(images)
        while node.state(images) in (None, *UNDER_WAY):
            time.sleep(2)
        (series,), (worker,) = node.series(images), node.workers
        print(
            f"{slices} slices of {matrix} × {matrix}: {series['state']}, {series['priority']}, "
            f"{len(pacs.objects)} objects; peak {peak_gb(node.process):.2f} GB in the node and "
            f"{peak_gb(worker):.2f} GB in the worker, which took {sum(worker.cpu_times()[:2]):.0f} CPU s",
            series["reason"] or "",
        )


if __name__ == "__main__":
    runs = {
        "refusals": refusals,
        "slices": partial(large, slices=3000, matrix=512),
        "matrix": partial(large, slices=256, matrix=1024),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", choices=runs)
    with tempfile.TemporaryDirectory() as scratch:
        runs[parser.parse_args().run](Path(scratch))
