"""Tests the dashboard in Chromium: browser.py SCENARIO DASHBOARD-URL SITE-URL.

A Rust test starts the engine and the site. A scenario also fails on any script error, alert or outside request.
"""

import re
import shutil
import sys

from playwright.sync_api import Locator, Page, Response, expect, sync_playwright

SCENARIO, DASHBOARD_URL, SITE_URL = sys.argv[1:]
# The site has this text in a title and in a record. The dashboard must show it as text.
MARKUP = "<img src=/x onerror=alert(1)>"
MAX_TAB_PRESSES = 40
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


def running_crawl_can_be_watched_and_controlled(page: Page) -> None:
    """Expects a long crawl at 10 pages a second."""
    fetched = stat_value(page, "Fetched")
    expect(fetched).to_have_text(re.compile("[1-9]"))
    expect(fetched).not_to_have_text(fetched.inner_text())
    expect(page.locator("path.line.fetched").first).to_be_attached()

    page.get_by_role("button", name="Change the rate").click()
    page.get_by_label("Requests a second").fill("7")
    page.keyboard.press("Enter")
    expect(page.get_by_role("button", name="Change the rate")).to_have_text("7/s")

    open_view(page, "Graph")
    legend = page.get_by_text("nodes, sized by")
    expect(legend).not_to_have_text(legend.inner_text())

    open_view(page, "Log")
    newest = page.get_by_role("log").locator("tbody tr").first
    expect(newest).not_to_have_text(newest.text_content())

    page.get_by_role("button", name="Pause").click()
    expect(page.locator("header .badge").first).to_have_text("paused")
    page.get_by_role("button", name="Resume").click()
    expect(page.locator("header .badge").first).to_have_text("running")

    page.get_by_role("button", name="Stop").click()
    page.get_by_role("button", name="Stop the engine").click()
    expect(page.get_by_role("alert")).to_contain_text("does not answer")


def graph_nodes_can_be_found_dragged_and_crawled(page: Page) -> None:
    """Expects a finished crawl, whose max_depth has left /deep unvisited."""
    expect(page.locator("header .badge").first).to_have_text("finished")
    open_view(page, "Graph")
    expect(page.get_by_text("5 nodes")).to_be_visible()
    panel = select_node(page, f"{SITE_URL}/markup")
    expect(panel.get_by_role("heading", level=3)).to_have_text(MARKUP)
    expect(panel.frame_locator("iframe").locator("body")).to_contain_text("Hello")
    expect(panel).to_contain_text("Links in (1)")

    # The node that was found is in the middle. A drag moves it, and a click there then selects it.
    panel.get_by_role("button", name="Close").click()
    box = wait_for_layout(page).bounding_box()
    assert box is not None
    x = box["x"] + box["width"] / 2
    y = box["y"] + box["height"] / 2
    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(x - 150, y + 100, steps=4)
    page.mouse.up()
    expect(panel).to_be_hidden()
    wait_for_layout(page)
    page.mouse.click(x - 150, y + 100)
    expect(panel.get_by_role("heading", level=2)).to_have_text(f"{SITE_URL}/markup")

    select_node(page, f"{SITE_URL}/deep").get_by_role("button", name="Crawl this page").click()
    expect(panel.get_by_role("heading", level=3)).to_have_text("/deep")

    page.get_by_label("A URL to crawl").fill(f"{SITE_URL}/island")
    page.locator(".tools").get_by_label("Depth").last.fill("1")
    page.keyboard.press("Enter")
    open_view(page, "Overview")
    expect(stat_value(page, "Fetched")).to_have_text("6")


def records_and_plugins_can_be_explored(page: Page) -> None:
    """Expects two finished runs, in the second of which a price has fallen."""
    open_view(page, "Records")
    expect(page.get_by_role("columnheader", name="note")).to_contain_text("50%")
    expect(page.get_by_role("cell", name=MARKUP)).to_be_visible()
    expect(page.get_by_text("price: 10 → 8 (-20%)")).to_be_visible()

    page.get_by_role("searchbox").fill("KETTLE")
    expect(page.get_by_text("1–1 of 1")).to_be_visible()
    page.get_by_role("button", name="kettle").first.click()
    expect(page.get_by_role("dialog").locator(".chart")).to_contain_text("run 1run 2")
    page.keyboard.press("Escape")

    page.get_by_label("Run", exact=True).select_option("1")
    expect(page.get_by_text("There is no earlier run")).to_be_visible()

    open_view(page, "Plugins")
    expect(stat_value(page, "Pages")).to_have_text("1")
    editor = page.get_by_label("Selector or script")
    editor.fill("title")
    expect(page.get_by_role("cell", name="title", exact=True)).to_be_visible()

    page.get_by_label("What to try").select_option("Script")
    editor.fill("function extract(page, out) { console.log('hi'); out.emit('x', { sum: 6 * 7 }) }")
    expect(page.get_by_role("cell", name="42", exact=True)).to_be_visible()
    expect(page.get_by_text("plugin `playground`: hi")).to_be_visible()
    editor.fill("function extract() { for (;;); }")
    expect(page.get_by_text("ran past its `timeout`")).to_be_visible()


