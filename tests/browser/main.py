"""Tests the dashboard or a report in Chromium: main.py MODULE.FUNCTION DASHBOARD-URL SITE-URL.

A Rust test starts the engine and the site. A scenario also fails on any script error, alert or outside request.
"""

import importlib
import shutil

from playwright.sync_api import Response, expect, sync_playwright
from steps import DASHBOARD_URL, SCENARIO

TIMEOUT_MS = 60_000


def main() -> None:
    """Opens the dashboard and runs one scenario."""
    dashboard_root = DASHBOARD_URL.split("?")[0]
    problems: list[object] = []

    def check_origin(response: Response) -> None:
        if not response.url.startswith((dashboard_root, "data:")):
            problems.append(response.url)

    with sync_playwright() as playwright:
        expect.set_options(timeout=TIMEOUT_MS)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1366, "height": 768})
        page.on("pageerror", lambda error: problems.append(error))
        page.on("dialog", lambda dialog: problems.append(dialog.message))
        page.on("response", check_origin)

        page.goto(DASHBOARD_URL)
        module, function = SCENARIO.split(".")
        getattr(importlib.import_module(module), function)(page)
        assert not problems, problems


if __name__ == "__main__":
    main()
