"""Retrieval from a PACS that misbehaves, into a node without workers."""

import threading
import time
from datetime import date, timedelta

import pytest
from pydicom import Dataset, uid
from pynetdicom import AE, evt

from hilum.node import pulls, retrieval, shortlist
from hilum.node.demo import HOST, free_port
from hilum.node.importer import Importer, find_study, images_held
from hilum.node.prior_fetcher import PriorFetcher
from hilum.node.retrieval import Archive, FoundSeries
from hilum.node.service import running_node
from hilum.node.settings import Destination, Settings
from hilum.node.tables import FetchRow, PullRow, SeriesState
from tests.support.programs import until
from tests.support.scans import noise_images


class OddPacs:
    """It finds everything, whatever is asked. `sends` gives the images for a C-GET."""

    def __init__(self):
        self.images, self.asked, self.limit = [], [], None
        self.sends = lambda images: images
        self.source = Destination("ODD", HOST, free_port())
        self._entity = AE("ODD")
        for model in (retrieval.FIND, *retrieval.MODELS.values()):
            self._entity.add_supported_context(model)
        self._entity.add_supported_context(uid.CTImageStorage, scp_role=True, scu_role=True)
        handlers = [(evt.EVT_C_FIND, self._find), (evt.EVT_C_GET, self._get), (evt.EVT_C_MOVE, self._move)]
        self._entity.start_server((HOST, self.source.port), False, evt_handlers=handlers)

    def keep(self, **attributes):
        self.images += (images := noise_images((8, 6, 8), 10, PatientID="P1", **attributes))
        return images

    def _find(self, event):
        query = event.identifier
        first, _, last = query.get("StudyDate", "").partition("-")
        found = [
            image
            for image in self.images
            if image.InstanceNumber == 1
            and query.StudyInstanceUID in ("", image.StudyInstanceUID)
            and (not first or first <= image.StudyDate <= last)
        ]
        for image in found[: self.limit]:
            answer = Dataset({each.tag: image.get(each.tag, each) for each in query})
            answer.NumberOfSeriesRelatedInstances = 8
            yield 0xFF00, answer
        if self.limit and len(found) > self.limit:
            yield 0xA700, None

    def _get(self, event):
        wanted = event.identifier.SeriesInstanceUID
        self.asked.append(wanted := [wanted] if isinstance(wanted, str) else list(wanted))
        yield len(images := [each for each in self.images if each.SeriesInstanceUID in wanted])
        for image in self.sends(images):
            yield 0xFF00, image

    def _move(self, _event):
        yield None, None  # an unknown destination


@pytest.fixture
def odd():
    pacs = OddPacs()
    yield pacs
    pacs._entity.shutdown()


def settings_in(folder):
    return Settings(data=folder, port=free_port(), workers=0, quiet_seconds=0.1)


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    with running_node(settings_in(tmp_path_factory.mktemp("node"))) as running:
        yield running


def pull(node, pacs, *series, method="get"):
    found = [FoundSeries(images[0].SeriesInstanceUID, len(images)) for images in series]
    return pulls.pull(node.ledger, pacs.source, method, series[0][0].StudyInstanceUID, found)


def test_a_series_that_came_short_is_asked_for_alone(node, odd):
    first = odd.keep()
    second = odd.keep(StudyInstanceUID=first[0].StudyInstanceUID)
    odd.sends = lambda images: images[:11]
    assert pull(node, odd, first, second) == (16, None)
    assert odd.asked[1:] == [[second[0].SeriesInstanceUID]]


def test_images_that_never_come_are_reported(node, odd):
    odd.sends = lambda images: images[:5]
    images, error = pull(node, odd, odd.keep())
    assert (images, "5" in error) == (5, True)


def test_an_unknown_destination_is_explained(node, odd):
    images, error = pull(node, odd, odd.keep(), method="move")
    assert (images, "must know HILUM as a C-MOVE destination" in error) == (0, True)


def test_another_study_than_the_one_asked_for_is_turned_away(node, odd):
    wanted, other = odd.keep(), odd.keep()
    odd.sends = lambda _: other
    assert pull(node, odd, wanted)[0] == 0
    with node.ledger.read() as session:
        assert not any(find_study(session, each[0].StudyInstanceUID) for each in (wanted, other))


def test_a_range_is_split_until_the_pacs_answers_in_full(odd):
    days = [date(2024, 1, 1) + timedelta(each) for each in range(3)]
    for day in days:
        odd.keep(StudyDate=f"{day:%Y%m%d}")
    odd.keep(StudyInstanceUID="0", StudyDate="20240103")
    odd.limit = 2
    assert len(Archive("HILUM", odd.source).studies((days[0], days[-1]))) == 3


