"""However a study is sent, it yields one result, for all of it. One node serves all these tests."""

import random
import time
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy

import pytest
from pydicom.uid import generate_uid

from tests.support.programs import call
from tests.support.scans import chest_images, to_jpeg_2000
from tests.support.servers import Node, one_whole_result, sources, store_all

pytestmark = pytest.mark.usefixtures("by_rule")

FOREVER = 3600  # a quiet period that never ends shows that evidence, not silence, ended the wait


@pytest.fixture(scope="module")
def node(by_rule, pacs, tmp_path_factory):
    with Node(tmp_path_factory.mktemp("patient"), send_to=[pacs.address], quiet_seconds=FOREVER) as server:
        yield server


@pytest.fixture(scope="module")
def hasty(by_rule, pacs, tmp_path_factory):
    with Node(tmp_path_factory.mktemp("hasty"), send_to=[pacs.address], quiet_seconds=1) as server:
        yield server


def test_a_complete_series_waits_for_nothing(node, pacs):
    images = chest_images()
    node.send(images)
    one_whole_result(node, pacs, images)


@pytest.mark.parametrize("order", ["feet first", "head first", "shuffled"])
def test_one_association_per_image(node, pacs, order):
    images = chest_images()[:: -1 if order == "head first" else 1]
    if order == "shuffled":
        random.Random(0).shuffle(images)
    for image in images:
        node.send([image])
    one_whole_result(node, pacs, images)


@pytest.mark.parametrize("first", ["lower half", "upper half", "ten slices", "all but one", "every other"])
def test_a_sender_that_releases_and_pauses_halfway(node, pacs, first):
    images = chest_images()
    early = {
        "lower half": images[:34],
        "upper half": images[30:],
        "ten slices": images[:10],
        "all but one": images[:20] + images[21:],
        "every other": images[::2],  # an even stack of whole lungs, which only its numbers give away
    }[first]
    node.send(early)
    node.until(lambda: node.state(images) == "waiting")
    assert pacs.results(images) == []
    node.send([image for image in images if not any(image is each for each in early)])
    one_whole_result(node, pacs, images)


def test_an_open_association_is_waited_for(node, pacs):
    images = chest_images()
    with node.association(images) as association:
        store_all(association, images[2:])  # the lungs are whole already
        node.until(lambda: node.series(images) and node.series(images)[0]["images"] == len(images) - 2)
        time.sleep(0.5)
        assert node.state(images) == "receiving"
        store_all(association, images[:2])
    one_whole_result(node, pacs, images)


def test_a_sender_that_aborts_and_starts_again(node, pacs):
    images = chest_images()
    with node.association(images) as association:
        store_all(association, images[2:])
        association.abort()
    node.until(lambda: node.state(images) == "waiting")
    node.send(images)
    one_whole_result(node, pacs, images)


def test_studies_from_several_senders_at_once_stay_apart(node, pacs):
    studies = [chest_images(PatientID=f"patient {number}") for number in range(3)]
    parts = [images[start::2] for images in studies for start in (0, 1)]
    with ThreadPoolExecutor(len(parts)) as pool:
        list(pool.map(node.send, parts))
    for images in studies:
        one_whole_result(node, pacs, images)
        assert {each.PatientID for each in pacs.results(images)} == {images[0].PatientID}


def test_a_study_sent_again_with_hilums_results_yields_nothing_new(node, pacs):
    images = chest_images()
    node.send(images)
    one_whole_result(node, pacs, images)
    copies = deepcopy(images)
    for image in copies:
        image.RetrieveAETitle = "PACS"  # an archive adds to what it stores
    node.send(copies + pacs.results(images))
    series = node.settled(images)
    assert [each["state"] for each in series] == ["delivered", *["declined"] * 3]
    assert {each["reason"] for each in series[1:]} == {"It is Hilum's own output."}
    assert len(pacs.results(images)) == 3


def test_the_best_series_is_analysed_and_a_better_one_supersedes_it(node, pacs):
    study = {"StudyInstanceUID": generate_uid()}
    sharp = chest_images(SeriesNumber=1, ConvolutionKernel="LUNG", **study)
    soft = chest_images(SeriesNumber=2, **study)
    node.send(sharp + soft)
    passed, chosen = node.settled(soft)
    assert (passed["state"], chosen["state"]) == ("passed over", "delivered")
    assert passed["reason"] == "Passed over for series 2, which has a softer kernel (STANDARD against LUNG)."

    node.send(chest_images(step_mm=2.5, SeriesNumber=3, **study))
    assert [each["state"] for each in node.settled(soft)] == ["passed over", "superseded", "delivered"]
    assert_supersedes(*pacs.results(soft, "SR"))


