"""A backup is one moment of a running node, and a restored node owes what that one owed."""

import shutil
import sqlite3
import threading
import time
from contextlib import closing
from io import BytesIO

import pytest
from pydicom.uid import SecondaryCaptureImageStorage
from sqlalchemy import delete, select
from typer.testing import CliRunner

from hilum.cli import app
from hilum.node import backup, jobs
from hilum.node.backup import back_up
from hilum.node.demo import free_port
from hilum.node.door import Door
from hilum.node.intake import Intake
from hilum.node.ledger import Ledger
from hilum.node.service import running_node
from hilum.node.settings import Settings
from hilum.node.spool import Spool, digest_of
from hilum.node.tables import InstanceRow
from tests.node.ledgers import FILES, add_job, add_result, add_series, data_folder
from tests.support.programs import until
from tests.support.scans import noise_images
from tests.support.servers import Pacs


def encoded(image):
    image.save_as(file := BytesIO(), enforce_file_format=True)
    return file.getvalue()


def node_on(data, *send_to):
    return running_node(Settings(data=data, port=free_port(), workers=0, send_to=send_to))


def images_of(data):
    """Those that the ledger names, and that are there."""
    with Ledger(data).read() as session:
        rows = session.execute(select(InstanceRow.series_id, InstanceRow.digest)).all()
    return {digest_of(path.read_bytes()) for row in rows if (path := Spool(data).image(*row)).exists()}


def command(*arguments):
    return CliRunner().invoke(app, ["backup", *map(str, arguments)])


@pytest.fixture
def data(tmp_path):
    """A stopped node's folder, with three images."""
    ledger, spool = data_folder(tmp_path / "data")
    intake = Intake(ledger, spool)
    for image in noise_images((3, 6, 8)):
        Door(spool, intake.events.append).admit(0, "CT", encoded(image))
    intake.step()
    return tmp_path / "data"


def test_a_backup_under_load_restores_whole_and_owes_what_was_owed(tmp_path):
    data, copy, acknowledged, done = tmp_path / "data", tmp_path / "copy", [], threading.Event()
    ledger, spool = data_folder(data)
    pacs, objects, now = Pacs(), noise_images((3, 6, 8), seed=1), time.time()  # not listening yet
    with ledger.write() as session:
        result = add_result(add_series(session, now - 9), now - 9, pacs.address, (now, None, None))
        for delivery in result.deliveries:
            delivery.attempts = 1
        running = add_job(add_series(session, now, "queued"), now, "running")
        running.inputs = jobs.inputs_of([])
    (spool.results / result.name).mkdir()
    for file, dataset in zip(FILES, objects, strict=True):
        dataset.SOPClassUID = dataset.file_meta.MediaStorageSOPClassUID = SecondaryCaptureImageStorage
        (spool.results / result.name / file).write_bytes(encoded(dataset))

    with node_on(data) as node:
        (data / "models" / "notes.txt").write_text("mine")

        def send():
            while not done.wait(0.02) and len(acknowledged) < 100:
                visit = node.door.open()
                for content in map(encoded, noise_images((4, 6, 8), seed=len(acknowledged) + 2)):
                    node.door.admit(visit, "CT", content)
                    acknowledged.append(digest_of(content))
                node.door.close(visit, released=True)

        sender = threading.Thread(target=send)
        sender.start()
        try:
            until(lambda: images_of(data))
            before = set(acknowledged)
            report = back_up(data, copy)
        finally:
            done.set()
            sender.join()
    assert (report.owed, report.damaged, copy.stat().st_mode & 0o777) == (2, set(), 0o700)
    shutil.rmtree(data)
    shutil.copytree(copy, data)

    with pacs, node_on(data, pacs.address):
        until(
            lambda: (
                len(pacs.objects) == 2 and before <= images_of(data) and spool.order(running.name).exists()
            )
        )
    assert [each.SOPInstanceUID for each in pacs.objects] == [each.SOPInstanceUID for each in objects[1:]]
    assert (data / "models" / "notes.txt").read_text() == "mine"


def test_an_image_that_is_entered_just_after_the_snapshot_is_not_lost(data, tmp_path, monkeypatch):
    spool, content = Spool(data), encoded(noise_images((2, 6, 8), seed=5)[0])
    intake, copytree = Intake(Ledger(data), spool), shutil.copytree
    Door(spool, intake.events.append).admit(0, "CT", content)
    monkeypatch.setattr(shutil, "copytree", lambda *paths: (intake.step(), copytree(*paths)))
    back_up(data, tmp_path / "copy")
    assert not any(spool.incoming.iterdir())
    assert len(images_of(tmp_path / "copy")) == 3
    assert [path.read_bytes() for path in Spool(tmp_path / "copy").incoming.iterdir()] == [content]


def test_what_retention_removes_meanwhile_is_no_damage(data, tmp_path, monkeypatch):
    def remove(*_):
        shutil.rmtree(Spool(data).images / "1")
        with Ledger(data).write() as session:
            session.execute(delete(InstanceRow))

    monkeypatch.setattr(backup._Backup, "_copy_results", remove)
    assert not back_up(data, tmp_path / "copy").damaged


def test_a_second_backup_shares_the_images_and_outlives_the_first(data, tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    assert command(first, "--data", data).exit_code == 0
    assert "Linked: 3" in command(second, "--data", data, "--previous", first).output
    shutil.rmtree(first)
    assert images_of(second) == images_of(data)
    assert CliRunner().invoke(app, ["status", "--data", str(second)]).exit_code == 0


def test_a_damaged_image_is_named_and_the_rest_is_kept(data, tmp_path):
    next(Spool(data).images.glob("*/*.dcm")).write_bytes(b"rot")
    done = command(tmp_path / "copy", "--data", data)
    assert (done.exit_code, len(images_of(tmp_path / "copy"))) == (1, 2)
    assert "of the series 1." in done.output


def test_the_folder_of_an_older_release_is_copied_without_being_migrated(tmp_path):
    (data := tmp_path / "data").mkdir()
    Spool(data).incoming.mkdir(parents=True)
    Ledger(data).migrate("1")
    back_up(data, tmp_path / "copy")
    for folder in (data, tmp_path / "copy"):
        with closing(sqlite3.connect(Ledger(folder).path)) as ledger:
            assert ledger.execute("SELECT version_num FROM alembic_version").fetchall() == [("1",)]


def test_a_mistake_is_explained_and_leaves_nothing_behind(data, tmp_path):
    for arguments, message in (
        ((tmp_path, "--data", data), "Name a new folder"),
        ((data / "inside", "--data", data), "outside the data folder"),
        ((tmp_path / "copy", "--data", tmp_path / "none"), "No node has run"),
        ((tmp_path / "copy", "--data", data, "--previous", tmp_path), "not an earlier backup"),
    ):
        done = command(*arguments)
        assert (done.exit_code, message in done.output) == (2, True), done.output
    (broken := tmp_path / "broken").mkdir()
    Spool(broken).incoming.mkdir(parents=True)
    Ledger(broken).path.write_bytes(b"not a ledger" * 100)
    assert "could not be copied" in command(tmp_path / "copy", "--data", broken).output
    assert sorted(path.name for path in tmp_path.iterdir()) == ["broken", "data"]
