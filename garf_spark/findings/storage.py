"""Reads and writes the findings.parquet of an output directory. A local path needs no Spark."""

from __future__ import annotations

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.parquet as pq

from garf_spark.core.errors import GarfError
from garf_spark.findings.finding import Finding
from garf_spark.findings.serialization import decode_findings, encode_findings
from garf_spark.storage import files
from garf_spark.storage.output_layout import FINDINGS_FILE, REPAIRS_DIRECTORY
from garf_spark.storage.paths import join_path

FINDINGS_FORMAT_VERSION = 1
_VERSION_KEY = b"garf.findings.version"


def write_findings(directory: str, findings: Sequence[Finding]) -> None:
    """Write `findings` into the output directory `directory`."""
    table = encode_findings(findings).replace_schema_metadata({_VERSION_KEY: str(FINDINGS_FORMAT_VERSION)})
    with files.open_output_file(join_path(directory, FINDINGS_FILE)) as stream:
        pq.write_table(table, stream)


def has_findings(directory: str) -> bool:
    """Return whether the output directory `directory` has findings. That of an earlier release has none."""
    return files.path_exists(join_path(directory, FINDINGS_FILE))


def read_findings(directory: str) -> list[Finding]:
    """Return the findings of the output directory `directory`, or raise GarfError with the remedy."""
    if not directory or not files.is_directory(directory) or not has_findings(directory):
        if directory and files.path_exists(join_path(directory, REPAIRS_DIRECTORY)):
            raise GarfError(
                f"{directory} has no {FINDINGS_FILE}, which earlier releases did not write. "
                "Run garf clean or garf apply again."
            )
        raise GarfError(
            f"{directory!r} is not an output directory. Give the --output of garf clean or garf apply."
        )
    path = join_path(directory, FINDINGS_FILE)
    try:
        table = pq.ParquetFile(pa.BufferReader(files.read_bytes(path))).read()
        if int((table.schema.metadata or {})[_VERSION_KEY]) > FINDINGS_FORMAT_VERSION:
            raise GarfError(f"{path} was written by a newer garf-spark. Upgrade garf-spark.")
        return decode_findings(table)
    except (pa.ArrowException, OSError, KeyError, ValueError) as error:
        raise GarfError(f"Cannot read the findings in {path}: {error}. Restore it, or run again.") from error
