"""Scenarios of the Records view. Each expects the three runs of `priced_shop` in tests/dashboard/records.rs."""

import json

from playwright.sync_api import Locator, Page, expect
from steps import choose_run, column, open_view


def open_records(page: Page) -> tuple[Locator, Locator]:
    """Opens the view, and returns its records and its changes."""
    open_view(page, "Records")
    return page.get_by_role("region", name="Records"), page.get_by_role("region", name="Changes")


def set_conditions(page: Page, text: str) -> None:
    page.get_by_label("Conditions").fill(text)
    page.keyboard.press("Enter")


def are_sorted_filtered_and_downloaded(page: Page) -> None:
    """Saves the downloads in the current folder."""
    records, _ = open_records(page)
    set_conditions(page, "prise < 10")
    expect(records.get_by_role("alert")).to_have_text("there is no field `prise`; did you mean `price`?")
    set_conditions(page, "price < 10 and availability = instock")
    expect(column(records, 1)).to_have_text(["Crème pot", "Screw", "Twin A"])
    records.get_by_role("button", name="price").click()
    expect(column(records, 1)).to_have_text(["Screw", "Twin A", "Crème pot"])
    records.get_by_role("button", name="price").click()
    expect(column(records, 1)).to_have_text(["Crème pot", "Twin A", "Screw"])

    records.get_by_text("Columns", exact=True).click()
    for name in ["sku", "availability", "stock", "Page"]:
        records.get_by_role("checkbox", name=name).uncheck()
    expect(records.get_by_role("columnheader")).to_have_count(2)

    records.get_by_text("Download", exact=True).click()
    for label in ["CSV", "Excel", "JSON Lines"]:
        with page.expect_download() as download:
            records.get_by_role("link", name=label).click()
        download.value.save_as(download.value.suggested_filename)
    with open("job-run-3-item.jsonl") as lines:
        assert [json.loads(line) for line in lines] == [
            {"name": "Crème pot", "price": 9},
            {"name": "Twin A", "price": 3},
            {"name": "Screw", "price": 0.002},
        ]


def are_searched_by_their_values(page: Page) -> None:
    records, changes = open_records(page)
    search = page.get_by_role("searchbox")
    for text, name in [('Monitor 27" 4K', "Monitor"), ("creme", "Crème"), ("4k monitor ", "Monitor")]:
        search.fill(text)
        expect(column(records, 1)).to_contain_text([name])
        expect(column(records, 1)).to_have_count(1)
    search.fill("name")
    expect(records).to_contain_text("No record matches.")
    expect(changes).to_contain_text("No change matches.")


def changes_are_narrowed_and_sorted(page: Page) -> None:
    _, changes = open_records(page)
    for label, names in [("Rises", ["Twin B"]), ("Added", ["New"]), ("Removed", ["Old"])]:
        changes.get_by_role("button", name=label).click()
        expect(column(changes, 1)).to_contain_text(names)
        expect(column(changes, 1)).to_have_count(1)

    changes.get_by_role("button", name="Falls").click()
    changes.get_by_label("Order of the changes").select_option("share")
    expect(column(changes, 1)).to_contain_text(["Screw", "Crème pot", "Yacht"])
    changes.get_by_label("Order of the changes").select_option("amount")
    expect(column(changes, 1)).to_contain_text(["Yacht", "Crème pot", "Screw"])

    # Going back and forward leaves the focus alone, as the start of a new run does.
    choose_run(page, 1)
    page.go_back()
    expect(column(changes, 1)).to_contain_text(["Yacht"])
    changes.get_by_role("button", name="Falls").focus()
    page.go_forward()
    expect(changes).to_contain_text("There is no earlier run")
    expect(changes.get_by_role("button", name="Falls")).to_be_focused()


def history_follows_the_chosen_record_and_run(page: Page) -> None:
    records, changes = open_records(page)
    dialog = page.get_by_role("dialog")
    legend = dialog.locator(".legend")

    for container in [records, changes]:
        container.get_by_role("button", name="Twin B").click()
        expect(dialog.get_by_role("heading", level=2)).to_have_text("Twin B")
        expect(column(dialog, 3)).to_have_text(["40", "30", "20"])
        page.keyboard.press("Escape")

    records.get_by_role("button", name="Screw").click()
    expect(legend).to_contain_text("0.002")
    plot = dialog.locator(".plot")
    width = plot.bounding_box()["width"]
    # Each run has a third of the width, and its value holds to the end of that.
    for share, text in [(0.3, "0.008at run 1"), (0.36, "0.006at run 2"), (0.64, "0.006at run 2")]:
        plot.hover(position={"x": share * width, "y": 20})
        expect(legend).to_contain_text(text)
    page.keyboard.press("Escape")

    # The monitor has no price in run 3.
    records.get_by_role("button", name="Monitor").click()
    expect(dialog.locator("path.line")).to_have_count(1)
    expect(dialog.get_by_role("columnheader")).to_have_text(["Run", "Fetched", "price", "availability", "stock"])
    expect(column(dialog, 4)).to_have_text(["OutOfStock", "InStock", "InStock"])
    dialog.get_by_label("Chart").select_option("stock")
    expect(legend).to_contain_text("stock0")
    page.keyboard.press("Escape")

    choose_run(page, 1)
    expect(changes).to_contain_text("There is no earlier run")
    records.get_by_role("button", name="Monitor").click()
    expect(dialog.locator(".fields")).to_contain_text("price300")


def place_is_kept_in_the_url(page: Page) -> None:
    records, _ = open_records(page)
    choose_run(page, 2)
    page.get_by_role("searchbox").fill("filler")
    set_conditions(page, "price >= 110")
    records.get_by_role("button", name="price").click()
    expect(records).to_contain_text("1–50 of 110")

    scroller = records.locator(".scroll")
    scroller.evaluate("(box) => { box.scrollTop = box.scrollHeight }")
    records.get_by_role("button", name="Next").click()
    expect(column(records, 1).first).to_have_text("Filler 60")
    expect(scroller).to_have_js_property("scrollTop", 0)
    records.get_by_role("button", name="Filler 61").click()

    page.reload()
    expect(page.get_by_role("dialog")).to_contain_text("In run 2")
    page.go_back()
    expect(page.get_by_role("dialog")).to_be_hidden()
    expect(page.get_by_role("searchbox")).to_have_value("filler")
    expect(page.get_by_label("Conditions")).to_have_value("price >= 110")

    open_view(page, "Log")
    expect(page.get_by_label("Run", exact=True)).to_have_value("2")
    open_view(page, "Records")
    expect(records).to_contain_text("51–100 of 110")

    page.goto(page.url.replace("run=2", "run=9"))
    expect(page.get_by_role("alert")).to_contain_text("there is no run 9")
    page.get_by_role("button", name="Show the latest run").click()
    expect(records).to_contain_text("51–100 of 110")


def report_charts_each_record_with_whole_labels(page: Page) -> None:
    """Expects the report on run 3."""
    charts = page.locator(".charts > div")
    expect(charts.filter(has_text="Twin B")).to_contain_text("Run 1: 20")
    expect(charts.filter(has_text="Twin A")).to_contain_text("Run 1: 5")
    yacht = charts.filter(has_text="Yacht")
    assert yacht.get_by_text("1250000.5", exact=True).evaluate("(label) => label.getBBox().x") >= 0
