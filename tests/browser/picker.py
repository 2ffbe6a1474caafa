"""Scenarios in which a user points at values, and gets a config."""

from playwright.sync_api import Page, expect
from steps import MARKUP, SITE_URL, open_view, select_node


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
    page.reload()
    with page.expect_download() as download:
        page.get_by_role("button", name="Download the config").click()
    assert 'each = ".card"' in download.value.path().read_text()
