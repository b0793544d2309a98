"""Time the node through its DICOM port, and each stage beside its peer, in one run.

    python -m benchmarks.node FOLDER [--repeats 5]

FOLDER holds one chest CT series. DCMTK and Orthanc must be installed.
"""

import argparse
import os
import re
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import highdicom as hd
import numpy as np
import SimpleITK
from pydicom import dcmread
from pydicom.uid import ExplicitVRLittleEndian, generate_uid

from hilum import analyse, find_series
from hilum.imaging import codecs
from hilum.node.demo import HOST
from hilum.phantom.series import save_series
from hilum.reporting.concepts import SEGMENTS
from hilum.reporting.edition import Edition
from hilum.reporting.seg import build_seg
from tests.support.programs import call
from tests.support.servers import Node, Orthanc, Redis

os.environ["TCP_NODELAY"] = "1"  # DCMTK, in storescu and in Orthanc, otherwise waits 40 ms a message


def timed(action):
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def median(action, repeats):
    return statistics.median(timed(action) for _ in range(repeats))


def variants(folder):
    """The series as it is, uncompressed, and with every fourth slice."""

    def load(plain):
        images = sorted(map(dcmread, folder.iterdir()), key=lambda image: image.InstanceNumber)
        for image in images:
            if plain and image.file_meta.TransferSyntaxUID.is_compressed:
                image.decompress(generate_instance_uid=False, decoding_plugin=codecs.PLUGIN)
            elif plain:
                image.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
        return images

    thick = load(True)[::4]
    for number, image in enumerate(thick, 1):
        image.InstanceNumber, image.SliceThickness = number, 4 * image.SliceThickness
    return {"as it is": load(False), "uncompressed": load(True), "every fourth slice": thick}


def new_study(images, folder):
    study, series = generate_uid(), generate_uid()
    for image in images:
        image.StudyInstanceUID, image.SeriesInstanceUID, image.SOPInstanceUID = study, series, generate_uid()
    save_series(images, folder)
    os.sync()
    return folder


def send(port, folder):
    call("storescu", "-xt", "+sd", HOST, port, folder)


def peak_gb(process):
    return int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]) * 1024 / 1e9


def road(node, name, images, scratch, repeats):
    """From the last slice's acknowledgement to Orthanc's acknowledgement of the last result."""
    latencies, noticed = [], []
    for _ in range(repeats):
        send(node.port, new_study(images, scratch / name))
        sent_at = time.time()
        while node.state(images) != "delivered":
            time.sleep(0.5)
        (series,) = node.series(images)
        last_slice_at = min(sent_at, series["received_at"])
        latencies.append(max(each["delivered_at"] for each in series["deliveries"]) - last_slice_at)
        noticed.append(series["started_at"] - last_slice_at)
    stages = ", ".join(f"{stage} {seconds:.2f}" for stage, seconds in series["seconds"].items())
    print(
        f"  {name}, {len(images)} slices: {statistics.median(latencies):.2f} s (worst {max(latencies):.2f});"
        f" work began after {statistics.median(noticed):.2f}; {stages}; peak {peak_gb(*node.workers):.2f} GB"
    )


def compare(name, ours, peer, theirs):
    print(f"  {name}: {ours:.2f} s; {peer} {theirs:.2f} s; ratio {theirs / ours:.1f}")


def receive(pacs, name, images, scratch, repeats, senders):
    seconds = {"hilum": [], "orthanc": []}
    with Node(scratch / "listener", workers=0) as node, ThreadPoolExecutor(senders) as pool:
        for _ in range(repeats):
            folders = [new_study(images, scratch / f"{name} {each}") for each in range(senders)]
            for who, port in (("hilum", node.port), ("orthanc", pacs.port)):
                start = time.perf_counter()
                list(pool.map(partial(send, port), folders))
                seconds[who].append(time.perf_counter() - start)
                time.sleep(0.5)
    ours, theirs = map(statistics.median, seconds.values())
    compare(f"receive {name}, {senders} at once", ours, "Orthanc", theirs)


def stages(folder, images, scratch, repeats):
    def with_itk():
        SimpleITK.ReadImage(SimpleITK.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder)))

    ours = median(lambda: find_series(folder)[0].decoders()[0](), repeats)
    compare("read and decode", ours, "SimpleITK", median(with_itk, repeats))

    analysis = analyse(folder).analysis
    edition, path = Edition(analysis, analysis.scan.stack, None), scratch / "seg.dcm"
    ours = median(lambda: edition.save(build_seg(edition), path), repeats)
    seg, grid, masks = hd.seg.segread(path), analysis.scan.grid, analysis.study.masks
    descriptions = [seg.get_segment_description(number) for number in seg.segment_numbers]
    one_hot = np.stack([grid.to_source(each.labels(masks)) == each.part for each in SEGMENTS], axis=-1)
    sources = sorted(images, key=lambda image: image.ImagePositionPatient[2])
    rest = ("BINARY", descriptions, hd.UID(), 1, hd.UID(), 1, "maker", "model", "1", "0")
    theirs = median(lambda: hd.seg.Segmentation(sources, one_hot, *rest).save_as(path), repeats)
    compare(f"SEG of {seg.NumberOfFrames} frames", ours, "highdicom", theirs)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()
    folder, repeats = arguments.folder, arguments.repeats
    kinds = variants(folder)
    with (
        tempfile.TemporaryDirectory() as name,
        Orthanc(Path(name, "pacs")) as pacs,
        Redis(Path(name, "redis")) as redis,
    ):
        scratch = Path(name)
        for queue, settings in (("embedded", {}), ("Redis", {"broker": redis.url})):
            print(f"Last slice to results in Orthanc, {queue} queue, median of {repeats}")
            with Node(scratch / queue, web=True, send_to=[pacs.address], **settings) as node:
                for kind in kinds if queue == "embedded" else ["as it is"]:
                    road(node.warm(), kind, kinds[kind], scratch, repeats)
        print("Beside peers")
        for kind, senders in (("as it is", 1), ("uncompressed", 1), ("every fourth slice", 8)):
            receive(pacs, kind, kinds[kind], scratch, repeats, senders)
        stages(folder, kinds["as it is"], scratch, repeats)
        print("As a new process")
        for command in (["--help"], ["run", folder, "--out", scratch / "out"]):
            print(f"  hilum {command[0]}: {median(partial(call, 'hilum', *command), repeats):.2f} s")


if __name__ == "__main__":
    main()
