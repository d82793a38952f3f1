"""Converts findings to and from the Arrow table that findings.parquet and `result.findings` hold."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict

import pyarrow as pa

from garf_spark.findings.finding import Finding, FindingExample
from garf_spark.rules.finding_types import FindingType

_EXAMPLE_TYPE = pa.struct(
    {
        "column": pa.string(),
        "old_value": pa.string(),
        "new_value": pa.string(),
        "applied": pa.bool_(),
        "cells": pa.int64(),
        "probability": pa.float64(),
        "rule": pa.string(),
        "kind": pa.string(),
        "support": pa.int64(),
        "row": pa.string(),
        "position": pa.int64(),
    }
)
FINDINGS_SCHEMA = pa.schema(
    {
        **dict.fromkeys(("finding_id", "column", "description"), pa.string()),
        **dict.fromkeys(("cells", "changed", "suggested"), pa.int64()),
        **dict.fromkeys(("probability", "suggestion_probability", "min_probability"), pa.float64()),
        **dict.fromkeys(("finding_type", "change_type", "kind"), pa.string()),
        **dict.fromkeys(("flagged", "forced", "changed_over_time", "mirrored"), pa.int64()),
        "expected_wrong": pa.float64(),
        "distinct_values": pa.int64(),
        "redacted_description": pa.string(),
        "examples": pa.list_(_EXAMPLE_TYPE),
    }
)


def encode_findings(findings: Sequence[Finding]) -> pa.Table:
    """Return `findings` as a table of FINDINGS_SCHEMA."""
    return pa.Table.from_pylist([asdict(finding) for finding in findings], FINDINGS_SCHEMA)


def decode_findings(table: pa.Table) -> list[Finding]:
    """Return the findings in `table`, which has the columns of FINDINGS_SCHEMA."""
    findings = []
    for row in table.select(FINDINGS_SCHEMA.names).to_pylist():
        row["finding_type"] = FindingType(row["finding_type"])
        row["examples"] = tuple(FindingExample(**example) for example in row["examples"])
        findings.append(Finding(**row))
    return findings
