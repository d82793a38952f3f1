"""The report in Chromium: escaping, search, copying, and isolation from a notebook."""

import yaml

from garf_spark.report.notebook import render_model_iframe
from tests.support.tables.markup_shops import MARKUP_VALUES, OWNER_COLUMN, SCRIPT_VALUE


def test_markup_in_values_stays_text_when_searched_and_copied(open_page, shops_output):
    page = open_page(shops_output / "report.html")
    section = page.locator("#rules")
    search_box = section.get_by_role("searchbox")
    visible_items = section.locator("li:visible")
    for value in MARKUP_VALUES:
        search_box.fill(value.upper())
        assert visible_items.count() > 0
        assert all(value in text for text in visible_items.all_inner_texts())
    assert page.evaluate("[window.ran, document.scripts.length, document.images.length]") == [None, 1, 0]
    assert OWNER_COLUMN in page.locator("#columns").inner_text()

    search_box.fill(SCRIPT_VALUE)
    visible_items.first.get_by_text("Reject", exact=True).click()
    visible_items.first.get_by_role("button", name="Copy").click()
    (entry,) = yaml.safe_load(page.evaluate("getSelection().toString()"))
    assert (entry["reject"]["if"] | entry["reject"]["then"])[OWNER_COLUMN].startswith(SCRIPT_VALUE)

    search_box.fill("absent")
    assert visible_items.count() == 0
    assert section.get_by_role("status").inner_text().startswith("0 of")
    search_box.fill("")
    assert visible_items.count() == 8


def test_report_works_on_a_narrow_screen_in_dark_mode_without_javascript(open_page, shops_output):
    page = open_page(
        shops_output / "report.html",
        java_script_enabled=False,
        viewport={"width": 360, "height": 700},
        color_scheme="dark",
    )
    assert page.locator("input:visible, button:visible").count() == 0
    assert page.locator("#findings li:visible").count() > 0
    page.locator("#rules .overflow > summary").click()
    assert page.locator("#rules li:visible").count() > 100
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(20, 23, 27)"


def test_iframe_isolates_styles_and_links_from_the_notebook(open_page, shops_result, tmp_path):
    iframe = render_model_iframe(shops_result.model)
    notebook_path = tmp_path / "notebook.html"
    notebook_path.write_text(f"<meta charset=utf-8><style>h1 {{ display: none }}</style>{iframe}", "utf-8")
    page = open_page(notebook_path)
    report = page.frame_locator("iframe")
    assert report.locator("h1").is_visible()
    assert page.evaluate("getComputedStyle(document.body).maxWidth") == "none"
    report.get_by_role("link", name="Rules", exact=True).click()
    report.locator("#rules").get_by_role("searchbox").fill(SCRIPT_VALUE)
    assert SCRIPT_VALUE in report.locator("#rules li:visible").first.inner_text()
    assert page.frames[1].url == "about:srcdoc#rules"
