"""Goes through the dashboard's main views in Firefox: firefox.py DASHBOARD-URL.

It expects the three runs of `priced_shop` in tests/dashboard/records.rs. Playwright drives only its own build of
Firefox, so this uses Mozilla's Marionette.
"""

import shutil
import socket
import sys

from marionette_driver import By, Wait, keys
from marionette_driver.marionette import Marionette

TIMEOUT_SECONDS = 60


def free_port() -> int:
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def go_through_views(browser: Marionette) -> None:
    def expect(selector: str, text: str) -> None:
        script = "return document.querySelector(arguments[0])?.textContent ?? ''"
        wait = Wait(browser, timeout=TIMEOUT_SECONDS)
        wait.until(lambda _: text in browser.execute_script(script, [selector]), message=f"{selector} has no {text}")

    def click(text: str) -> None:
        browser.find_element(By.XPATH, f"//*[self::a or self::button][starts-with(., '{text}')]").click()

    def type_into(label: str, text: str) -> None:
        browser.find_element(By.CSS_SELECTOR, f"[aria-label='{label}']").send_keys(text, keys.Keys.ENTER)

    browser.timeout.implicit = TIMEOUT_SECONDS
    browser.navigate(sys.argv[1])
    expect(".figures", "Records127")
    assert browser.find_element(By.CSS_SELECTOR, "path.line").rect["width"] > 0

    click("Graph")
    expect(".legend", "4 nodes")
    type_into("Find a URL", "/twin-b")
    expect("aside", "Records (1)")
    is_drawn = """
        const canvas = document.querySelector('canvas');
        return canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height).data.some(Boolean)"""
    Wait(browser, timeout=TIMEOUT_SECONDS).until(lambda _: browser.execute_script(is_drawn))

    click("Log")
    expect("[role=log]", "/twin-a")

    click("Records")
    type_into("Conditions", "price < 10")
    expect(".pager", "1–3 of 3")
    click("price")
    expect("tbody td", "Screw")
    click("Screw")
    expect("dialog[open] .legend", "0.002")
    browser.go_back()

    click("Plugins")
    expect("[aria-label=items]", "used last")
    expect("[aria-live]", "It finds nothing on this page.")


def main() -> None:
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    browser = Marionette(bin=program, port=free_port(), headless=True, gecko_log="firefox.log")
    try:
        browser.start_session()
        go_through_views(browser)
    finally:
        browser.cleanup()


if __name__ == "__main__":
    main()
