"""One Chromium and one proxy for each module. Tests keep apart by using their own arguments."""

import contextlib
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.browser.office import Office
from tests.interop.programs import require
from tests.support.waiting import PATIENCE

expect.set_options(timeout=PATIENCE * 1000)


# Not for the session: while Playwright runs, it holds the thread's event loop, and other modules need that.
@pytest.fixture(scope="module")
def browser():
    path = require(shutil.which("chromium") or shutil.which("chromium-browser"), "Chromium on PATH")
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=path, args=["--disable-gpu", "--disable-quic"])
        with contextlib.closing(launched):
            yield launched


@pytest.fixture(scope="module")
def module_office(browser, module_rig):
    return Office(browser, module_rig)


@pytest.fixture
def office(module_office):
    yield module_office
    module_office.tidy()
