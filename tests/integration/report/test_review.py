"""Reviewing findings in Chromium, and the rules file that the page downloads."""

import shlex
import zlib
from dataclasses import replace
from pathlib import Path

import pytest
import yaml
from playwright.sync_api import expect

from garf_spark.cli import run_command
from garf_spark.findings.storage import write_findings
from garf_spark.report.notebook import render_result_iframe
from garf_spark.rules.decisions import Decision
from garf_spark.rules.user_rules import UserRules
from tests.support.report_findings import (
    APPLIED,
    APPLIED_MIRRORED,
    FINDINGS,
    FLAGGED,
    MIRRORED,
    REWRITE,
    SCATTERED,
    SPECIAL_VALUES,
    build_rewrites,
)
from tests.support.report_pages import replace_plan
from tests.support.tables.markup_shops import CELL_MARKER, OWNER_COLUMN

EARLIER_ID = "00000000ffff"
EARLIER_RULES = f"""\
# Agreed with finance </script>
- keep: [zqkept]
  column: town
- reject: '{EARLIER_ID}'
  note: An earlier rejection.
- accept: '{APPLIED.finding_id}'
  except: zqtypo0
"""


@pytest.fixture
def open_review(open_page, output_copy, report_writer, shops_result):
    """A function that opens the report of `findings`, with overrides of the result and the settings."""

    def open_report(findings=FINDINGS, summary=None, model=shops_result.model, **settings):
        write_findings(str(output_copy), findings)
        report_writer(summary, replace(shops_result, finding_list=findings, model=model), **settings)
        return open_page(output_copy / "report.html")

    return open_report


@pytest.fixture
def rules_path(tmp_path):
    path = tmp_path / "earlier.yaml"
    path.write_text(EARLIER_RULES)
    return path


def locate_finding(page, finding_id):
    return page.locator(f'[id="{finding_id}"]')


def click_button(page, finding, label):
    locate_finding(page, finding.finding_id).get_by_role("button", name=label).first.click()


def list_visible_ids(page):
    return page.eval_on_selector_all("[data-finding]", "items => items.map((item) => item.id)")


def download_rules(page, expected_name="rules.yaml"):
    """Press the download key, and return the text of the file."""
    with page.expect_download() as download:
        page.keyboard.press("s")
    assert download.value.suggested_filename == expected_name
    return Path(download.value.path()).read_text("utf-8")


def parse_entries(text):
    """Return the entries of the rules file `text` without their notes, which have no effect."""
    entries = yaml.load(text, yaml.CBaseLoader) or []
    return [{key: value for key, value in entry.items() if key != "note"} for entry in entries]


def test_keyboard_review_writes_the_same_entries_as_the_command(open_review, output_copy, tmp_path):
    page = open_review()
    page.keyboard.type("jaa")
    expect(page.locator(".message")).to_contain_text('Press 1 (All to "zqB"), 2 (All to "zqA")')
    page.keyboard.type("2akojxokjje")
    page.keyboard.type("zq: 'x'\nj")
    page.keyboard.type("ra")
    expected_path = tmp_path / "expected.yaml"
    run_command(
        [
            *("review", str(output_copy), "--rules", str(expected_path)),
            *("--accept", REWRITE.finding_id, SCATTERED.finding_id, APPLIED_MIRRORED.finding_id),
            *("--edit", MIRRORED.finding_id, "zqA", "--edit", FLAGGED.finding_id, "zq: 'x'"),
            *("--exclude", SCATTERED.finding_id, SPECIAL_VALUES[0], "--reject", APPLIED.finding_id),
        ]
    )
    entries = parse_entries(download_rules(page))
    assert sorted(entries, key=str) == sorted(parse_entries(expected_path.read_text("utf-8")), key=str)


def test_special_values_stay_text_in_the_page_and_exact_in_the_file(open_review):
    page = open_review()
    page.keyboard.type("jjjoj" + "x" * len(SPECIAL_VALUES))
    labels = {"column": OWNER_COLUMN, "old": SPECIAL_VALUES}
    assert parse_entries(download_rules(page)) == [{"reject": SCATTERED.finding_id, **labels}]
    page.keyboard.type("k" * len(SPECIAL_VALUES) + "ezq\nj" * len(SPECIAL_VALUES))
    text = download_rules(page)
    new_by_old = dict.fromkeys(SPECIAL_VALUES, "zq")
    assert parse_entries(text) == [{"accept": SCATTERED.finding_id, "new": new_by_old, **labels}]
    assert text.replace("\n", "").isprintable()
    assert page.evaluate("[window.ran, document.scripts.length, document.images.length]") == [None, 1, 0]


def test_editor_empties_cells_only_on_request(open_review):
    page = open_review()
    click_button(page, FLAGGED, "Edit")
    page.keyboard.press("Enter")
    expect(page.locator(".progress")).to_contain_text("0 decisions")
    click_button(page, FLAGGED, "Empty the cells")
    assert parse_entries(download_rules(page)) == [
        {"accept": FLAGGED.finding_id, "column": "region", "new": ""}
    ]


def test_decisions_persist_across_a_reload_and_can_be_undone(open_review):
    page = open_review()
    click_button(page, REWRITE, "Accept")
    click_button(page, APPLIED, "Reject")
    expected = download_rules(page)
    page.reload()
    assert download_rules(page) == expected
    click_button(page, REWRITE, "Accept")
    page.get_by_role("button", name="Discard").click()
    assert download_rules(page) == ""
    page.keyboard.type("uu")
    assert download_rules(page) == expected
    expect(page.locator(":focus")).to_have_id(REWRITE.finding_id)
    expect(page.locator(".progress")).to_have_text("2 decisions, covering 5 of 80 cells to review")


