"""Scenarios of the Plugins view."""

from playwright.sync_api import Page, expect
from steps import SITE_URL, column, open_view


def running_version_and_refusals_are_shown(page: Page) -> None:
    """Expects a crawl in which a swap of `p` has been rolled back, and a swap of `idle` has been refused."""
    open_view(page, "Plugins")
    plugin = page.get_by_role("region", name="p", exact=True)
    expect(column(plugin.locator("table").first, 3)).to_have_text(["running", "rolled back"])
    expect(plugin).to_contain_text("Failures3")
    expect(page.get_by_role("region", name="idle")).to_contain_text("refused")


def playground_explains_itself(page: Page) -> None:
    """Expects a crawl of a tree that max_pages has ended after two pages."""
    open_view(page, "Plugins")
    address = page.get_by_label("A stored page")
    editor = page.get_by_label("Selector or script")
    editor.fill("title")
    for text, title in [(f"{SITE_URL.removeprefix('http://')}/", "0"), (f"{SITE_URL}/1#top ", "1")]:
        address.fill(text)
        expect(page.get_by_role("cell", name=title, exact=True).last).to_be_visible()
        expect(page.get_by_role("alert")).to_be_hidden()
    address.fill(f"{SITE_URL}/3")
    expect(page.get_by_role("alert")).to_contain_text("still queued")
    address.fill(f"{SITE_URL}/")

    page.get_by_label("What to try").select_option("script")
    script = (
        "function extract(page, out) { for (let n = 0; n < 250; n++) out.emit('a', { n }); out.emit('b', { m: 1 }) }"
    )
    editor.fill(script)
    expect(page.get_by_text("Only the first 200 of 250 are shown.")).to_be_visible()
    page.reload()
    expect(editor).to_have_value(script)
    expect(page.get_by_role("heading", level=3)).to_have_text(["a250", "b1"])

    editor.fill("function extract() { console.log('so far'); throw new Error('no further') }")
    expect(page.get_by_role("alert")).to_contain_text("no further")
    expect(page.get_by_text("plugin `playground`: so far")).to_be_visible()
    editor.fill("function extract() { for (;;); }")
    expect(page.get_by_text("Running…")).to_be_visible()
