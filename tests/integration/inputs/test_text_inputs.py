"""The command line with the customer table in each text format."""

import gzip
import json
import shutil

import pytest

from garf_spark.workflows import run_output
from tests.support.input_commands import capture_error_line, run_garf_command
from tests.support.publishing import read_files
from tests.support.tables.inputs import HEADER, build_customer_rows, to_csv_text

DIRTY_ROWS, CORRECT_ROWS = build_customer_rows()


@pytest.fixture(scope="module")
def customer_output(spark, tmp_path_factory):
    """The output directory of `garf clean` for the customer table."""
    directory = tmp_path_factory.mktemp("customers")
    (directory / "t.csv").write_bytes(to_csv_text(DIRTY_ROWS).encode())
    run_garf_command("clean", input=directory / "t.csv", output=directory / "out")
    return directory / "out"


def test_errors_are_repaired_and_every_other_byte_is_unchanged(customer_output):
    expected_lines = to_csv_text(CORRECT_ROWS).encode().split(b"\n")
    assert (customer_output / "cleaned.csv").read_bytes().split(b"\n") == expected_lines


def test_cleaning_is_idempotent(customer_output, tmp_path):
    summary = run_garf_command("clean", input=customer_output / "cleaned.csv", output=tmp_path / "out")
    assert summary["cells_changed"] == 0


def test_another_dialect_and_encoding_get_the_same_repairs(customer_output, tmp_path):
    def encode_rows(rows):
        text = to_csv_text(rows[:100], delimiter=";", lineterminator="\r\n")
        return f"Customers\r\n\r\n{text};;;\r\n\r\n".encode("utf-16")

    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(encode_rows(DIRTY_ROWS)))
    run_garf_command(
        "apply", input=tmp_path / "t.csv.gz", model=customer_output / "model", output=tmp_path / "out"
    )
    assert gzip.decompress((tmp_path / "out/cleaned.csv.gz").read_bytes()) == encode_rows(CORRECT_ROWS)


def test_long_cells_are_unchanged_and_their_column_is_still_repaired(spark, tmp_path, capsys):
    long_text = "x" * 5_000
    towns = ["Dothan", "Florence", "Gadsden", "Huntsville", "Mobile", "Prattville", "Sheffield", long_text]
    expected = [
        [f"{501 + 37 * (index % 8):05}", towns[index % 8], f"{index}{long_text}", ""] for index in range(160)
    ]
    expected[0][1] = "y" * 5_000
    # The only candidate for this cell is a long one.
    expected[7][1] = ""
    dirty = [list(row) for row in expected]
    dirty[3][1] = "Huntsvile"
    header = ["zip", "town", "body", "unused"]
    (tmp_path / "t.csv").write_text(to_csv_text(dirty, header))
    assert run_garf_command("clean", input=tmp_path / "t.csv", output=tmp_path / "out")["cells_changed"] == 1
    assert (tmp_path / "out/cleaned.csv").read_text() == to_csv_text(expected, header)
    stdout = capsys.readouterr().out
    assert "Skipped column 'body': most cells are too long" in stdout
    assert "Skipped column 'unused': the sample" in stdout


def test_json_lines_directory_gets_the_same_repairs(customer_output, tmp_path):
    def to_json_lines(rows):
        return [json.dumps(dict(zip(HEADER, row, strict=True))) for row in rows]

    slice_by_path = {"half=1/a.jsonl": slice(0, 144), "half=2/a.jsonl": slice(144, None)}
    for path, row_slice in slice_by_path.items():
        (tmp_path / "in" / path).parent.mkdir(parents=True)
        (tmp_path / "in" / path).write_text("\n".join(to_json_lines(DIRTY_ROWS[row_slice])))
    run_garf_command("apply", input=tmp_path / "in", model=customer_output / "model", output=tmp_path / "out")
    for path, row_slice in slice_by_path.items():
        cleaned_lines = (tmp_path / "out/cleaned.jsonl" / path).read_text().split("\n")
        assert cleaned_lines == to_json_lines(CORRECT_ROWS[row_slice])


@pytest.mark.parametrize(
    "text",
    [
        pytest.param("a,b\n", id="no rows"),
        pytest.param("a,b\nx,1\n", id="one row"),
        pytest.param("a\n" + "north\nsouth\n" * 20, id="one column"),
        pytest.param("a,b\n" + "".join(f"k{index},\n" for index in range(40)), id="unique and null"),
    ],
)
def test_degenerate_table_is_unchanged_with_an_explanation(spark, tmp_path, capsys, text):
    (tmp_path / "t.csv").write_text(text)
    run_garf_command("clean", input=tmp_path / "t.csv", output=tmp_path / "out")
    assert "No dependency was found: " in capsys.readouterr().out
    assert (tmp_path / "out/cleaned.csv").read_text() == text


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        pytest.param("t.csv", b"a,b\n1,2\n3,4,5\n6,7\n", "Line 3 of", id="extra field"),
        pytest.param(
            "t.csv", b"a,b\n" + b"1,2\n" * 300_000 + b"caf\xe9,1\n", "--encoding", id="late encoding"
        ),
        pytest.param("t.csv", b"a," * 100_000 + b"a\n", "the limit is 1,000", id="too many columns"),
        pytest.param("t.csv", b"a" * 2_000_000 + b"\n1\n", "does not end within 1 MB", id="long header"),
        pytest.param("t.jsonl", b'{"a": 1}\n{"a": }\n', "Line 2 of", id="invalid JSON"),
        pytest.param(
            "t.jsonl",
            b"".join(b'{"k%d": 1}\n' % index for index in range(1_001)),
            "the limit is 1,000",
            id="too many keys",
        ),
        pytest.param("t.json.snappy", b"\0\0\0\1", "Hadoop's snappy", id="unsupported codec"),
    ],
)
def test_malformed_or_oversized_file_is_rejected_without_output(spark, tmp_path, capsys, name, data, message):
    (tmp_path / name).write_bytes(data)
    assert message in capture_error_line(capsys, "clean", input=tmp_path / name, output=tmp_path / "out")
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_incompatible_model_error_names_the_column_or_version(customer_output, tmp_path, capsys):
    (tmp_path / "t.csv").write_text(to_csv_text(DIRTY_ROWS[:9], ["Phone", *HEADER[1:]]))
    model_path = shutil.copytree(customer_output / "model", tmp_path / "model")
    flags = {"input": tmp_path / "t.csv", "model": model_path, "output": tmp_path / "out"}
    assert "'Phone No.' is missing" in capture_error_line(capsys, "apply", **flags)
    manifest = json.loads((model_path / "manifest.json").read_text())
    (model_path / "manifest.json").write_text(json.dumps(manifest | {"version": 999}))
    assert "version 999" in capture_error_line(capsys, "apply", **flags)


def test_kill_or_full_disk_leaves_the_previous_output(customer_output, tmp_path, capsys, monkeypatch):
    summary_paths = []

    def raise_disk_full(*_, **__):
        # A kill just before publication would leave these summaries.
        summary_paths.extend(tmp_path.rglob("summary.json"))
        raise OSError(28, "No space left on device")

    output_directory = shutil.copytree(customer_output, tmp_path / "out")
    (tmp_path / "t.csv").write_text("a,b\n")
    expected_files = read_files(tmp_path)
    monkeypatch.setattr(run_output, "write_summary", raise_disk_full)
    error_line = capture_error_line(
        capsys, "clean", exit_status=1, input=tmp_path / "t.csv", output=output_directory, overwrite=True
    )
    assert "The disk is full" in error_line
    assert summary_paths == [output_directory / "summary.json"]
    assert read_files(tmp_path) == expected_files
