"""The whole road on loopback: a real node, a small PACS, and one study sent by C-STORE."""

import json
import shutil
import socket
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydicom import Dataset, dcmread
from pynetdicom import AllStoragePresentationContexts, evt
from pynetdicom.events import Event
from pynetdicom.presentation import build_context

from hilum import about
from hilum.analysis.findings import text_of
from hilum.imaging import dicomfile
from hilum.imaging.discovery import find_series
from hilum.imaging.series import DicomSeries
from hilum.node import network, overview
from hilum.node.ledger import Ledger
from hilum.node.logs import configure_logging
from hilum.node.service import running_node
from hilum.node.settings import Destination, Settings
from hilum.node.spool import Spool
from hilum.phantom import chest
from hilum.phantom.series import ct_series

HOST = "127.0.0.1"
TIMEOUT_SECONDS = 300
NAMES = {"OT": "key", "SEG": "seg", "SR": "sr"}
UNDER_WAY = ("receiving", "waiting", "queued", "analysing", "delivering")


class DemoError(Exception):
    pass


def run_demo(study: Path | None, out: Path, others: Sequence[Destination] = ()) -> None:
    """The results also go to the `others`."""
    configure_logging()
    for each in others:
        try:
            network.echo("HILUM", each)
        except network.UnreachableError as error:
            raise DemoError(f"{each}: {error}.") from None
    images = _load(study) if study else _synthesise()
    out.mkdir(parents=True, exist_ok=True)
    arrivals: list[tuple[float, Path]] = []
    with tempfile.TemporaryDirectory() as folder, _small_pacs(out, arrivals) as pacs:
        # Every value is given, so that a real node's settings in the environment cannot leak in.
        settings = Settings(
            ae_title="HILUM",
            host=HOST,
            port=free_port(),
            tls_port=None,
            senders=(),
            send_to=(pacs, *others),
            data=Path(folder),
            broker=None,
            workers=1,
            quiet_seconds=3,
            fhir_url=None,
            hl7_to=(),
            fhir_to=None,
            webhook_url=None,
            pdf=False,
            priors_from=None,
            web_port=None,
        )
        ledger = Ledger(settings.data)

        def series() -> list[dict[str, Any]]:
            with ledger.read() as session:
                return overview.list_series(session, len(images))

        with running_node(settings):
            _wait_until(lambda: bool(Spool(settings.data).warm_workers()), "The worker did not start")
            print(f"\nSending {len(images)} images by C-STORE.\n", flush=True)
            _send(images, Destination(settings.ae_title, HOST, settings.port))
            sent_at = time.monotonic()
            time.sleep(0.5)  # the ledger follows the disk
            _wait_until(lambda: not any(each["state"] in UNDER_WAY for each in series()), "No result came")
            outcome = series()
        _report(outcome, settings.data, out)
    if not arrivals:
        raise DemoError("Nothing came back to the PACS, for the reasons above.")
    print(f"\nThe PACS had these {arrivals[-1][0] - sent_at:.1f} s after the last image:")
    for _, path in arrivals:
        print(f"  {path}  {dcmread(path, stop_before_pixels=True).SeriesDescription}")
    print(f"\n{about.NOTICE}")


def free_port() -> int:
    with socket.create_server((HOST, 0)) as probe:
        return int(probe.getsockname()[1])


def _synthesise() -> list[Dataset]:
    print("Making a synthetic chest with lesions.", flush=True)
    volume = chest(pixel_mm=0.75)
    return ct_series(volume.hu, volume.affine)


def _load(study: Path) -> list[Dataset]:
    found = [each for each in find_series(study) if isinstance(each, DicomSeries)]
    if not found:
        raise DemoError(f"There is no DICOM file in {study}.")
    return [dicomfile.load(instance.file, pixels=True) for each in found for instance in each.instances]


@contextmanager
def _small_pacs(out: Path, arrivals: list[tuple[float, Path]]) -> Iterator[Destination]:
    def store(event: Event) -> int:
        path = out / f"{NAMES[event.dataset.Modality]}-{event.dataset.SOPInstanceUID[-8:]}.dcm"
        path.write_bytes(event.encoded_dataset())
        arrivals.append((time.monotonic(), path))
        return 0

    pacs = Destination("PACS", HOST, free_port())
    entity = network.application_entity(pacs.ae_title)
    entity.supported_contexts = AllStoragePresentationContexts
    entity.start_server((pacs.host, pacs.port), block=False, evt_handlers=[(evt.EVT_C_STORE, store)])
    try:
        yield pacs
    finally:
        entity.shutdown()


def _send(images: list[Dataset], node: Destination) -> None:
    kinds = {
        (
            image.file_meta.get("MediaStorageSOPClassUID") or image.SOPClassUID,
            image.file_meta.TransferSyntaxUID,
        )
        for image in images
    }
    association = network.associate("SCANNER", node, [build_context(*kind) for kind in kinds])
    for image in images:
        try:
            response = association.send_c_store(image)
        except (ValueError, AttributeError, RuntimeError) as error:
            print(f"An image could not be sent: {error}")
        else:
            if response.get("Status") != 0:
                print(f"The node refused an image: {response.get('ErrorComment')}")
    association.release()


def _wait_until(condition: Callable[[], bool], complaint: str) -> None:
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            raise DemoError(f"{complaint} in {TIMEOUT_SECONDS} s.")
        time.sleep(0.2)


def _report(outcome: list[dict[str, Any]], data: Path, out: Path) -> None:
    for series in outcome:
        print(f"\nSeries {series['series_number']!r}: {series['state']}. {series['reason'] or ''}")
        for result in series["results"][-1:]:
            kept = shutil.copytree(
                data / result,
                out / f"series-{series['id']}",
                dirs_exist_ok=True,
                ignore=shutil.ignore_patterns("*.dcm"),
            )
            summary = json.loads((kept / "result.json").read_text("utf-8"))
            print(f"  {'priority':<20}{summary['priority']:>8}")
            parts = {"opacity, all lobes": summary | {"ml": summary["lung_ml"]}, **summary["lobes"]}
            for name, part in parts.items():
                figures = f"{part['opacity_percent'] or 0:>7.1f}% of {part['ml']:.0f} ml"
                print(f"  {name.replace('_', ' '):<20}{figures}")
            for name, finding in summary["findings"].items():
                print(f"  {name:<20}{text_of(finding)}")
            print(f"  Open {kept / 'key.png'} to see it.")
