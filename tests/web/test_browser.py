"""The page in Chromium, against a running node."""

import re
import zipfile
from collections import namedtuple
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect
from pydicom import dcmread
from scipy import ndimage

from hilum.phantom import LESIONS
from hilum.phantom.series import ct_series, save_series
from tests.support.scans import LEFT_LESION, chest_images, small_chest
from tests.support.servers import Node, Orthanc, Pacs
from tests.web.browser_kit import PASSWORD, Tab, add_user, chromium

MARKUP = "<img src><script>alert(1)</script>"  # without =, which splits a DICOM name
Seen = namedtuple("Seen", "study geometry lobes opacities")


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture(scope="module")
def node(by_rule, browser, tmp_path_factory):
    folder = tmp_path_factory.mktemp("node")
    with Pacs() as pacs, Node(folder, web=True, send_to=[pacs.address]) as running:
        running.pacs = pacs
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda role: add_user(running, role, role), ("viewer", "reviewer", "admin")))
        yield running


@pytest.fixture
def tabs(browser):
    """Opens browsers, none of which may log an error or call another origin."""
    opened = []

    def tab(node):
        opened.append(Tab(browser, node.url))
        return opened[-1]

    yield tab
    for each in opened:
        each.context.close()
    assert [fault for each in opened for fault in each.faults] == []


def sent(node, tab, patient, lesions=LESIONS, **attributes):
    images = chest_images(lesions, **{"PatientID": patient, "PatientName": f"Phantom^{patient}"} | attributes)
    node.send(images)
    return tab.study_of(images)


def seen(tab, number):
    """The standing result, by the API."""
    study = tab.get(f"studies/{number}").json()
    geometry = tab.get(f"results/{study['result']}/geometry").json()
    planes = (tab.get(f"results/{study['result']}/masks/{z}").body() for z in range(geometry["slices"]))
    masks = np.frombuffer(b"".join(planes), np.uint8).reshape(-1, geometry["rows"], geometry["columns"])
    return Seen(study, geometry, masks & 7, masks >> 3)


def deepest(mask):
    return tuple(map(int, np.unravel_index(ndimage.distance_transform_edt(mask).argmax(), mask.shape)))


def save(tab):
    """Saves the strokes, and waits until the viewer has the new result."""
    before = tab.canvas.get_attribute("data-result")
    tab.button("Save correction").click()
    expect(tab.canvas).not_to_have_attribute("data-result", before)
    expect(tab.button("Correct")).to_be_enabled()


def test_from_login_through_a_correction_of_real_ct_to_a_verified_sr(covid, tabs, tmp_path, monkeypatch):
    monkeypatch.delenv("HILUM_SEGMENTER", raising=False)
    with (
        Orthanc(tmp_path / "pacs") as pacs,
        Node(tmp_path / "node", web=True, send_to=[pacs.address]) as node,
    ):
        tab = tabs(node)
        page = tab.page
        page.goto(node.url)
        expect(page.locator("#login")).to_contain_text("hilum user add NAME --role admin")
        node.send([dcmread(path) for path in covid.rglob("*.dcm")])
        add_user(node, "reader", "reviewer")
        tab.enter("reader", "not the password")
        expect(page.locator("#login .fault")).to_contain_text("wrong")
        tab.enter("reader")

        row = page.locator(".list tbody tr")
        expect(row.locator(".priority")).to_have_text("High")
        row.click()
        z = tab.shown()
        before = tab.get("studies/1").json()
        geometry = tab.get(f"results/{before['result']}/geometry").json()
        assert z == np.argmax(geometry["opacity"])
        mask = np.frombuffer(tab.get(f"results/{before['result']}/masks/{z}").body(), np.uint8)

        tab.button("Correct").click()
        tab.button("Delete lesion").click()
        tab.stroke(geometry, deepest(mask.reshape(geometry["rows"], -1) >> 3 > 0))
        deleted = float(re.search(r"of ([\d.]+) ml", page.locator(".toast").inner_text())[1])
        page.get_by_label("Label").select_option("covid19")
        tab.button("Save correction").click()
        expect(page.locator(".replaced")).to_contain_text("reader corrected the masks")

        after = tab.get("studies/1").json()
        assert deleted > 1
        assert before["summary"]["opacity_ml"] - after["summary"]["opacity_ml"] == pytest.approx(
            deleted, abs=0.1
        )
        expect(page.locator(".total .big")).to_have_text(f"{after['opacity_percent']:.1f}%")
        page.close()

        node.until(lambda: len(pacs.get("instances")) == 6)
        objects = [dcmread(BytesIO(pacs.fetch(f"instances/{each}/file"))) for each in pacs.get("instances")]
    first, second = sorted(
        (each for each in objects if each.Modality == "SR"), key=lambda sr: sr.SeriesNumber
    )
    assert (first.VerificationFlag, second.VerificationFlag) == ("UNVERIFIED", "VERIFIED")
    assert "reader" in str(second.VerifyingObserverSequence[0].VerifyingObserverName)
    (predecessor,) = second.PredecessorDocumentsSequence[0].ReferencedSeriesSequence[0].ReferencedSOPSequence
    assert predecessor.ReferencedSOPInstanceUID == first.SOPInstanceUID


