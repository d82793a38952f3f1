"""`garf findings`, and the file that it reads."""

import json
import shutil

import pyarrow.parquet as pq
import pytest

from garf_spark.cli import run_command
from garf_spark.core.errors import GarfError
from garf_spark.findings.storage import read_findings, write_findings
from tests.support.findings import create_findings, create_violation
from tests.support.paths import REPOSITORY_ROOT

FINDINGS = create_findings(
    [
        create_violation("Kiel", "Ulm", change_type="replace", copies=7),
        create_violation("Jena", "Ulm", change_type="replace"),
        create_violation("", "Ulm", change_type="fill", probability=0.95, copies=30),
        create_violation("Ulmm", "Ulm", probability=0.99, copies=2),
    ]
)
REPLACE_ID, FILL_ID, CORRECT_ID = (finding.finding_id for finding in FINDINGS)


@pytest.fixture
def output_directory(tmp_path):
    write_findings(str(tmp_path), FINDINGS)
    return tmp_path


def run_findings(directory, *flags):
    return run_command(["findings", str(directory), *flags])


def test_stored_findings_of_version_1_open(tmp_path):
    shutil.copy(
        REPOSITORY_ROOT / "tests/stored_formats/fixtures/findings-1.parquet", tmp_path / "findings.parquet"
    )
    assert [(finding.cells, finding.examples[0].old_value) for finding in read_findings(str(tmp_path))] == [
        (8, "Kiel"),
        (30, ""),
        (2, "Ulmm"),
    ]


def test_findings_are_equal_after_a_round_trip(output_directory):
    assert read_findings(str(output_directory)) == FINDINGS


def test_listing_starts_with_the_findings_to_review(output_directory):
    text = run_findings(output_directory)
    assert text.startswith("3 findings, with 32 changed cells and 8 listed cells.")
    assert (
        text.index(REPLACE_ID) < text.index("Applied findings") < text.index(FILL_ID) < text.index(CORRECT_ID)
    )
    assert "Applied findings (1 of 2)" in run_findings(output_directory, "--limit", "2")


def test_id_shows_all_examples(output_directory):
    assert '1  "Jena" -> "Ulm" (listed, 50%, row 1)' in run_findings(output_directory, "--id", REPLACE_ID)
    assert "and 1 more pair of values" in run_findings(output_directory, "--examples", "1")


@pytest.mark.parametrize(
    ("flags", "expected_ids"),
    [
        ("--status suggested", [REPLACE_ID]),
        ("--status changed --min-cells 3", [FILL_ID]),
        ("--change-type fill correct --limit 1", [FILL_ID]),
        ("--search JENA --column town", [REPLACE_ID]),
        ("--min-cells 99", []),
    ],
)
def test_filters_select_findings(output_directory, flags, expected_ids):
    records = json.loads(run_findings(output_directory, "--json", *flags.split()))
    assert [record["finding_id"] for record in records] == expected_ids


def test_run_without_findings_is_reported(tmp_path):
    write_findings(str(tmp_path), [])
    assert run_findings(tmp_path) == "The run changed and listed no cell."


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--id f00000000000", "no finding 'f00000000000'"),
        ("--column Town", "columns with findings are: 'town'"),
        ("--limit 0", "not a positive integer"),
        ("--output other", "one output directory"),
        ("--rows-to-correct --json", "--json cannot be combined"),
    ],
)
def test_invalid_option_is_rejected(output_directory, flags, message):
    with pytest.raises(GarfError, match=message):
        run_findings(output_directory, *flags.split())


def test_unreadable_output_is_rejected_with_its_cause(output_directory):
    with pytest.raises(GarfError, match="earlier releases did not write"):
        run_findings(REPOSITORY_ROOT / "tests/stored_formats/fixtures/clean-output")
    path = output_directory / "findings.parquet"
    for directory in (output_directory / "missing", path):
        with pytest.raises(GarfError, match="not an output directory"):
            run_findings(directory)
    pq.write_table(pq.read_table(path).replace_schema_metadata({"garf.findings.version": "2"}), path)
    with pytest.raises(GarfError, match="newer garf-spark"):
        run_findings(output_directory)
    path.write_bytes(b"truncated")
    with pytest.raises(GarfError, match="Cannot read the findings"):
        run_findings(output_directory)
