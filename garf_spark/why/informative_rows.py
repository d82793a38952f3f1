"""Selects the rows of a finished run whose correction is most informative, as CSV for `--corrections`."""

from __future__ import annotations

import csv
import io
import re

import numpy as np
import pandas as pd
import pyarrow as pa

from garf_spark.core.arrays import Array, factorize_values, to_object_array, to_string_array
from garf_spark.core.errors import GarfError
from garf_spark.core.formatting import quote_value
from garf_spark.core.number_syntax import FLOAT_PATTERN
from garf_spark.core.spreadsheet_text import escape_formulas
from garf_spark.corrections.loading import POSITION_NAMES, REASONS_NAME
from garf_spark.execution import columnar
from garf_spark.execution.columnar import ColumnTable
from garf_spark.value_rules.text import compute_signatures, matches_pattern, replace_pattern
from garf_spark.why.casting import cast_to_text
from garf_spark.why.input_row import AuditJoiner
from garf_spark.why.run_output import RowSource, RunOutput

# The rows are selected among this many first rows of the table.
MAX_CANDIDATE_ROWS = 20_000
# A cell of a format or a category counts as this fraction of a suggestion, since it is seldom wrong.
FORMAT_WEIGHT = 0.05
# In a column with more distinct shapes, letters are content and not a part of the format.
MAX_SHAPES = 50
# A terminal would interpret these characters, and a spreadsheet would not save them.
_CONTROL_PATTERN = r"[\x00-\x08\x0b-\x1f\x7f-\x9f]"
_AUDIT_COLUMNS = ["column", "old_value", "new_value", "applied", "rule", "kind"]


def format_informative_rows(output_directory: str, row_count: int) -> str:
    """Return as CSV, without a final line break, the rows that cover most suggestions and formats.

    Args:
        output_directory: The `--output` of a finished run.
        row_count: The maximum number of rows.

    Raises:
        GarfError: The run's rows cannot be read, or have neither a key nor a position.
    """
    run = RunOutput(output_directory)
    source = run.row_source
    if source is None:
        raise GarfError(f"{run.missing_evidence[-1]} Run on a copy of the table as files.")
    if not run.settings.key and not source.table.has_positions:
        raise GarfError("The rows of this run have neither a key nor a position. Run again with --key.")
    positions, cells = _read_first_rows(run, source)
    audit = _read_audit_rows(run, source, positions, cells)
    texts = {
        name: to_object_array(cast_to_text(values).fill_null(""))
        for name, values in cells.items()
        if not pa.types.is_nested(values.type) and "binary" not in str(values.type)
    }
    for change in audit[audit["applied"] & (not source.is_cleaned)].itertuples():
        texts[change.column][change.row_index] = change.new_value
    suggestions = audit[~audit["applied"]]
    id_names = list(run.settings.key) or [name for name in POSITION_NAMES if name not in run.column_names][:1]
    names = [name for name in texts if name not in id_names and name not in run.settings.exclude]
    row_indices = select_rows([to_string_array(texts[name]) for name in names], suggestions, row_count)

    buffer = io.StringIO()
    writer = csv.writer(buffer, lineterminator="\n")
    writer.writerow([*id_names, *names, REASONS_NAME])
    for row_index in row_indices:
        row = [texts.get(name, positions)[row_index] for name in (*id_names, *names)]
        reasons = ". ".join(
            f"{item.column} may be {quote_value(item.new_value) if pd.notna(item.new_value) else 'wrong'}"
            for item in suggestions[suggestions["row_index"] == row_index].itertuples()
        )
        values = map(str, (*row, reasons))
        writer.writerow(text if re.match(FLOAT_PATTERN, text) else escape_formulas(text) for text in values)
    return buffer.getvalue().removesuffix("\n")


