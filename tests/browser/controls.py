"""Scenarios in which a user steers a crawl."""

import re

from playwright.sync_api import Page, expect
from steps import (
    PHONE,
    SITE_URL,
    assert_within_screen,
    choose_run,
    open_view,
    select_node,
    stat_value,
    state_badge,
)


def crawl_url(page: Page, path: str, depth: int) -> None:
    """Asks for a page through the graph's toolbar."""
    open_view(page, "Graph")
    page.get_by_label("A URL to crawl").fill(SITE_URL + path)
    page.locator(".tools").get_by_label("Depth").fill(str(depth))
    page.keyboard.press("Enter")
    expect(page.locator("#toast")).to_contain_text("will be added to run 1")


def one_page_is_crawled(page: Page) -> None:
    """Expects a finished crawl that has not found /island."""
    crawl_url(page, "/island", 0)
    expect(page.get_by_role("complementary")).to_contain_text("No link from the start leads here")


def links_of_the_front_page_are_crawled(page: Page) -> None:
    """Expects a crawl of a tree that max_pages has ended after the front page."""
    crawl_url(page, "/", 1)
    open_view(page, "Overview")
    expect(stat_value(page, "Fetched")).to_have_text("6")


def page_is_crawled_once_and_only_where_it_can_be(page: Page) -> None:
    """Expects two runs, in which max_depth has left /deep out and robots.txt has disallowed /private."""
    open_view(page, "Graph")
    panel = select_node(page, f"{SITE_URL}/private")
    expect(panel).to_contain_text("disallowed by robots.txt")
    expect(panel.get_by_role("button", name="Crawl this page")).to_be_hidden()
    page.get_by_label("A URL to crawl").fill(f"{SITE_URL}/private")
    page.keyboard.press("Enter")
    expect(page.locator("#toast")).to_have_text("robots.txt disallows that page")

    choose_run(page, 1)
    select_node(page, f"{SITE_URL}/deep")
    expect(panel).to_contain_text("Pages can be added only to the latest run, run 2.")
    panel.get_by_role("button", name="run 2").click()
    panel.get_by_role("button", name="Crawl this page").dblclick()
    expect(panel).to_contain_text("Records (1)")
    open_view(page, "Overview")
    expect(stat_value(page, "Fetched")).to_have_text("3")


def slowed_host_gets_its_rate_back(page: Page) -> None:
    """Expects a paused crawl at 50 pages a second, which 429s have slowed."""
    page.set_viewport_size(PHONE)
    rate = page.get_by_role("button", name="Change the rate")

    def set_rate(text: str) -> None:
        rate.click()
        page.get_by_label("Requests a second").fill(text)
        page.keyboard.press("Enter")

    expect(rate).to_have_text(re.compile(r"^[12]?\d(\.\d+)?/s"))
    assert_within_screen(page, rate)
    set_rate("50")
    expect(rate).to_have_text("50/s")
    set_rate("0.001")
    expect(rate).to_have_text("0.001/s")
    set_rate("0.000001")
    expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("at least 0.0000116 a second")


def updates_disturb_nothing(page: Page) -> None:
    """Expects a long crawl."""
    menu = page.get_by_label("Run", exact=True)
    menu.evaluate("(menu) => { window.options = [...menu.options] }")
    fetched = stat_value(page, "Fetched")
    for _ in range(2):
        expect(fetched).not_to_have_text(fetched.inner_text())
    assert menu.evaluate("(menu) => [...menu.options].every((option, index) => option === window.options[index])")

    # A row keeps the focus, and a slow click on it still counts, while newer rows are waiting to be shown.
    open_view(page, "Log")
    link = page.get_by_role("log").get_by_role("link").nth(3)
    link.hover()
    page.mouse.down()
    url = page.evaluate("document.activeElement.title")
    for _ in range(2):
        with page.expect_response(re.compile("api/log")):
            pass
    assert page.evaluate("document.activeElement.title") == url
    page.mouse.up()
    expect(page.get_by_role("complementary").get_by_role("heading", level=2)).to_have_text(url)


def pause_and_stop_are_shown_as_they_are(page: Page) -> None:
    """Expects a long crawl. Prints the number of fetched pages that is shown at the end."""
    expect(stat_value(page, "Fetched")).to_have_text(re.compile("[1-9]"))
    page.get_by_role("button", name="Pause").dblclick(delay=150)
    expect(page.get_by_role("cell", name="The end of the pause")).to_be_visible()
    expect(page.locator(".card", has_text="Speed").locator(".legend")).to_have_text("The crawl is paused.")
    page.get_by_role("button", name="Resume").click()

    page.get_by_role("button", name="Stop").click()
    page.get_by_role("button", name="Stop the engine").click()
    expect(page.get_by_role("alert")).to_contain_text("The engine has ended")
    expect(state_badge(page)).to_have_text("stopped")
    print(stat_value(page, "Fetched").inner_text())


def each_run_has_its_own_log_and_resets_nothing(page: Page) -> None:
    """Expects runs of 150 pages that follow one another."""
    open_view(page, "Log")
    page.get_by_role("searchbox").fill("Starting")
    latest = page.get_by_label("Run", exact=True).get_by_role("option").first
    for _ in range(2):
        expect(latest).not_to_have_text(latest.text_content())
    expect(page.get_by_role("searchbox")).to_have_value("Starting")
    expect(page.get_by_role("searchbox")).to_be_focused()

    choose_run(page, 1)
    log = page.get_by_role("log")
    expect(log.locator(".message:not(.badge)")).to_have_text(["Starting run 1 of job."])

    page.get_by_role("searchbox").fill("")
    page.get_by_label("Messages").uncheck()
    expect(page.get_by_text("1–200 of 300")).to_be_visible()
    page.get_by_role("button", name="Older").click()
    expect(log.locator("tbody tr")).to_have_count(100)
    page.reload()
    expect(page.get_by_text("201–300 of 300")).to_be_visible()
    page.get_by_role("button", name="Newer").click()
    expect(log.locator("tbody tr")).to_have_count(200)


def workers_are_shown_with_their_records(page: Page) -> None:
    """Expects a finished run of two sites with 30 pages each, which two workers have shared."""
    expect(stat_value(page, "Fetched")).to_have_text("60")
    expect(page.locator(".card", has_text="Workers").locator("tbody tr")).to_have_count(2)

    open_view(page, "Graph")
    expect(page.get_by_text("60 nodes")).to_be_visible()
    expect(select_node(page, f"{SITE_URL}/1")).to_contain_text("Links out (5)")
    open_view(page, "Log")
    expect(page.get_by_text("1–120 of 120")).to_be_visible()

    open_view(page, "Records")
    page.get_by_label("Conditions").fill("title >= 28")
    page.keyboard.press("Enter")
    page.get_by_role("button", name="title").click()
    expect(page.locator("tbody td:first-child")).to_have_text(["28", "28", "29", "29"])
    page.get_by_role("button", name="29").first.click()
    expect(page.get_by_role("dialog")).to_contain_text("In run 1")
