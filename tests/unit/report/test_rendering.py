from markupsafe import Markup

from garf_spark.report.rendering import render_notebook_iframe
from garf_spark.report.undo_notice import add_undo_notice
from tests.support.report_pages import extract_iframe_source, extract_text
from tests.support.tables.markup_shops import MARKUP_VALUES


def test_notebook_iframe_escapes_the_page_and_the_title():
    page = Markup(" &amp; ".join(MARKUP_VALUES))
    iframe = render_notebook_iframe(page, '"><b>')
    assert extract_iframe_source(iframe) == page
    assert iframe.count("<") == 2


def test_undo_notice_replaces_the_heading_and_an_earlier_notice():
    page = "<header><h1>Changed 3 cells</h1></header><main>\n<p>Details</p></main>"
    page = add_undo_notice(page, {"cells_changed": 1, "rows_changed": 1, "cells_skipped": 2})
    assert extract_text(page).startswith(
        "Partly undone: restored 1 cell, and left 2 This run was partly undone."
    )
    page = add_undo_notice(page, {"cells_changed": 3, "rows_changed": 2, "cells_skipped": 0})
    assert extract_text(page) == (
        "Undone: restored 3 cells in 2 rows This run was undone. "
        "The rest of this report describes the run before the undo. Details"
    )
