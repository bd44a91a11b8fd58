"""One headless Chromium for all the browser tests, with its back/forward cache on."""

import pytest
from playwright.sync_api import expect

from benchmarks.chromium import chromium, find_chromium

PATIENCE_MS = 60_000
VIEWPORT = {"width": 1100, "height": 700}
expect.set_options(timeout=PATIENCE_MS)


class Tab:
    """Playwright's page, and what an operator does on it."""

    def __init__(self, page):
        self.page = page

    def __getattr__(self, name):
        return getattr(self.page, name)

    def open_form(self, title, within="main", **fields):
        """A field that is True is ticked."""
        self.bring_to_front()
        self.locator(within).locator("summary", has_text=title).first.click()
        for name, value in fields.items():
            field = self.locator(f"[open] [name={name}]")
            field.set_checked(value) if isinstance(value, bool) else field.fill(str(value))

    def fill_in(self, title, within="main", **fields):
        """Returns what the console then says."""
        self.evaluate("Object.assign(document.querySelector('#toast'), {hidden: true})")
        self.open_form(title, within, **fields)
        self.click("[open] form .primary")
        expect(said := self.locator("#toast:visible, [open] .refusal:visible")).to_be_visible()
        return said.inner_text()

    def answer(self, label, key="Enter"):
        expect(self.locator("#answers button", has_text=label)).to_be_enabled()
        self.keyboard.press(key)

    def says(self, selector, text):
        expect(self.locator(selector).first).to_contain_text(text)


@pytest.fixture(scope="package")
def windows():
    """One browser context, and its complaints. Its pages are reused, since opening one costs as much as a test."""
    if not find_chromium():
        pytest.skip("there is no `chromium` on the PATH")
    with chromium() as browser:
        context, complaints = browser.new_context(viewport=VIEWPORT), []
        context.set_default_timeout(PATIENCE_MS)
        context.on("console", lambda said: "Failed to load resource" in said.text or complaints.append(said.text))
        context.on("weberror", lambda error: complaints.append(error.error))
        context.on("request", lambda sent: sent.url.startswith("http://127.0.0.1:") or complaints.append(sent.url))
        yield context, complaints


@pytest.fixture
def visit(windows, serve):
    """Opens a tab. A script's error, a breach of the page's policy or a request to another address fails the test."""
    context, complaints = windows
    complaints.clear()
    idle = context.pages[::-1]

    def open_tab(served, path="/", *, token=True):
        tab = Tab(idle.pop() if idle else context.new_page())
        tab.bring_to_front()  # one behind another draws seldom, and each click waits for two frames
        tab.goto(
            served.url + path + f"{'&' if '?' in path else '?'}token={served.token}" * bool(token and served.token)
        )
        return tab

    yield open_tab
    for page in context.pages:
        if page not in idle:
            page.unroute_all()
            page.goto("about:blank")
            page.mouse.up()
            page.set_viewport_size(VIEWPORT)
    context.clear_cookies()
    assert complaints == []
