import numpy as np
import pytest
from playwright.sync_api import expect

from stream_imputer.adapters.monitoring.monitor import Monitor
from stream_imputer.adapters.monitoring.server import serving
from stream_imputer.domain.network import Network
from stream_imputer.domain.settings import Settings
from stream_imputer.domain.stations import Stations
from stream_imputer.domain.time import Grid
from stream_imputer.engine.imputer import Imputer
from stream_imputer.models.model import Model
from tests.browser import browser  # noqa: F401
from tests.driving import interpolator, series
from tests.watching import watching

MARKUP = '<b id="bold">São & "Co"</b> #1 100%'
NAMES = ["A", "B", "023000", MARKUP]
RAIN = [0.0, 0.4, 1.2, 2.0, 0.6] * 6
ROWS = series("AB", RAIN) + series(["023000"], [*RAIN[:7], ..., *RAIN[8:]]) + series([MARKUP], RAIN[:10])


@pytest.fixture
def page(browser):  # noqa: F811
    """A page whose clock the test moves. It fails on a script's error, or on a request to another address."""
    expect.set_options(timeout=30_000)
    faults = []
    with browser.new_page() as page:
        page.clock.install()
        page.on("pageerror", faults.append)
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        page.on("request", lambda request: request.url.startswith("http://127.0.0.1:") or faults.append(request.url))
        yield page
    assert not faults


@pytest.fixture(scope="module")
def url():
    with serving(watching(interpolator(NAMES), ROWS), "127.0.0.1", 0) as url:
        yield url


def test_the_page_opens_on_the_gauge_to_visit_and_its_name_stays_text(page, url):
    page.goto(url)
    expect(page.locator("#chosen")).to_have_text(MARKUP)
    expect(page.locator("#visits td")).to_have_text([MARKUP, "silent", "no measurement for 3.2 h"])
    expect(page.locator("#map path.reporting")).to_have_count(3)
    expect(page.locator("#bold")).to_have_count(0)


def test_the_map_the_list_and_the_search_each_show_a_gauges_day(page, url):
    page.goto(url)
    page.locator("#map a", has_text="023000").click()
    expect(page.locator("#day-summary")).to_contain_text("28 measured, 1 filled")
    expect(page.locator("#chart .range")).to_have_count(1)
    expect(page.locator("#chart title", has_text="imputed")).to_contain_text("11:10 UTC, imputed, 1.2 mm, range")
    page.locator("#visits a").click()
    expect(page.locator("#day-summary")).to_contain_text("10 measured, 19 filled")
    page.get_by_label("Find a gauge").fill("B")
    page.keyboard.press("Enter")
    expect(page.locator("#chosen")).to_have_text("B")


def test_gauges_without_coordinates_are_drawn_apart_and_fit_a_phone(page):
    network = Network.from_distances(Stations.unplaced(NAMES), Grid(), 0.2)
    page.set_viewport_size({"width": 360, "height": 700})
    with serving(watching(Imputer(Model.interpolating(network), Settings()), ROWS), "127.0.0.1", 0) as url:
        page.goto(url)
        expect(page.locator("#chosen")).to_have_text(MARKUP)
    corners = np.array([[mark.bounding_box()[axis] for axis in "xy"] for mark in page.locator("#map path").all()])
    assert len(np.unique(corners.round(-1), axis=0)) == len(NAMES)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_the_page_follows_a_worker_from_standby_to_gone(page):
    monitor = Monitor(interpolator())
    monitor.heartbeat("standby")
    with serving(monitor, "127.0.0.1", 0) as url:
        page.goto(url)
        expect(page.locator("#notice")).to_contain_text("standing by")
        expect(page.locator("#network")).to_be_hidden()
    page.clock.run_for(6000)
    expect(page.locator("#state")).to_have_text("unreachable")
