"""Make the documentation's pictures of the page, from the synthetic chest alone.

    python -m benchmarks.screenshots [--out docs]

The page takes the font Inter if it is installed.
"""

import argparse
import tempfile
from datetime import date, timedelta
from io import BytesIO
from pathlib import Path

from PIL import Image

from hilum.phantom import LESIONS, Lesion, chest
from hilum.phantom.anatomy import CONSOLIDATION, GROUND_GLASS
from hilum.phantom.series import ct_series
from tests.support.servers import Node
from tests.web.browser_kit import Tab, add_user, chromium

MAX_BYTES = 400_000
EARLY = tuple(each._replace(radius=0.75 * each.radius) for each in LESIONS)
LATE = (
    Lesion((-98, 38, 140), 44, GROUND_GLASS),
    Lesion((-72, 72, 95), 40, GROUND_GLASS),
    Lesion((-84, 66, 125), 19, CONSOLIDATION),
    Lesion((100, 36, 120), 42, GROUND_GLASS),
    Lesion((70, 52, 195), 32, GROUND_GLASS),
    Lesion((-92, -36, 130), 20, GROUND_GLASS),
)


def scan(letter, lesions, days_ago=0, pixel_mm=1.4, **attributes):
    volume = chest(lesions, pixel_mm=pixel_mm, seed=ord(letter))
    names = {
        "PatientName": f"Phantom^{letter}",
        "PatientID": f"SYNTHETIC-{letter}",
        "AccessionNumber": f"DEMO-{letter}{days_ago}",
        "StudyDate": f"{date.today() - timedelta(days_ago):%Y%m%d}",
        "StudyTime": "083000",
    }
    return ct_series(volume.hu, volume.affine, **names | attributes)


def save(page, path):
    page.wait_for_function("[...document.images].every((image) => image.complete)")
    picture = Image.open(BytesIO(page.screenshot())).convert("RGB")
    picture.save(path, optimize=True)
    if path.stat().st_size > MAX_BYTES:
        picture.quantize(method=Image.Quantize.MAXCOVERAGE, kmeans=1, dither=Image.Dither.NONE).save(
            path, optimize=True
        )
    assert path.stat().st_size <= MAX_BYTES, f"{path} is too large"
    print(f"{path}: {path.stat().st_size // 1000} kB")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--out", type=Path, default=Path("docs"))
    out = parser.parse_args().out
    prior, latest = scan("A", EARLY, 4), scan("A", LATE, pixel_mm=0.7)
    others = [
        scan("B", LESIONS),
        scan("C", (Lesion((88, 40, 120), 40, CONSOLIDATION),)),
        scan("D", ())[60:64],
        scan("E", ()),
    ]
    with (
        tempfile.TemporaryDirectory() as scratch,
        Node(Path(scratch), web=True) as node,
        chromium() as browser,
    ):
        add_user(node, "demo", "admin")
        for images in (prior, latest, *others):
            node.send(images)
            node.settled(images)
        tab = Tab(browser, node.url, viewport={"width": 1600, "height": 900}).log_in("demo")
        tab.page.locator(".list img").first.wait_for()
        tab.page.mouse.move(0, 0)
        save(tab.page, out / "worklist.png")
        tab.open(tab.study_of(latest))
        save(tab.page, out / "study.png")
        assert not tab.faults, tab.faults


if __name__ == "__main__":
    main()
