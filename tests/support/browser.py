"""A real Chromium, and the page's HTML as a tree for tests that need no browser."""

from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.support.tools import require

_QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@contextmanager
def chromium():
    path = require("chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=_QUIET)
        try:
            yield browser
        finally:
            browser.close()


@contextmanager
def tab(browser, url, **options):
    """A page with `url` as its base. It fails on a script error, a dialog or a request elsewhere."""
    with browser.new_context(base_url=url, **options) as context:
        page, faults = context.new_page(), []
        page.set_default_timeout(20_000)

        def logged(message):
            # The browser also logs every status of 400 and above, which tests ask for on purpose.
            if message.type == "error" and "responded with a status" not in message.text:
                faults.append(message.text)

        page.on("console", logged)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: request.url.startswith(f"{url}/") or faults.append(request.url))
        yield page
        assert not faults, faults
