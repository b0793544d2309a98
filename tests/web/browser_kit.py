"""Chromium at a node's page, for the tests and the benchmarks."""

import re
import subprocess
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from tests.support.programs import BIN, need

PASSWORD = "only for this test"
# Without these, Chromium calls its makers at every start.
FLAGS = (
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
)
PATIENCE_MS = 180_000  # it only stops a hung test
LAPTOP = {"width": 1366, "height": 768}


@contextmanager
def chromium():
    path = need("chromium")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=FLAGS)


def add_user(node, name, role):
    command = [BIN / "hilum", "user", "add", name, "--role", role, "--password-stdin"]
    subprocess.run(command, cwd=node.folder, input=PASSWORD, text=True, check=True, capture_output=True)


class Tab:
    """One person's browser. `faults` has its errors, and every request to another origin."""

    def __init__(self, browser, url, **options):
        self.url, self._errors = url, []
        self._forgiven = ["status of 401"]  # how the page learns that it needs a login
        self.context = browser.new_context(**{"viewport": LAPTOP, "reduced_motion": "reduce"} | options)
        self.context.set_default_timeout(PATIENCE_MS)
        self.page = self.context.new_page()
        self.page.on("pageerror", lambda error: self._errors.append(error.stack))
        self.page.on("console", lambda message: message.type == "error" and self._errors.append(message.text))
        self.context.on(
            "request", lambda request: request.url.startswith(f"{url}/") or self._errors.append(request.url)
        )
        self.canvas = self.page.locator(".screen canvas")

    @property
    def faults(self):
        return [each for each in self._errors if not any(text in each for text in self._forgiven)]

    def forgive(self, text):
        """Chromium logs an error for each answer that is not a success, even an expected one."""
        self._forgiven.append(text)

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def link(self, name):
        return self.page.get_by_role("link", name=name, exact=True)

    def enter(self, name, password=PASSWORD):
        self.page.locator("#login").get_by_label("Name").fill(name)
        self.page.locator("#login").get_by_label("Password").fill(password)
        self.button("Log in").click()

    def log_in(self, name):
        self.page.goto(self.url)
        self.enter(name)
        expect(self.page.get_by_role("heading", name="Worklist")).to_be_visible()
        return self

    def go(self, place):
        self.page.goto(f"{self.url}/#/{place}")

    def get(self, path):
        answer = self.context.request.get(f"{self.url}/api/{path}")
        assert answer.ok, answer.text()
        return answer

    def study_of(self, images):
        """Its number, once it has a result."""
        uid = images[0].StudyInstanceUID
        while True:
            for each in self.get("studies?view=all").json()["studies"]:
                if each["study_instance_uid"] == uid and each["state"] != "under_way":
                    return each["id"]
            self.page.wait_for_timeout(100)

    def open(self, study):
        self.go(f"studies/{study}")
        return self.shown()

    def shown(self):
        """The index of the slice on the screen."""
        expect(self.canvas).to_have_attribute("data-slice", re.compile(r"\d"))
        return int(self.canvas.get_attribute("data-slice"))

    def point(self, geometry, row, column):
        """Where a pixel's centre must be on the screen, if the image is fitted in its true proportions."""
        self.page.evaluate("new Promise((go) => requestAnimationFrame(() => requestAnimationFrame(go)))")
        box, (_, tall, wide) = self.canvas.bounding_box(), geometry["spacing"]
        scale = min(box["width"] / geometry["columns"] / wide, box["height"] / geometry["rows"] / tall)
        return (
            box["x"] + box["width"] / 2 + (column + 0.5 - geometry["columns"] / 2) * wide * scale,
            box["y"] + box["height"] / 2 + (row + 0.5 - geometry["rows"] / 2) * tall * scale,
        )

    def stroke(self, geometry, *pixels):
        self.page.mouse.move(*self.point(geometry, *pixels[0]))
        self.page.mouse.down()
        for pixel in pixels[1:]:
            self.page.mouse.move(*self.point(geometry, *pixel))
        self.page.mouse.up()
