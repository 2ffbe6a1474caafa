"""The dashboard in Chromium: browser.py SCENE DASHBOARD-URL SITE-URL. dashboard.rs starts the engine and the site."""

import re
import shutil
import sys

from playwright.sync_api import expect, sync_playwright

SCENE, DASHBOARD, SITE = sys.argv[1:]
MARKUP = "<img src=/x onerror=alert(1)>"


def figure(page, name):
    return page.locator(".figures div", has=page.get_by_text(name, exact=True)).locator("dd")


def open_view(page, name):
    page.get_by_role("navigation").get_by_role("link", name=name).click()


def find(page, url):
    page.get_by_label("Find a URL").fill(url)
    page.locator(".found").get_by_role("button", name=url, exact=True).click()
    return page.get_by_role("complementary")


def settled(page):
    canvas = page.locator("canvas")
    page.evaluate("new Promise((done) => setTimeout(() => requestAnimationFrame(done), 600))")
    expect(canvas).to_have_attribute("aria-busy", "false")
    return canvas


def live(page):
    """A long crawl at 10 pages a second."""
    fetched = figure(page, "Fetched")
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
    expect(page.locator("header .badge")).to_have_text("paused")
    page.get_by_role("button", name="Resume").click()
    expect(page.locator("header .badge")).to_have_text("running")
    page.get_by_role("button", name="Stop").click()
    page.get_by_role("button", name="Stop the engine").click()
    expect(page.get_by_role("alert")).to_contain_text("does not answer")


def graph(page):
    """A finished crawl, whose max_depth has left /deep unvisited."""
    expect(page.locator("header .badge")).to_have_text("finished")
    open_view(page, "Graph")
    expect(page.get_by_text("5 nodes")).to_be_visible()
    panel = find(page, f"{SITE}/markup")
    expect(panel.get_by_role("heading", level=3)).to_have_text(MARKUP)
    expect(panel.frame_locator("iframe").locator("body")).to_contain_text("Hello")
    expect(panel).to_contain_text("Links in (1)")

    # The node that was found is in the middle. A drag moves it, and a click there then selects it.
    panel.get_by_role("button", name="Close").click()
    box = settled(page).bounding_box()
    x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(x - 150, y + 100, steps=4)
    page.mouse.up()
    expect(panel).to_be_hidden()
    settled(page)
    page.mouse.click(x - 150, y + 100)
    expect(panel.get_by_role("heading", level=2)).to_have_text(f"{SITE}/markup")

    find(page, f"{SITE}/deep").get_by_role("button", name="Crawl this page").click()
    expect(panel.get_by_role("heading", level=3)).to_have_text("/deep")
    page.get_by_label("A URL to crawl").fill(f"{SITE}/island")
    page.locator(".tools").get_by_label("Depth").last.fill("1")
    page.keyboard.press("Enter")
    open_view(page, "Overview")
    expect(figure(page, "Fetched")).to_have_text("6")


def records(page):
    """Two finished runs, in the second of which a price has fallen."""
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
    expect(figure(page, "Pages")).to_have_text("1")
    editor = page.get_by_label("Selector or script")
    editor.fill("title")
    expect(page.get_by_role("cell", name="title", exact=True)).to_be_visible()
    page.get_by_label("What to try").select_option("Script")
    editor.fill("function extract(page, out) { console.log('hi'); out.emit('x', { sum: 6 * 7 }) }")
    expect(page.get_by_role("cell", name="42", exact=True)).to_be_visible()
    expect(page.get_by_text("plugin `playground`: hi")).to_be_visible()
    editor.fill("function extract() { for (;;); }")
    expect(page.get_by_text("ran past its `timeout`")).to_be_visible()


def access(page):
    """The same crawl as `graph`, by keyboard alone, in both themes and on a phone."""

    def tab_to(target):
        for _ in range(40):
            if target.evaluate("(element) => element === document.activeElement"):
                return
            page.keyboard.press("Tab")
        raise AssertionError(f"the keyboard cannot reach {target}")

    tab_to(page.get_by_role("link", name="Graph"))
    page.keyboard.press("Enter")
    expect(page.get_by_text("5 nodes")).to_be_visible()
    tab_to(page.get_by_label("Find a URL"))
    page.keyboard.type("/gone\n")
    expect(page.get_by_role("complementary")).to_contain_text("404")
    canvas = settled(page)
    tab_to(canvas)
    before = canvas.evaluate("(canvas) => canvas.toDataURL()")
    page.keyboard.press("ArrowLeft")
    assert settled(page).evaluate("(canvas) => canvas.toDataURL()") != before
    page.keyboard.press("Escape")
    expect(page.get_by_role("complementary")).to_be_hidden()

    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", "rgb(14, 17, 23)")
    page.get_by_label("Switch between light and dark").click()
    expect(page.locator("body")).to_have_css("background-color", "rgb(244, 245, 248)")
    page.set_viewport_size({"width": 375, "height": 700})
    for name, sign in [
        ("Overview", "table"),
        ("Graph", ".dot"),
        ("Log", "table"),
        ("Records", "table"),
        ("Plugins", "code"),
    ]:
        open_view(page, name)
        expect(page.locator(sign).first).to_be_visible()
        assert page.evaluate("[document.body, view].every((box) => box.scrollWidth <= 375)"), name


with sync_playwright() as playwright:
    expect.set_options(timeout=60_000)
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    tab, faults = browser.new_page(viewport={"width": 1366, "height": 768}), []
    tab.on("pageerror", lambda error: faults.append(error))
    tab.on("dialog", lambda dialog: faults.append(dialog.message))
    tab.on("response", lambda answer: answer.url.startswith(DASHBOARD.split("?")[0]) or faults.append(answer.url))
    tab.goto(DASHBOARD)
    globals()[SCENE](tab)
    assert not faults, faults