def select_rows(columns: list[pa.Array], suggestions: pd.DataFrame, row_count: int) -> list[int]:
    """Greedily select rows by the cells that share a class of suggestion or a format with theirs.

    Args:
        columns: The text of the candidate rows.
        suggestions: Their audit rows that are not applied, each with its `row_index`.
        row_count: The maximum number of rows. The k-th row of a class or a format has 1/k of its weight.
    """
    if not columns or not len(columns[0]):
        return []
    formats = [_encode_formats(values) for values in columns]
    format_weights = [FORMAT_WEIGHT * np.bincount(codes) for codes in formats]
    format_counts = [np.ones(len(weights)) for weights in format_weights]
    classes = suggestions.groupby(["column", "kind"]).ngroup().to_numpy(np.intp)
    class_weights = np.bincount(classes).astype(np.float64)
    class_counts = np.ones(len(class_weights))
    # One rule's suggestions for one value are redundant.
    repetitions = suggestions.groupby(["rule", "old_value"], dropna=False).ngroup().to_numpy(np.intp)
    is_novel = np.ones(len(suggestions), bool)
    suggested_rows = suggestions["row_index"].to_numpy(np.intp)
    is_eligible = ~np.any([matches_pattern(values, _CONTROL_PATTERN) for values in columns], axis=0)
    # Ties are spread over the table, since neighboring rows often describe one entity.
    tie_breaks = np.random.default_rng(0).random(len(is_eligible)) * FORMAT_WEIGHT / 10
    selected_rows: list[int] = []
    while len(selected_rows) < row_count and is_eligible.any():
        gains = tie_breaks + np.bincount(
            suggested_rows, (class_weights / class_counts)[classes] * is_novel, len(is_eligible)
        )
        for codes, weights, counts in zip(formats, format_weights, format_counts, strict=True):
            gains += (weights / counts)[codes]
        row_index = int(np.argmax(np.where(is_eligible, gains, -1)))
        selected_rows.append(row_index)
        is_eligible[row_index] = False
        for codes, counts in zip(formats, format_counts, strict=True):
            counts[codes[row_index]] += 1
        class_counts[classes[suggested_rows == row_index]] += 1
        is_novel &= ~np.isin(repetitions, repetitions[suggested_rows == row_index])
    return selected_rows


def _encode_formats(values: pa.Array) -> Array:
    shapes, codes = factorize_values(replace_pattern(values, "[0-9]+", "9"))
    return codes if len(shapes) <= MAX_SHAPES else factorize_values(compute_signatures(values))[1]


def _read_first_rows(run: RunOutput, source: RowSource) -> tuple[Array, ColumnTable]:
    """Return the positions and the cells of the first MAX_CANDIDATE_ROWS rows of `source`."""
    chunks = []
    row_count = 0
    for _, chunk in source.table.find_rows({}):
        chunks.append(pa.table({name: chunk[name] for name in run.column_names if name in chunk}))
        row_count += len(chunks[-1])
        if row_count >= MAX_CANDIDATE_ROWS:
            break
    if not chunks:
        raise GarfError(f"The table of {run.directory} has no rows to correct.")
    rows = pa.concat_tables(chunks, promote_options="permissive").slice(0, MAX_CANDIDATE_ROWS)
    cells = {name: rows[name].combine_chunks() for name in rows.column_names}
    return np.arange(columnar.count_rows(cells)), cells


def _read_audit_rows(run: RunOutput, source: RowSource, positions: Array, cells: ColumnTable) -> pd.DataFrame:
    """Return the audit rows of the rows with `positions` and `cells`, each with its `row_index`."""
    joiner = AuditJoiner(run, source)
    row_ids = joiner.compute_join_keys(positions, cells)[0].to_pylist()
    index_by_id = {row_id: index for index, row_id in enumerate(row_ids)}
    value_filter = {joiner.join_column: row_ids} | ({"applied": ["false"]} if source.is_cleaned else {})
    records = [
        [*(record[name] for name in _AUDIT_COLUMNS), index_by_id[str(record[joiner.join_column])]]
        for record in run.audit.find_records(value_filter)
    ]
    return pd.DataFrame(records, columns=[*_AUDIT_COLUMNS, "row_index"]).astype({"applied": bool})
