"""The command line's arguments, and the steps that several scenarios take."""

import sys

from playwright.sync_api import Locator, Page, expect

SCENARIO, DASHBOARD_URL, SITE_URL = sys.argv[1:]
# The site has this text in a title and in a record. The dashboard must show it as text.
MARKUP = "<img src=/x onerror=alert(1)>"
MAX_TAB_PRESSES = 40
PHONE = {"width": 390, "height": 700}
# For each view, a selector that matches once the view has loaded.
LOADED_SELECTORS = {"Overview": "table", "Graph": ".dot", "Log": "table", "Records": "table", "Plugins": "code"}


def stat_value(page: Page, name: str) -> Locator:
    """Returns the large number that has the label `name`."""
    return page.locator(".figures div", has=page.get_by_text(name, exact=True)).locator("dd")


def open_view(page: Page, name: str) -> None:
    """Clicks a tab in the top bar."""
    page.get_by_role("navigation").get_by_role("link", name=name).click()


def select_node(page: Page, url: str) -> Locator:
    """Selects a URL through the graph's search box, and returns the details panel."""
    page.get_by_label("Find a URL").fill(url)
    page.locator(".found").get_by_role("button", name=url, exact=True).click()
    return page.get_by_role("complementary")


def wait_for_layout(page: Page) -> Locator:
    """Waits until the graph has stopped moving, and returns its canvas."""
    canvas = page.locator("canvas")
    page.evaluate("new Promise((done) => setTimeout(() => requestAnimationFrame(done), 600))")
    expect(canvas).to_have_attribute("aria-busy", "false")
    return canvas


def tab_to(page: Page, target: Locator) -> None:
    """Presses Tab until the target has the focus."""
    for _ in range(MAX_TAB_PRESSES):
        if target.evaluate("(element) => element === document.activeElement"):
            return
        page.keyboard.press("Tab")
    raise AssertionError(f"the keyboard cannot reach {target}")


def choose_run(page: Page, run: int) -> None:
    """Chooses a run in the top bar."""
    page.get_by_label("Run", exact=True).select_option(str(run))


def state_badge(page: Page) -> Locator:
    """Returns the badge that says whether the run is going on."""
    return page.locator("header .badge").first


def column(container: Locator, number: int) -> Locator:
    """Returns the cells of a table's column. The first column is 1."""
    return container.locator(f"tbody td:nth-child({number})")


def assert_within_screen(page: Page, target: Locator) -> None:
    """Asserts that an element can be reached without scrolling sideways."""
    box = target.bounding_box()
    assert box is not None and box["x"] >= 0 and box["x"] + box["width"] <= page.viewport_size["width"], box
