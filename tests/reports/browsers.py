"""Pages in Chromium, through Playwright, and in Firefox, through WebDriver BiDi: Playwright needs its own build."""

import base64
import json
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import sync_playwright
from support import require, wait_until
from websockets.sync.client import connect

WIDTHS = (390, 768, 1280)
# Whatever sticks out of the screen, is cut off by its box, or is a figure with no heading in sight.
LAYOUT_FAULTS = """(() => {
    // An axis keeps the labels that it has no room for, at an opacity of 0.
    const isSeen = each => each.checkVisibility({opacityProperty: true});
    const all = selector => [...document.querySelectorAll(selector)].filter(isSeen);
    const hasHeading = cell => cell.closest("table").tHead.checkVisibility()
        || cell.colSpan > 1 || cell.cellIndex == 0 || getComputedStyle(cell, "::before").content.length > 2;
    const sticksOut = label => {
        const own = label.getBoundingClientRect(), chart = label.closest("svg").getBoundingClientRect();
        return own.width > 0 && (own.left < chart.left - 2 || own.right > chart.right + 2);
    };
    const page = document.documentElement;
    return [
        ...(page.scrollWidth > page.clientWidth ? ["the page is wider than the screen"] : []),
        ...all(".scroll").filter(each => each.scrollWidth > each.clientWidth).map(each => "cut off: " + each.innerText),
        ...all("td").filter(cell => !hasHeading(cell)).map(cell => "no heading: " + cell.innerText),
        ...all("svg text").filter(sticksOut).map(label => "outside its chart: " + label.textContent),
    ].map(fault => fault.slice(0, 200));
})()"""


@contextmanager
def in_chromium(path, **options):
    """The open page. It must ask for nothing, and run nothing."""
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    require(program, "Chromium is not installed")
    with sync_playwright() as playwright:
        browser, events = playwright.chromium.launch(executable_path=program), []
        page = browser.new_page(viewport={"width": 1280, "height": 800}, **options)
        for kind in ("request", "console", "pageerror", "dialog"):
            page.on(kind, lambda event: events.append(getattr(event, "url", event)))
        page.goto(Path(path).as_uri())
        assert events == [Path(path).as_uri()]
        yield page


class Firefox:
    def __init__(self, socket):
        self.socket = socket
        self.ask("session.new", capabilities={})
        self.tab = self.ask("browsingContext.create", type="tab")["context"]

    def ask(self, method, **parameters):
        self.socket.send(json.dumps({"id": 1, "method": method, "params": parameters}))
        answer = json.loads(self.socket.recv(timeout=120))
        assert answer["type"] == "success", answer
        return answer["result"]

    def open(self, path):
        self.ask("browsingContext.navigate", context=self.tab, url=Path(path).as_uri(), wait="complete")

    def evaluate(self, expression, width):
        self.ask("browsingContext.setViewport", context=self.tab, viewport={"width": width, "height": 800})
        asked = {"expression": f"JSON.stringify({expression})", "target": {"context": self.tab}, "awaitPromise": False}
        return json.loads(self.ask("script.evaluate", **asked)["result"]["value"])

    def pdf(self):
        return base64.b64decode(self.ask("browsingContext.print", context=self.tab, shrinkToFit=False)["data"])


@contextmanager
def firefox(profile):
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    require(program, "Firefox is not installed")
    (profile / "user.js").write_text('user_pref("network.dns.disabled", true);\n')
    command = [program, "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", "0"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as started:
        try:
            announced = profile / "WebDriverBiDiServer.json"
            address = json.loads(wait_until(lambda: announced.exists() and announced.read_text(), 90))
            with connect(f"ws://127.0.0.1:{address['ws_port']}/session", max_size=None, proxy=None) as socket:
                yield Firefox(socket)
        finally:
            started.terminate()


def printed_text(pdf):
    require(shutil.which("pdftotext"), "pdftotext is not installed")
    done = subprocess.run(["pdftotext", "-raw", "-", "-"], input=pdf, capture_output=True, check=True)
    return done.stdout.decode()