def test_download_keeps_the_rules_of_the_run_and_replaces_its_decisions(open_review, rules_path):
    page = open_review(rules=str(rules_path))
    assert parse_entries(download_rules(page)) == parse_entries(EARLIER_RULES)
    locate_finding(page, EARLIER_ID).get_by_role("button", name="Clear").click()
    locate_finding(page, APPLIED.finding_id).locator("summary").click()
    click_button(page, APPLIED, "Exclude another value")
    page.keyboard.type("zqunlisted\n")
    text = download_rules(page)
    assert text.startswith(EARLIER_RULES.partition("- reject")[0])
    assert parse_entries(text)[1:] == [
        {"accept": APPLIED.finding_id, "column": "town", "except": ["zqtypo0", "zqunlisted"]}
    ]


def test_decision_in_the_applied_model_is_shown_and_can_be_overridden(open_review, shops_result):
    decision = Decision(APPLIED.finding_id, is_accepted=True, excluded_values=("zqtypo0",))
    model = replace_plan(shops_result.model, user_rules=UserRules(decisions=(decision,)))
    page = open_review(
        summary={"model": "/models/a b", "run_id": "3f9a1c2e"}, model=model, min_probability=0.8
    )
    expect(locate_finding(page, APPLIED.finding_id)).to_contain_text('Accepted; left unchanged: "zqtypo0"')
    assert download_rules(page) == ""
    click_button(page, APPLIED, "Reject")
    assert parse_entries(download_rules(page)) == [{"reject": APPLIED.finding_id, "column": "town"}]
    assert shlex.split(page.locator(".action-bar pre").first.inner_text()) == [
        *("garf", "apply", "--model", "/models/a b", "--input", shops_result.summary["input"]),
        *("--min-probability", "0.8", "--rules", "rules.yaml", "--output", "reviewed-d38fd1ab"),
    ]


def list_commands(page):
    return page.locator(".action-bar pre:not([data-name])").all_text_contents()


def test_page_and_command_apply_the_model_of_a_clean_run(open_page, shops_output, shops_result, tmp_path):
    summary = shops_result.summary
    expected = [
        *("garf", "apply", "--model", str(shops_output / "model"), "--input", summary["input"]),
        *("--rules", "rules.yaml", "--output", f"reviewed-{zlib.crc32(summary['run_id'].encode()):08x}"),
    ]
    assert list(map(shlex.split, list_commands(open_page(shops_output / "report.html")))) == [expected]

    expected[-3] = str(tmp_path / "my rules.yaml")
    finding_id = shops_result.finding_list[0].finding_id
    text = run_command(["review", str(shops_output), "--reject", finding_id, "--rules", expected[-3]])
    assert shlex.split(text.partition("Apply the file with: ")[2]) == expected


def test_clean_run_with_earlier_decisions_also_shows_the_command_that_learns(open_review, rules_path):
    commands = list_commands(open_review(rules=str(rules_path)))
    assert [shlex.split(command)[1] for command in commands] == ["apply", "clean"]


def test_page_without_values_downloads_only_its_new_decisions(open_review, rules_path):
    page = open_review(rules=str(rules_path), report_values=False)
    page.keyboard.type("jarja")
    assert parse_entries(download_rules(page, "decisions.yaml")) == [
        {"reject": REWRITE.finding_id, "column": "town"},
        {"accept": SCATTERED.finding_id, "column": OWNER_COLUMN},
    ]
    assert CELL_MARKER not in page.locator("main").inner_html()


def test_filters_and_order_select_the_findings(open_review):
    page = open_review()
    click_button(page, REWRITE, "Reject")
    for name, label, expected in [
        ("column", OWNER_COLUMN, [SCATTERED]),
        ("status", "No replacement", [FLAGGED]),
        ("type", "correct", [FLAGGED, APPLIED]),
        ("decided", "Rejected", [REWRITE]),
        ("decided", "Undecided", FINDINGS[1:]),
        ("order", "Least probable change", [APPLIED_MIRRORED, APPLIED, *FINDINGS[:4]]),
    ]:
        control = page.locator(f"select[data-name={name}]")
        control.select_option(label=label)
        assert list_visible_ids(page) == [finding.finding_id for finding in expected]
        control.select_option(index=0)


def test_each_of_thousands_of_findings_is_reachable(open_review):
    findings = build_rewrites(3_000)
    page = open_review(findings)
    page.keyboard.type("j" * 26)
    expect(page.locator(":focus")).to_have_id(findings[25].finding_id)
    page.keyboard.type("/ZQOLD2999\na")
    expect(page.get_by_text("1 of 3,000 findings")).to_be_visible()
    assert [entry["accept"] for entry in parse_entries(download_rules(page))] == [findings[-1].finding_id]


def test_notebook_frame_downloads_and_warns_that_it_stores_nothing(open_page, shops_result, tmp_path):
    notebook_path = tmp_path / "notebook.html"
    iframe = render_result_iframe(replace(shops_result, finding_list=FINDINGS))
    notebook_path.write_text(f"<meta charset=utf-8>{iframe}", "utf-8")
    page = open_page(notebook_path)
    frame = page.frame_locator("iframe")
    click_button(frame, REWRITE, "Accept")
    expect(frame.get_by_text("cannot store your decisions")).to_be_visible()
    text = download_rules(page)
    assert parse_entries(text) == [{"accept": REWRITE.finding_id, "column": "town", "new": "zqUS"}]
    assert frame.locator("[data-name=rulesText]").text_content() == text