def test_the_worklist_is_live_and_says_when_it_is_not(node, tabs):
    tab = tabs(node).log_in("viewer")
    page, rows = tab.page, tab.page.locator(".list tbody tr")
    sent(node, tab, "LiveClear", ())
    page.keyboard.press("/")
    page.keyboard.type("live")
    expect(rows).to_have_count(1)
    expect(rows).to_contain_text("LiveClear")
    page.keyboard.press("ArrowDown")

    sent(node, tab, "LiveScout", (), ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"])
    sent(node, tab, "LiveOpaque")
    expect(rows.locator(".priority")).to_have_text(["High", "Not assessed", "Routine"])
    expect(rows.nth(1)).to_contain_text("Declined")
    expect(rows.nth(1).locator(".reason")).not_to_be_empty()
    expect(tab.link("Phantom, LiveClear")).to_be_focused()
    tab.button("High 1").click()
    expect(rows).to_have_count(1)

    page.route("**/api/studies?*", lambda route: route.abort())
    expect(page.locator("#offline")).to_contain_text("cannot be reached. This page is out of date")
    page.unroute("**/api/studies?*")
    tab.button("Clear").click()
    expect(page.locator("#offline")).to_be_hidden()
    tab.forgive("ERR_FAILED")

    expect(rows).to_have_count(3)
    page.keyboard.press("j")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text("Phantom, LiveOpaque")
    kept = page.evaluate("JSON.stringify([location.href, document.title, localStorage, sessionStorage])")
    assert "live" not in kept.lower()


def test_the_viewer_shows_the_patients_left_on_the_right_in_true_proportions(node, tabs):
    volume = small_chest(LEFT_LESION)
    hu, affine = volume.hu[:, ::2], volume.affine * [1, 2, 1, 1]  # pixels twice as tall as wide
    images = ct_series(np.ascontiguousarray(hu), affine, PatientID="Oblong")
    node.send(images)
    tab = tabs(node).log_in("viewer")
    page, number = tab.page, tab.study_of(images)
    z = tab.open(number)
    _, geometry, _, opacities = seen(tab, number)
    row, column = deepest(opacities[z] > 0)
    x, y = tab.point(geometry, row, column)

    def colour():
        return Image.open(BytesIO(page.screenshot(clip={"x": x, "y": y, "width": 1, "height": 1}))).getpixel(
            (0, 0)
        )

    page.mouse.move(x, y)
    expect(page.locator(".probe b")).to_have_text(f"{hu[z, row, column]} HU")
    expect(page.locator(".probe")).to_contain_text("Left")
    assert (
        page.locator("[data-side=A]").bounding_box()["x"]
        < x
        < page.locator("[data-side=L]").bounding_box()["x"]
    )
    red, _, blue, *_ = colour()
    assert red > blue
    page.keyboard.press("o")
    node.until(lambda: len(set(colour()[:3])) == 1)
    page.keyboard.press("3")
    node.until(lambda: colour()[:3] == (0, 0, 0))

    for key, wanted in (("ArrowUp", z + 1), ("PageDown", z - 9), ("Home", len(hu) - 1), ("m", z)):
        page.keyboard.press(key)
        expect(tab.canvas).to_have_attribute("data-slice", str(wanted))
    page.mouse.wheel(0, 100)
    expect(tab.canvas).to_have_attribute("data-slice", str(z - 1))


def test_the_tools_change_what_they_touch_and_outlast_the_login(node, tabs):
    tab = tabs(node).log_in("reviewer")
    page, number = tab.page, sent(node, tab, "Tools")
    z = tab.open(number)
    _, geometry, lobes, before = seen(tab, number)
    hu = small_chest(LESIONS, step_mm=5).hu
    clear = deepest((lobes[z] > 0) & (before[z] == 0))
    lesions, _ = ndimage.label(before > 0, np.ones((3, 3, 3)))
    doomed = deepest(before[z] > 0)
    spared = deepest((before[z] > 0) & (lesions[z] != lesions[z][doomed]))
    wanted = before * (lesions != lesions[z][doomed])

    def disc(centre):
        """The default brush, of 10 mm, on pixels of 2 mm."""
        return np.hypot(*(np.indices(before[z].shape) - np.reshape(centre, (2, 1, 1)))) < 2.5

    page.keyboard.press("c")
    tab.stroke(geometry, (2, 2), (2, 30))
    expect(tab.button("Undo")).to_be_disabled()  # it was outside the lungs
    page.keyboard.press("d")
    tab.stroke(geometry, doomed)
    expect(page.locator(".toast")).to_contain_text("Deleted a lesion")
    page.keyboard.press("b")
    tab.stroke(geometry, clear)
    painted = disc(clear) & (lobes[z] > 0)
    wanted[z][painted] = 1 + (hu[z][painted] > -350)
    page.keyboard.press("e")
    tab.stroke(geometry, spared)
    wanted[z][disc(spared)] = 0
    tab.stroke(geometry, clear)
    for key in ("Control+z", "Control+z", "Control+y"):
        page.keyboard.press(key)

    tab.link("Worklist").click()
    tab.button("Stay").click()
    assert page.url.endswith(f"#/studies/{number}")
    tab.context.clear_cookies()
    expect(page.locator("#login")).to_contain_text("Your login has ended")
    expect(page.get_by_text("Phantom, Tools")).to_be_hidden()
    tab.enter("reviewer")
    save(tab)
    np.testing.assert_array_equal(seen(tab, number).opacities, wanted)


def test_two_editors_at_once_keep_both_their_strokes(node, tabs):
    first, second = tabs(node).log_in("reviewer"), tabs(node).log_in("admin")
    number = sent(node, first, "Twice")
    z, _ = first.open(number), second.open(number)
    study, geometry, lobes, before = seen(first, number)
    spots = [deepest(np.isin(lobes[z], side) & (before[z] == 0)) for side in ((1, 2), (3, 4, 5))]
    for tab, spot in zip((first, second), spots, strict=True):
        tab.button("Correct").click()
        tab.page.get_by_label("The brush's type").select_option("Consolidation")
        tab.stroke(geometry, spot)
    second.page.get_by_label("Comment").fill("Mine too")

    # The second hears nothing of the first until the node refuses the save.
    second.page.route(f"**/api/studies/{number}", lambda route: route.fulfill(json=study))
    save(first)
    with second.page.expect_response("**/reviews") as answer:
        second.button("Save correction").click()
    assert answer.value.status == 409
    second.forgive("409")
    second.page.unroute(f"**/api/studies/{number}")
    expect(second.page.locator(".conflict")).to_contain_text("reviewer corrected the masks")
    expect(second.button("Save correction")).to_be_disabled()
    second.button("Lay my strokes over the new masks").click()
    expect(second.canvas).not_to_have_attribute("data-result", str(study["result"]))
    save(second)

    study, _, _, after = seen(first, number)
    assert [after[z][spot] for spot in spots] == [2, 2]
    assert [(each["reader"], each["comment"]) for each in study["reviews"]] == [
        ("reviewer", ""),
        ("admin", "Mine too"),
    ]
    expect(first.page.locator(".replaced")).to_contain_text("admin corrected the masks")


def test_dicom_values_that_hold_html_stay_text(node, tabs):
    tab = tabs(node).log_in("admin")
    page = tab.page
    values = {"PatientName": MARKUP, "AccessionNumber": "<i>1</i>", "SeriesDescription": MARKUP}
    node.pacs.answer = lambda dataset: (
        0xA900 if dataset.PatientID == MARKUP else 0
    )  # so that it is in trouble
    number = sent(node, tab, MARKUP, **values)

    def stays_text(place):
        expect(page.locator(place).get_by_text(MARKUP).first).to_be_visible()
        assert page.locator("img[src=''], body script").count() == 0
        expect(page.locator("footer")).to_contain_text("For research use only. Not a diagnosis.")

    page.get_by_label("Search").fill("<script>")
    stays_text(".list")
    tab.open(number)
    page.get_by_label("Comment").fill(MARKUP)
    tab.button("Accept").click()
    for place in (".study-head h1", ".study-head dl", ".comment", "[data-key=Series]"):
        stays_text(place)
    tab.go("agreement")
    expect(page.locator(".scatter circle").first).to_be_attached()
    tab.go("admin")
    stays_text("[data-key='In trouble']")

    node.pacs.answer = lambda dataset: 0
    tab.button("Retry all").click()
    expect(page.get_by_text("Nothing has failed")).to_be_visible()
    page.get_by_role("button", name="Echo").click()
    expect(page.locator(".echo .tag")).to_have_text("Fails")  # this PACS only stores
    tab.link("Audit trail").click()
    page.get_by_label("Study number").fill(str(number))
    tab.button("Show").click()
    expect(page.get_by_role("row").filter(has_text="accepted the result")).to_have_count(1)


def test_each_role_sees_what_it_can_do(node, tabs):
    admin = tabs(node).log_in("admin")
    number = sent(node, admin, "Roles")
    expect(admin.page.locator("#bar nav a")).to_have_text(["Worklist", "Agreement", "Administration", "API"])
    admin.go("admin/accounts")
    admin.button("Add a user").click()
    admin.page.get_by_role("dialog").get_by_label("Name").fill("newcomer")
    admin.page.get_by_role("dialog").get_by_label("Password").fill(PASSWORD)
    admin.button("Add").click()
    expect(admin.button("Change newcomer")).to_be_visible()

    tab = tabs(node).log_in("newcomer")
    expect(tab.page.locator("#bar nav a")).to_have_text(["Worklist", "API"])
    tab.open(number)
    expect(tab.page.locator(".review")).to_have_count(0)
    tab.go("admin")
    expect(tab.page.get_by_text("This page needs the role admin.")).to_be_visible()
    tab.go("api")
    expect(tab.page.get_by_text("/api/studies/{study}/reviews")).to_be_visible()
    tab.button("Log out").click()
    expect(tab.button("Log in")).to_be_visible()

    admin.button("Change newcomer").click()
    admin.page.get_by_label("Role").select_option("reviewer")
    admin.button("Change").click()
    expect(admin.page.get_by_role("row", name="newcomer")).to_contain_text("reviewer")
    tab.enter("newcomer")
    expect(tab.page.locator("#bar nav a")).to_have_text(["Worklist", "Agreement", "API"])
    tab.open(number)
    tab.button("Reject").click()
    tab.page.get_by_role("dialog").get_by_role("button", name="Reject").click()
    expect(tab.page.locator(".alerts")).to_contain_text("do not rely")

    admin.button("Make a token").click()
    admin.page.get_by_role("dialog").get_by_label("Name").fill("script")
    admin.button("Make").click()
    expect(admin.page.locator(".secret")).not_to_be_empty()
    admin.button("Close").click()
    admin.button("Revoke script").click()
    admin.button("Revoke").click()
    expect(admin.button("Revoke script")).to_have_count(0)


def test_a_folder_and_a_zip_are_uploaded(node, tabs, tmp_path):
    studies = [chest_images(PatientID=name) for name in ("UploadedFolder", "UploadedZip")]
    folder = save_series(studies[0], tmp_path / "folder" / "series").parent
    (folder / "notes.txt").write_text("Not DICOM")
    with zipfile.ZipFile(tmp_path / "study.zip", "w") as archive:
        for path in save_series(studies[1], tmp_path / "zipped").iterdir():
            archive.write(path, path.name)

    tab = tabs(node).log_in("admin")
    page, report = tab.page, tab.page.locator(".upload-report")
    tab.go("admin/upload")
    page.locator("input[webkitdirectory]").set_input_files(folder)
    expect(report).to_contain_text("Done: 65 of 65 files")
    expect(report).to_contain_text("64 objects stored. 1 file ignored")

    # A drop as the system makes it, with a real file behind it.
    data = {"items": [], "files": [str(tmp_path / "study.zip")], "dragOperationsMask": 1}
    devtools = tab.context.new_cdp_session(page)
    for kind in ("dragEnter", "dragOver", "drop"):
        devtools.send("Input.dispatchDragEvent", {"type": kind, "x": 600, "y": 260, "data": data})
    expect(report).to_contain_text("Done: 1 of 1 file")

    tab.link("Go to the worklist").click()
    page.get_by_label("Search").fill("uploaded")
    expect(page.locator(".list tbody .priority")).to_have_text(["High", "High"])
