"""A real browser for tests. Use it with `from tests.browser import browser  # noqa: F401`."""

import shutil

import pytest

from tests.kafka.conftest import skip_or_fail


@pytest.fixture(scope="module")
def browser():
    """Playwright driving the Chromium on PATH. Its absence skips the test, except in CI, where it fails."""
    from playwright.sync_api import sync_playwright

    executable = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if executable is None:
        skip_or_fail("no chromium on PATH; install it to test the pages")
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=executable)
        yield launched
        launched.close()
