"""Time the viewer from a key press to the next slice on the screen, in headless Chromium.

    python -m benchmarks.viewer FOLDER [--steps 60] [--size 1920x1080]

FOLDER holds one chest CT series. The node and the browser share this machine, and no GPU draws.
"""

import argparse
import statistics
import tempfile
from pathlib import Path

from pydicom import dcmread

from tests.support.servers import Node
from tests.web.browser_kit import Tab, add_user, chromium

# The viewer draws in an animation frame, and names the slice on its canvas. A message that is posted from
# there arrives once that frame is painted. A press counts as served when its slice or a later one is shown.
STOPWATCH = """(targets) => {
    const canvas = document.querySelector(".screen canvas");
    const waiting = [];
    let last = Number(canvas.dataset.slice);
    window.stop_watch?.();
    window.times = [];
    const press = ({timeStamp}) => {
        const target = targets.shift();
        waiting.push({timeStamp, target, direction: Math.sign(target - last)});
        last = target;
    };
    const observer = new MutationObserver(() => {
        const shown = Number(canvas.dataset.slice), served = [];
        while (waiting.length && (shown - waiting[0].target) * waiting[0].direction >= 0) {
            served.push(waiting.shift());
        }
        const {port1, port2} = new MessageChannel();
        port1.onmessage = () => times.push(...served.map((each) => performance.now() - each.timeStamp));
        port2.postMessage(null);
    });
    addEventListener("keydown", press, true);
    observer.observe(canvas, {attributeFilter: ["data-slice"]});
    window.stop_watch = () => (observer.disconnect(), removeEventListener("keydown", press, true));
}"""


def measure(tab, key, targets, pause_ms):
    """Milliseconds for each press, where `targets` are the slices that the presses lead to."""
    tab.page.evaluate(STOPWATCH, targets)
    for _ in targets:
        tab.page.keyboard.press(key)
        tab.page.wait_for_timeout(pause_ms)
    while len(times := tab.page.evaluate("times")) < len(targets):
        tab.page.wait_for_timeout(50)
    return times


def report(name, times):
    print(f"  {name}: median {statistics.median(times):.0f} ms, worst {max(times):.0f} ms (n = {len(times)})")


def reopen(tab, study):
    """With nothing in the page's cache but what it fetches on opening."""
    tab.page.goto("about:blank")
    z = tab.open(study)
    tab.page.wait_for_timeout(1000)
    return z


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--steps", type=int, default=60)
    parser.add_argument("--size", default="1920x1080")
    options = parser.parse_args()
    viewport = dict(zip(("width", "height"), map(int, options.size.split("x")), strict=True))
    images = [dcmread(path) for path in options.folder.rglob("*.dcm")]

    with (
        tempfile.TemporaryDirectory() as scratch,
        Node(Path(scratch), web=True) as node,
        chromium() as browser,
    ):
        add_user(node, "reader", "viewer")
        node.send(images)
        node.settled()
        tab = Tab(browser, node.url, viewport=viewport).log_in("reader")
        study = tab.study_of(images)
        print(f"Key press to painted slice: {len(images)} slices, {options.size}")

        for pace, pause_ms in (("a reader's pace, 100 ms between presses", 100), ("a held key, 33 ms", 33)):
            z = reopen(tab, study)
            way, onwards, back = (-1, "Down", "Up") if z > len(images) / 2 else (1, "Up", "Down")
            steps = min(options.steps, len(images) // 2 - 1)
            path = [z + way * step for step in range(steps + 1)]
            print(f"At {pace}")
            report("not seen before", measure(tab, f"Arrow{onwards}", path[1:], pause_ms))
            report("cached", measure(tab, f"Arrow{back}", path[-2::-1], pause_ms))

        print("A jump beyond all that was fetched ahead")
        times = []
        for key, target in 5 * [("End", 0), ("Home", len(images) - 1)]:
            reopen(tab, study)
            times += measure(tab, key, [target], 100)
        report("uncached", times)
        assert not tab.faults, tab.faults


if __name__ == "__main__":
    main()