def test_a_stop_does_not_wait_for_the_pacs_and_the_pull_is_taken_up(odd, tmp_path):
    images, go_on = odd.keep(), threading.Event()
    study_uid, series = images[0].StudyInstanceUID, {images[0].SeriesInstanceUID: 8}
    pullers = [each for each in threading.enumerate() if each.name == "puller"]
    odd.sends = lambda images: go_on.wait(60) and images
    with running_node(settings_in(tmp_path)) as first:
        with first.ledger.write() as session:
            session.add(
                PullRow(source=str(odd.source), method="get", study_instance_uid=study_uid, series=series)
            )
        until(lambda: odd.asked)
    assert [each for each in threading.enumerate() if each.name == "puller"] == pullers
    go_on.set()
    with running_node(settings_in(tmp_path)) as second:

        def held():
            with second.ledger.read() as session:
                return images_held(session, study_uid) == series

        until(held)


class Searches:
    """Steps a fetcher by hand. With no worker, a fetched study is declined here."""

    def __init__(self, node, pacs, patient):
        self.node, settings = node, node.settings.model_copy(update={"priors_from": pacs.source})
        current = pacs.keep(StudyDate="20240301")
        for image in pacs.images:
            image.PatientID = patient
        pull(node, pacs, current)
        with node.ledger.write() as session:
            self.id = find_study(session, current[0].StudyInstanceUID).series[0].id
            session.add(FetchRow(series_id=self.id, due_at=0))
        self._fetcher = PriorFetcher(
            settings, node.ledger, Importer(settings, node.ledger, node.spool, node.door)
        )

    def step(self):
        with self.node.ledger.write() as session:
            row = session.get_one(FetchRow, self.id)
            row.due_at = 0
            for study_uid in row.tried:
                study = find_study(session, study_uid)
                study.due_at, study.series[0].state = None, SeriesState.DECLINED
        self._fetcher.step()
        with self.node.ledger.write() as session:
            row = session.get_one(FetchRow, self.id)
            ended, row.due_at = row.due_at is None, None
            return len(row.tried), ended, row.note


def test_three_studies_are_tried_and_a_partial_one_twice(node, odd):
    studies = [odd.keep(StudyDate=f"2024020{day}") for day in (4, 3, 2, 1)]
    searches = Searches(node, odd, "three")
    odd.sends = lambda images: images[:5] if images[0] is studies[0][0] else images
    assert [searches.step()[:2] for _ in range(5)] == [
        (0, False),
        (1, False),
        (2, False),
        (3, False),
        (3, True),
    ]
    assert [studies[3][0].SeriesInstanceUID] not in odd.asked


def test_a_search_ends_after_a_day(node, odd):
    searches = Searches(node, odd, "late")
    odd._entity.shutdown()
    assert searches.step()[1] is False
    with node.ledger.write() as session:
        session.get_one(FetchRow, searches.id).series.last_at = time.time() - 25 * 3600
    assert searches.step()[1:] == (
        True,
        "The PACS is no longer asked for an earlier CT, because it does not answer.",
    )


def test_only_a_description_that_leaves_no_doubt_rules_a_study_out():
    elsewhere = ["CT HEAD W/O", "Head^01_Routine (Adult)", "CT ABD/PELVIS", "Schädel nativ", "CT C-SPINE"]
    possible = [
        "",
        "CT",
        "CT CHEST/ABD/PELVIS",
        "CT CH ABD",
        "Hals-Thorax",
        "PET/CT skull to thigh",
        "Headache",
    ]
    assert list(filter(shortlist.is_elsewhere, elsewhere + possible)) == elsewhere


def test_a_few_series_of_a_large_study_are_chosen():
    study = {
        "Topogram 0.6": 1,
        "Dose Report": 1,
        "Monitoring": 12,
        "Chest cor 2mm": 150,
        "Chest MIP": 90,
        "Abdomen 1.0 B30f": 500,
        "Chest 1.0 B70f": 330,
        "Chest 5.0 B30f": 66,
        "Low dose chest 1.0 B30f": 330,
        "Lung 5.0": 66,
    }
    series = [FoundSeries(name, images, "CT", name) for name, images in study.items()]
    chosen = shortlist.for_prior([FoundSeries("PET", 400, "PT", "Chest"), *series])
    assert [each.uid for each in chosen] == ["Low dose chest 1.0 B30f", "Chest 5.0 B30f", "Chest 1.0 B70f"]
