"""Makes profile.png, beside this file. It needs Chromium and the dev extra."""

import shutil
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

from epy.cli import main

DOCS = Path(__file__).resolve().parent

with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
    saved = Path(folder, "heat.html")
    main(["profile", "-o", str(saved), str(DOCS.parent / "examples/heat.py")])
    page = playwright.chromium.launch(
        executable_path=shutil.which("chromium"), args=["--disable-lcd-text"]
    ).new_page()
    page.set_viewport_size({"width": 1280, "height": 1600})
    page.goto(saved.as_uri())
    above_the_tables = page.locator("#paths").bounding_box()["y"]
    page.screenshot(
        path=DOCS / "profile.png", clip={"x": 0, "y": 0, "width": 1280, "height": above_the_tables}
    )
