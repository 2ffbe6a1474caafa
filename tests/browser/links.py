"""Scenarios about links. Each expects an audit of `audited_site` in tests/dashboard/links.rs."""

from playwright.sync_api import Locator, Page, expect
from steps import PHONE, SITE_URL, assert_within_screen, open_view, select_node, tab_to


def section(page: Page, heading: str) -> Locator:
    """Returns a section of the report."""
    return page.locator("section", has=page.get_by_role("heading", name=heading, exact=True))


def graph_follows_redirects_and_lists_broken_links_and_hubs(page: Page) -> None:
    open_view(page, "Graph")
    panel = select_node(page, f"{SITE_URL}/docs/")
    expect(panel).to_contain_text("Links out (3)")
    expect(panel).to_contain_text("Links in (1)")
    page.reload()
    expect(panel).to_contain_text("Redirects to it (1)")

    tab_to(page, page.get_by_role("button", name="Broken links"))
    page.keyboard.press("Enter")
    broken = page.get_by_role("region", name="Broken links")
    expect(broken).to_contain_text("1–38 of 38")
    expect(broken.get_by_role("listitem").first).to_contain_text("/footer25 links in")
    expect(broken.get_by_role("listitem").filter(has_text="/moved")).to_contain_text("after a redirect to")
    tab_to(page, broken.get_by_role("button", name="/footer"))
    page.keyboard.press("Enter")
    expect(panel).to_contain_text("Links in (25)")

    broken.get_by_role("button", name="Could not be checked").click()
    expect(broken.get_by_role("listitem")).to_contain_text(["403", "429"])

    page.get_by_role("button", name="Hubs").click()
    hubs = page.get_by_role("region", name="Hubs")
    hubs.get_by_role("button", name="Most links out").click()
    expect(hubs.get_by_role("button").nth(2)).to_have_text(f"{SITE_URL.removeprefix('http://')}/")


def graph_fits_a_phone(page: Page) -> None:
    page.set_viewport_size(PHONE)
    open_view(page, "Graph")
    stage = page.locator(".stage").bounding_box()
    assert page.locator(".legend").bounding_box()["y"] >= stage["y"] + stage["height"]

    panel = select_node(page, f"{SITE_URL}/docs/")
    expect(panel.get_by_role("heading", level=2)).to_be_in_viewport()
    assert 0 <= round(page.locator(".stage").bounding_box()["y"]) < panel.bounding_box()["y"] / 2
    panel.get_by_role("button", name="Close").click()

    page.get_by_label("Find a URL").fill("footer")
    page.get_by_role("button", name="Show only the URLs").click()
    expect(page.get_by_text("1 node, sized by")).to_be_visible()
    page.go_back()
    expect(page.get_by_text("nodes, sized by")).to_be_visible()


def report_lists_everything_on_screen_on_paper_and_on_a_phone(page: Page) -> None:
    """Expects the report."""
    rows = section(page, "Broken links").locator("tbody tr")
    footer_pages = rows.first.locator(".line:visible")
    expect(footer_pages).to_have_count(5)
    rows.first.get_by_text("20 more").click()
    expect(footer_pages).to_have_count(25)
    rows.first.get_by_text("20 more").click()

    page.emulate_media(media="print")
    expect(rows.filter(visible=True)).to_have_count(38)
    expect(footer_pages).to_have_count(25)
    expect(page.locator(".meter i").first).to_have_css("print-color-adjust", "exact")

    page.emulate_media(media="screen")
    page.set_viewport_size(PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    assert_within_screen(page, footer_pages.first.get_by_role("link"))
    assert_within_screen(page, section(page, "Findings").locator("[data-label=Where]").first)


def run_without_links_says_so(page: Page) -> None:
    """Expects a run that was made without keep_links."""
    open_view(page, "Graph")
    panel = select_node(page, f"{SITE_URL}/docs/")
    expect(panel).to_contain_text("This run has kept no links")
    expect(panel).not_to_contain_text("Links in")
