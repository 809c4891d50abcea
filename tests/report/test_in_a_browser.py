import shutil

import pytest

from dagan.tasks.report.page import render_report

pytestmark = pytest.mark.slow


def test_the_rates_and_the_gains_are_in_sight_at_every_width(make_report):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    from playwright.sync_api import sync_playwright

    report = make_report(targets=["a clinic with a rather long name " * 2], notes=["A note."])
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        page.set_content(render_report(report))
        for width in (390, 500, 1280):
            page.set_viewport_size({"width": width, "height": 900})
            assert page.evaluate("document.documentElement.scrollWidth") <= width
            for part in (".gaps.target", ".gaps.augmented", ".gains td.number b"):
                box = page.locator(part).first.bounding_box()
                assert 0 < box["x"] < box["x"] + box["width"] <= width, (part, width)
