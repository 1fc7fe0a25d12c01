"""Headless Chromium, which keeps what a page must never cause: errors, dialogs and requests."""

import contextlib
import shutil

import pytest


@contextlib.contextmanager
def chromium():
    playwright = pytest.importorskip("playwright.sync_api")
    if not shutil.which("chromium"):
        pytest.skip("needs Chromium")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=shutil.which("chromium"))


def open_watched(browser, path, complaints, **options):
    page = browser.new_page(**{"viewport": {"width": 1400, "height": 1000}} | options)
    page.set_default_timeout(20_000)
    page.on("pageerror", lambda error: complaints.append(error.stack))
    page.on("console", lambda message: complaints.append(message.text))
    page.on("dialog", lambda dialog: (complaints.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda request: request.url == path.as_uri() or complaints.append(request.url))
    page.goto(path.as_uri())
    return page
