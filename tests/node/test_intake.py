from io import BytesIO

import pytest
from pydicom import uid
from sqlalchemy import select

from hilum.node.door import Door
from hilum.node.intake import Intake
from hilum.node.ledger import Ledger
from hilum.node.spool import Spool
from hilum.node.tables import SeriesRow, StudyRow, Table
from tests.support.scans import noise_images


@pytest.fixture
def parts(tmp_path):
    ledger, spool = Ledger(tmp_path), Spool(tmp_path)
    Table.metadata.create_all(ledger.engine)
    spool.create("embedded")
    return ledger, spool, Intake(ledger, spool)


def arrive(parts, image, sender):
    ledger, spool, intake = parts
    image.save_as(encoded := BytesIO(), enforce_file_format=True)
    Door(spool, intake.events.append).admit(0, sender, encoded.getvalue())
    intake.step()
    with ledger.read() as session:
        row = session.scalar(select(SeriesRow).filter_by(series_instance_uid=image.SeriesInstanceUID))
        return row.sender, row.study.pulled, row.study.fetched_until


def test_only_a_ct_image_makes_a_retrieved_study_a_routed_one(parts):
    image = noise_images()[0]
    other = noise_images(
        StudyInstanceUID=image.StudyInstanceUID, SOPClassUID=uid.SecondaryCaptureImageStorage
    )[0]
    with parts[0].write() as session:
        session.add(StudyRow(study_instance_uid=image.StudyInstanceUID, pulled=True, fetched_until=1))
    assert arrive(parts, other, "PACS") == ("PACS", True, 1)
    assert arrive(parts, image, "PACS") == ("PACS", False, None)
    assert arrive(parts, image, "CT1")[0] == "CT1"


def test_an_acknowledged_object_that_cannot_be_read_is_kept_and_stops_nothing(parts):
    _, spool, intake = parts
    spool.receive(b"what an earlier release took")
    intake.recover()
    assert [path.read_bytes() for path in spool.unreadable.iterdir()] == [b"what an earlier release took"]
    assert not intake.events