def dashboard_works_by_keyboard_in_both_themes_and_on_a_phone(page: Page) -> None:
    """Expects the same crawl as the graph scenario."""
    tab_to(page, page.get_by_role("link", name="Graph"))
    page.keyboard.press("Enter")
    expect(page.get_by_text("5 nodes")).to_be_visible()
    tab_to(page, page.get_by_label("Find a URL"))
    page.keyboard.type("/gone\n")
    expect(page.get_by_role("complementary")).to_contain_text("404")

    canvas = wait_for_layout(page)
    tab_to(page, canvas)
    before = canvas.evaluate("(canvas) => canvas.toDataURL()")
    page.keyboard.press("ArrowLeft")
    assert wait_for_layout(page).evaluate("(canvas) => canvas.toDataURL()") != before
    page.keyboard.press("Escape")
    expect(page.get_by_role("complementary")).to_be_hidden()

    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", "rgb(14, 17, 23)")
    page.get_by_label("Switch between light and dark").click()
    expect(page.locator("body")).to_have_css("background-color", "rgb(244, 245, 248)")

    page.set_viewport_size({"width": 375, "height": 700})
    for name, selector in LOADED_SELECTORS.items():
        open_view(page, name)
        expect(page.locator(selector).first).to_be_visible()
        assert page.evaluate("[document.body, view].every((box) => box.scrollWidth <= 375)"), name


def problems_of_a_failing_run_are_shown(page: Page) -> None:
    """Expects a first run that passed, and a second that failed a check of the field `<b>price`."""
    banner = page.get_by_role("region", name="Health")
    expect(banner).to_contain_text("This crawl is failing since")
    expect(banner).to_contain_text("`<b>price` is empty in 1 of 1 record")
    expect(page.locator("header .badge.failing")).to_be_visible()

    page.get_by_label("Run", exact=True).select_option("1")
    expect(page.locator("header .badge.ok")).to_be_visible()
    expect(banner).to_be_hidden()


def table_of_crawls_shows_health_and_starts_runs(page: Page) -> None:
    """Expects a server with a healthy crawl, one that fails a check, a long one that waits, and a broken config."""
    healthy_name = "a <b>&shop #1?"
    rows = page.locator("tbody tr")
    expect(rows.locator("td:first-child")).to_have_text(["short", "typo", healthy_name, "endless"])
    expect(page).to_have_title("2 failing · engine")
    expect(rows.nth(0)).to_contain_text("min_records is 5")
    expect(rows.nth(0)).to_contain_text("since")
    expect(rows.nth(1)).to_contain_text(MARKUP)
    expect(rows.nth(2)).to_contain_text("every 1h")
    expect(rows.nth(3)).to_contain_text("Never")

    page.get_by_role("button", name="Run now: typo").click()
    expect(page.get_by_role("status")).to_contain_text("the config cannot be used")
    expect(rows.nth(2)).to_contain_text("run 1, finished")
    tab_to(page, page.get_by_role("button", name=f"Run now: {healthy_name}"))
    page.keyboard.press("Enter")
    expect(rows.nth(2).get_by_role("img")).to_have_accessible_name("Records of recent runs: 3, 3")

    page.get_by_role("link", name=healthy_name).click()
    expect(page.get_by_role("heading", level=1)).to_have_text(healthy_name)
    for name, selector in LOADED_SELECTORS.items():
        open_view(page, name)
        expect(page.locator(selector).first).to_be_visible()

    page.get_by_role("link", name="All crawls").click()
    page.get_by_role("button", name="Run now: endless").click()
    page.get_by_role("link", name="endless").click()
    page.get_by_role("button", name="Stop").click()
    page.get_by_role("button", name="Stop the run").click()
    expect(page.locator("header .badge").first).to_have_text("stopped")

    page.get_by_role("link", name="All crawls").click()
    page.set_viewport_size({"width": 375, "height": 700})
    expect(rows).to_have_count(4)
    assert page.evaluate("[document.body, view, view.querySelector('.scroll')].every((box) => box.scrollWidth <= 375)")
    page.get_by_label("Find a crawl").fill("END")
    expect(rows).to_have_count(1)