def assert_supersedes(old, new):
    (named,) = new.PredecessorDocumentsSequence[0].ReferencedSeriesSequence[0].ReferencedSOPSequence
    assert named.ReferencedSOPInstanceUID == old.SOPInstanceUID != new.SOPInstanceUID
    assert "replaces earlier" in new.SeriesDescription


def test_two_patients_under_one_study_uid_each_get_their_result(node, pacs):
    first, second = (chest_images(StudyInstanceUID="1.2.3.4", PatientID=name) for name in "AB")
    node.send(first + second)
    assert [each["state"] for each in node.settled(first)] == ["delivered"] * 2
    assert sorted(each.PatientID for each in pacs.results(first, "SR")) == ["A", "B"]


def test_a_corrected_patient_id_replaces_the_result_and_is_pointed_out(node, pacs):
    images = chest_images(PatientID="WRONG")
    node.send(images)
    node.settled(images)
    for image in images:
        image.PatientID = "RIGHT"
    node.send(images)
    (series,) = node.settled(images)
    assert "under the patient id 'WRONG'" in series["reason"]
    assert [each.PatientID for each in pacs.results(images, "SR")] == ["WRONG", "RIGHT"]
    assert_supersedes(*pacs.results(images, "SR"))


def test_retry_sends_a_delivered_result_again_under_its_own_uids(node, pacs):
    images = chest_images()
    node.send(images)
    (series,) = node.settled(images)
    call("hilum", "retry", series["id"], "--data", node.data)
    assert node.settled(images)[0]["state"] == "delivered"
    uids = [each.SOPInstanceUID for each in pacs.results(images)]
    assert uids == uids[:3] * 2


def test_after_the_quiet_period_half_a_chest_goes_out_and_late_slices_supersede_it(hasty, pacs):
    images = chest_images()
    hasty.send(images[:36])
    (series,) = hasty.settled(images)
    assert (series["state"], series["priority"]) == ("delivered", "high")
    assert all("INCOMPLETE" in each.SeriesDescription for each in pacs.results(images))
    hasty.send(images[36:])
    hasty.settled(images)
    assert [sources(each) for each in pacs.results(images, "SEG")] == [36, len(images)]
    assert_supersedes(*pacs.results(images, "SR"))


def test_a_gap_is_declined_after_the_quiet_period_and_analysed_once_filled(hasty, pacs):
    images = chest_images()
    hasty.send(images[:20] + images[23:])
    (series,) = hasty.settled(images)
    assert series["state"] == "declined"
    assert "a gap of up to 20 mm" in series["reason"]
    hasty.send(images[20:23])
    one_whole_result(hasty, pacs, images)


def test_a_sender_that_never_releases_gets_its_result(hasty, pacs):
    images = chest_images()
    with hasty.association(images) as association:
        store_all(association, images)
        one_whole_result(hasty, pacs, images)


def test_corrupt_pixels_fail_their_series_in_plain_sight_and_no_other(hasty, pacs):
    bad, good = [to_jpeg_2000(image) for image in chest_images()], chest_images()
    whole = bad[30].PixelData
    bad[30].PixelData = whole[:20] + bytes(len(whole) - 20)
    hasty.send(bad + good)
    (series,) = hasty.settled(bad)
    assert (series["state"], series["priority"]) == ("failed", "not_assessed")
    assert series["reason"].startswith("Image 31 ")
    one_whole_result(hasty, pacs, good)
    bad[30].PixelData = whole
    hasty.send([bad[30]])
    one_whole_result(hasty, pacs, bad)

    for pixels, state in ((whole[:20] + bytes(len(whole) - 20), "failed"), (whole, "delivered")):
        bad[30].PixelData = pixels
        hasty.send([bad[30]])
        (series,) = hasty.settled(bad)
        assert (series["state"], series["priority"]) == (state, "high")  # the flag is in the PACS by now
    assert len(pacs.results(bad)) == 3
