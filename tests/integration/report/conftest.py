"""One run on the markup table, which all tests of reports and of `garf rules` share."""

import json
import os
import shutil
from dataclasses import replace

import pyarrow.parquet as pq
import pytest

from garf_spark.core.settings import Settings
from garf_spark.engine.jobs import CleaningResult
from garf_spark.execution.scratch import ScratchSpace
from garf_spark.findings.storage import read_findings
from garf_spark.model.fitted_model import FittedModel
from garf_spark.report.writer import write_report
from tests.support.explanations import run_repair_command, write_csv_records
from tests.support.report_pages import read_report
from tests.support.tables.markup_shops import build_markup_shops

CHROMIUM_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="session")
def shops_output(spark, tmp_path_factory):
    """The output directory of `garf clean`. Tests must not modify it."""
    directory = tmp_path_factory.mktemp("shops")
    input_path = write_csv_records(directory / "shops.csv", build_markup_shops())
    return run_repair_command("clean", input_path, directory / "out", "--key", "id")


@pytest.fixture(scope="session")
def shops_result(spark, shops_output):
    """The engine's result, loaded from `shops_output`."""
    summary = json.loads((shops_output / "summary.json").read_text("utf-8"))
    cleaned = spark.read.csv(str(shops_output / "cleaned.csv"), header=True, escape='"')
    repairs = spark.read.parquet(str(shops_output / "repairs.parquet"))
    model = FittedModel.load(spark, str(shops_output / "model"))
    findings = read_findings(str(shops_output))
    return CleaningResult(cleaned, repairs, model, summary, ScratchSpace(spark, None), finding_list=findings)


@pytest.fixture
def output_copy(shops_output, tmp_path):
    """A copy of `shops_output` that a test may modify."""
    return shutil.copytree(shops_output, tmp_path / "out")


@pytest.fixture
def replace_table(output_copy):
    """A function that replaces a Parquet directory of `output_copy` with an Arrow table."""

    def write_table(relative_path, table):
        shutil.rmtree(output_copy / relative_path)
        (output_copy / relative_path).mkdir()
        pq.write_table(table, output_copy / relative_path / "part.parquet")

    return write_table


@pytest.fixture
def report_writer(output_copy, shops_result):
    """A function that writes the report of `output_copy` again, with overrides, and returns its HTML."""

    def write_and_read_report(summary_overrides=None, result=shops_result, **setting_overrides):
        settings = replace(Settings.from_keywords(**result.summary["settings"]), **setting_overrides)
        write_report(str(output_copy), result, result.summary | (summary_overrides or {}), settings)
        return read_report(output_copy)

    return write_and_read_report


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    if not (chromium_path := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("No chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium_path, args=CHROMIUM_FLAGS)


@pytest.fixture
def open_page(browser):
    """A function that opens a file. Any other request, console message or script error fails the test."""
    pages = []
    errors = []

    def open_file(path, **options):
        page = browser.new_page(**options)
        pages.append(page)
        page.on("console", lambda message: errors.append(message.text))
        page.on("pageerror", errors.append)
        page.on("request", lambda request: request.url == path.as_uri() or errors.append(request.url))
        page.goto(path.as_uri())
        return page

    yield open_file
    for page in pages:
        page.close()
    assert errors == []