def add_field(page: Page, name: str, value: str) -> None:
    """Names the value that has just been clicked in the picker, once the form shows it."""
    expect(page.get_by_label("Value", exact=True)).to_have_value(value)
    page.get_by_label("Name", exact=True).fill(name)
    page.keyboard.press("Enter")


def clicked_values_become_a_config(page: Page) -> None:
    """Expects `engine learn` on the first of three products."""
    shown = page.frame_locator("iframe")
    expect(shown.locator("h1")).to_have_css("color", "rgb(1, 2, 3)")
    expect(shown.locator("img")).to_have_js_property("naturalWidth", 33)

    shown.locator("h1").click()
    add_field(page, "name", "Copper Kettle")
    expect(page.get_by_role("cell", name="Stone Mortar")).to_be_visible()
    shown.locator(".cost").click()
    add_field(page, "price", "41.5")
    expect(page.get_by_role("cell", name="18.25")).to_be_visible()

    shown.locator(".note").click()
    add_field(page, "note", MARKUP)
    expect(page.get_by_role("cell", name=MARKUP)).to_have_count(4)
    page.get_by_role("button", name="Remove note").click()

    # A value can be typed, and one that is not on the page is named.
    page.get_by_label("Value", exact=True).fill("Mauve")
    add_field(page, "colour", "Mauve")
    expect(page.get_by_role("alert")).to_contain_text('"Mauve", is not on the page')
    page.get_by_role("button", name="Remove colour").click()

    page.get_by_role("button", name="/p/2").click()
    expect(shown.locator("h1")).to_have_text("Tin Mug")
    shown.get_by_text("Home").click()
    expect(page.get_by_label("Read it as")).to_contain_text(f"link: {SITE_URL}/")
    expect(shown.get_by_text("Cookies")).to_be_hidden()
    page.get_by_label("Plain view").check()
    expect(shown.get_by_text("Cookies")).to_be_visible()
    expect(shown.locator("h1")).not_to_have_css("color", "rgb(1, 2, 3)")

    page.set_viewport_size({"width": 375, "height": 700})
    assert page.evaluate("document.body.scrollWidth <= 375")
    page.get_by_role("button", name="Save the config").click()
    expect(page.get_by_text("Wrote job.toml")).to_be_visible()


def rows_are_learnt_in_a_crawls_dashboard(page: Page) -> None:
    """Expects a finished crawl of a list of three products."""
    open_view(page, "Graph")
    select_node(page, f"{SITE_URL}/").get_by_role("link", name="Point at the values").click()
    page.get_by_label("The values are one row of many").check()
    page.frame_locator("iframe").get_by_text("Stone Mortar").click()
    add_field(page, "name", "Stone Mortar")
    expect(page.get_by_role("cell", name="Tin Mug")).to_be_visible()

    open_view(page, "Log")
    open_view(page, "Learn")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download the config").click()
    assert 'each = ".card"' in download.value.path().read_text()


# The scenarios, by the names that the tests pass.
SCENARIOS = {
    "live": running_crawl_can_be_watched_and_controlled,
    "graph": graph_nodes_can_be_found_dragged_and_crawled,
    "records": records_and_plugins_can_be_explored,
    "health": problems_of_a_failing_run_are_shown,
    "crawls": table_of_crawls_shows_health_and_starts_runs,
    "picker": clicked_values_become_a_config,
    "picker-rows": rows_are_learnt_in_a_crawls_dashboard,
    "access": dashboard_works_by_keyboard_in_both_themes_and_on_a_phone,
}


def main() -> None:
    """Opens the dashboard and runs one scenario."""
    dashboard_root = DASHBOARD_URL.split("?")[0]
    problems: list[object] = []

    def check_origin(response: Response) -> None:
        if not response.url.startswith((dashboard_root, "data:")):
            problems.append(response.url)

    with sync_playwright() as playwright:
        expect.set_options(timeout=60_000)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1366, "height": 768})
        page.on("pageerror", lambda error: problems.append(error))
        page.on("dialog", lambda dialog: problems.append(dialog.message))
        page.on("response", check_origin)

        page.goto(DASHBOARD_URL)
        SCENARIOS[SCENARIO](page)
        assert not problems, problems


if __name__ == "__main__":
    main()
