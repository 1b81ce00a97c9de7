"""A real browser for tests. Use it with `from tests.browser import browser  # noqa: F401`."""

import os
import shutil

import pytest


@pytest.fixture(scope="module")
def browser():
    """Playwright driving the Chromium on PATH. Its absence skips the test, except in CI, where it fails."""
    from playwright.sync_api import sync_playwright

    executable = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if executable is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("no chromium on PATH; install it to test the pages")
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=executable)
        yield launched
        launched.close()
