"""Produce an output directory, and run `garf why` and `garf rules` on it, all in this process."""

import csv
import json

from garf_spark.cli import run_command


def write_csv_records(path, records):
    """Write `records`, which are dictionaries with equal keys, to the CSV file `path`, and return `path`."""
    with path.open("w", newline="", encoding="utf-8") as stream:
        writer = csv.DictWriter(stream, list(records[0]))
        writer.writeheader()
        writer.writerows(records)
    return path


def run_repair_command(command, input_path, output_directory, *flags):
    """Run `command`, "clean" or "apply", on `input_path` with `flags`, and return `output_directory`."""
    run_command([command, *map(str, ["--input", input_path, "--output", output_directory, *flags])])
    return output_directory


def run_rules_command(directory, *flags):
    """Return what `garf rules` prints for the model or output `directory` with `flags`."""
    return run_command(["rules", *map(str, [directory, *flags])])


def explain_as_text(output_directory, row, column, *flags):
    """Return what `garf why` prints for a cell. `row` is one value of `--row`, or a list of them."""
    row_flags = [f"--row={value}" for value in (row if isinstance(row, list) else [row])]
    return run_command(
        ["why", *map(str, ["--output", output_directory, *row_flags, "--column", column, *flags])]
    )


def explain_as_json(output_directory, row, column, *flags):
    """Like `explain_as_text`, but return the parsed output of `--json`."""
    return json.loads(explain_as_text(output_directory, row, column, *flags, "--json"))
