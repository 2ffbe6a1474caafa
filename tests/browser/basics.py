"""Scenarios that go through each view once."""

import re

from playwright.sync_api import Page, expect
from steps import (
    LOADED_SELECTORS,
    MARKUP,
    SITE_URL,
    choose_run,
    open_view,
    select_node,
    stat_value,
    state_badge,
    tab_to,
    wait_for_layout,
)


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
    expect(state_badge(page)).to_have_text("paused")
    page.get_by_role("button", name="Resume").click()
    expect(state_badge(page)).to_have_text("running")

    page.get_by_role("button", name="Stop").click()
    page.get_by_role("button", name="Stop the engine").click()
    expect(page.get_by_role("alert")).to_contain_text("The engine has ended")


def graph_nodes_can_be_found_dragged_and_crawled(page: Page) -> None:
    """Expects a finished crawl, whose max_depth has left /deep unvisited."""
    expect(state_badge(page)).to_have_text("finished")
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
    expect(page.get_by_role("region", name="Records").get_by_text("1–1 of 1")).to_be_visible()
    page.get_by_role("button", name="kettle").first.click()
    expect(page.get_by_role("dialog").locator(".chart")).to_contain_text("run 1run 2")
    page.keyboard.press("Escape")

    choose_run(page, 1)
    expect(page.get_by_text("There is no earlier run")).to_be_visible()

    open_view(page, "Plugins")
    expect(stat_value(page, "Pages")).to_have_text("1")
    editor = page.get_by_label("Selector or script")
    editor.fill("title")
    expect(page.get_by_role("cell", name="title", exact=True)).to_be_visible()

    page.get_by_label("What to try").select_option("script")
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

    choose_run(page, 1)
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
    expect(page.locator("#toast")).to_contain_text("the config cannot be used")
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
    expect(state_badge(page)).to_have_text("stopped")

    page.get_by_role("link", name="All crawls").click()
    page.set_viewport_size({"width": 375, "height": 700})
    expect(rows).to_have_count(4)
    assert page.evaluate("[document.body, view, view.querySelector('.scroll')].every((box) => box.scrollWidth <= 375)")
    page.get_by_label("Find a crawl").fill("END")
    expect(rows).to_have_count(1)
