"""Resolve the `--row` arguments to one input row: by position, key, hash or cell values."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import reduce
from itertools import product

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from garf_spark.core.arrays import Array, to_numpy, to_string_array
from garf_spark.core.errors import GarfError
from garf_spark.core.names import suggest_name
from garf_spark.execution.columnar import ColumnTable, concat_tables, take_rows
from garf_spark.why.casting import cast_to_text, match_texts
from garf_spark.why.explanation import AuditRow
from garf_spark.why.input_row import AuditJoiner, InputRow
from garf_spark.why.row_identifiers import format_row_key
from garf_spark.why.run_output import RowSource, RunOutput
from garf_spark.why.stored_table import ValueFilter

# A hash that is not in the audit table can be found only by hashing every row.
MAX_HASHED_CELLS = 2_000_000
# The number of rows that the error for an ambiguous `--row` lists.
_MAX_REPORTED_MATCHES = 3
_SELECT_BY_VALUES_HINT = "select the row by its values with --row COLUMN=VALUE"
# Maps rows and their join keys to a boolean mask.
RowFilter = Callable[[ColumnTable, list[pa.Array]], Array]


def find_row(run: RunOutput, row_arguments: Sequence[str]) -> InputRow:
    """Find the row of `run` that `row_arguments` select, or raise GarfError unless there is exactly one.

    Args:
        run: The run's output.
        row_arguments: One value of the audit table's `row`, or conditions of the form COLUMN=VALUE.
    """
    conditions = _parse_conditions(run, row_arguments)
    if conditions:
        matches = _find_by_values(run, conditions)
        description = " and ".join(f"{name} = {value!r}" for name, value in conditions.items())
    else:
        find_by_id = _find_by_position if run.row_identity == "position" else _find_by_hash
        matches = find_by_id(run, row_arguments[0])
        description = f"the {run.row_identity} {row_arguments[0]}"
    if not matches and run.row_source is None:
        raise GarfError(
            f"The audit table has no row with {description}. {run.missing_evidence[-1]} "
            "Set --row to a row of the audit table, or run on a copy of the table as files."
        )
    if not matches:
        raise GarfError(f"No row has {description}. Check --row: text must match exactly.")
    if len(matches) > 1:
        row_ids = list(dict.fromkeys(row.row_id for row in matches))
        id_hint = f"set --row to one of {', '.join(row_ids)}, or " if len(row_ids) > 1 else ""
        raise GarfError(
            f"Several rows have {description}. To select one, {id_hint}add another --row COLUMN=VALUE."
        )
    return matches[0]


def _parse_conditions(run: RunOutput, row_arguments: Sequence[str]) -> dict[str, str]:
    """Return the requested value of each column. The result is empty for a position or a hash."""
    conditions = {}
    key = run.settings.key
    for argument in row_arguments:
        # A column name can contain "=", so the longest match wins.
        candidates = (name for name in run.column_names if argument.startswith(name + "="))
        if name := max(candidates, key=len, default=""):
            conditions[name] = argument[len(name) + 1 :]
        elif len(key) == 1 and key[0] not in conditions:
            conditions[key[0]] = argument
        elif len(key) > 1 and argument.startswith("["):
            conditions |= _parse_composite_key(argument, key)
        elif "=" in argument:
            name = argument.partition("=")[0]
            raise GarfError(
                f"--row names {name!r}, which is not a column. {suggest_name(name, run.column_names)}"
            )
        elif key or len(row_arguments) > 1:
            example = " ".join(f"--row {name}=VALUE" for name in key or ["COLUMN"])
            raise GarfError(f"--row {argument!r} does not name a column. Use {example}.")
    return conditions


def _parse_composite_key(argument: str, key: Sequence[str]) -> dict[str, str]:
    with suppress(ValueError):
        values = json.loads(argument, parse_int=str, parse_float=str)
        if all(isinstance(value, str) for value in values):
            return dict(zip(key, values, strict=True))
    raise GarfError(
        f"--row {argument!r} is not a key. Give a JSON list with a string for each of {', '.join(key)}."
    )


def _find_by_position(run: RunOutput, argument: str) -> list[InputRow]:
    row_count = run.summary["rows"]
    if not re.fullmatch("[0-9]{1,18}", argument) or int(argument) >= row_count:
        raise GarfError(
            f"There is no row {argument!r}: this run numbers its {row_count:,} rows from 0. "
            f"Set --row to a row number, or {_SELECT_BY_VALUES_HINT}."
        )
    if run.row_source is None:
        return _find_in_audit(run, {"position": [argument]})
    joiner = AuditJoiner(run, run.row_source)
    matches = run.row_source.table.find_rows({}, int(argument))
    return [row for position, cells in matches for row in joiner.reconstruct_input_rows(position, cells, 1)]


def _find_by_values(run: RunOutput, conditions: dict[str, str]) -> list[InputRow]:
    """Each of `conditions` matches the cell's input value or its repaired value."""
    source = run.row_source
    key = run.settings.key
    if source is None:
        if set(conditions) != set(key):
            raise GarfError(f"{run.missing_evidence[-1]} Set --row to a value of the audit table's `row`.")
        return _find_in_audit(run, {"row": [format_row_key([conditions[name] for name in key])]})
    value_filter = {name: [value] for name, value in conditions.items()}
    # By column: the join keys of the rows in which a repair replaced the requested value.
    repaired_keys = {}
    for name, value in conditions.items():
        if source.is_cleaned and run.summary["columns"][name]["changed"]:
            audit_filter = {"column": [name], "old_value": [value], "applied": ["true"]}
            if audit_tables := [rows for _, rows in run.audit.find_rows(audit_filter)]:
                changes = concat_tables(audit_tables)
                value_filter[name] += changes["new_value"].unique().to_pylist()
                repaired_keys[name] = changes[AuditJoiner(run, source).join_column].cast(pa.string())

    def match_before_or_after_repair(rows: ColumnTable, join_keys: list[pa.Array]) -> Array:
        is_match = np.ones(len(join_keys[0]), bool)
        for name, keys in repaired_keys.items():
            values = rows.get(name, pa.nulls(len(is_match), pa.string()))
            is_match &= to_numpy(match_texts(values, [conditions[name]])) | _match_join_keys(join_keys, keys)
        return is_match

    def has_requested_values(row: InputRow) -> bool:
        return all(
            conditions[name] in (row.cells[name] or "", row.applied_changes.get(name))
            for name in repaired_keys
        )

    candidates = list(_search_rows(run, source, value_filter, match_before_or_after_repair))
    return [row for row in candidates if has_requested_values(row)] or candidates


def _find_by_hash(run: RunOutput, argument: str) -> list[InputRow]:
    row_hash = argument.upper()
    if not re.fullmatch("[0-9A-F]{32}", row_hash):
        raise GarfError(
            f"This run identifies rows by hash, and --row {argument!r} is not 32 hexadecimal digits. "
            f"Give a hash from the audit table, or {_SELECT_BY_VALUES_HINT}."
        )
    if partial_rows := _find_in_audit(run, {"row": [row_hash]}):
        return [_complete_row(run, partial_rows[0])]
    partial_rows = _find_in_audit(run, {"row_after": [row_hash]})
    if run.row_source is None or (partial_rows and not run.row_source.is_cleaned):
        return [_complete_row(run, row) for row in partial_rows]
    if not partial_rows and run.summary["rows"] * len(run.column_names) > MAX_HASHED_CELLS:
        raise GarfError(
            f"The hash {row_hash} is not in the audit table, and the table has more than "
            f"{MAX_HASHED_CELLS:,} cells to hash. Instead, {_SELECT_BY_VALUES_HINT}."
        )

    def match_hash(_rows: ColumnTable, join_keys: list[pa.Array]) -> Array:
        return _match_join_keys(join_keys, to_string_array([row_hash]))

    value_filter = _build_value_filter(partial_rows[0], is_cleaned=True) if partial_rows else {}
    candidates = list(_search_rows(run, run.row_source, value_filter, match_hash))
    return [row for row in candidates if row.row_id == row_hash] or candidates


def _complete_row(run: RunOutput, partial_row: InputRow) -> InputRow:
    """Look up the other cells of a row from the audit table. Returns `partial_row` if that fails."""
    sources = [run.row_source] if run.row_source else []
    if run.row_source and run.row_source.is_cleaned:
        # An old value is rare and a new one is common, so the input is faster to search.
        with suppress(GarfError):
            sources.insert(0, RowSource(run.open_input(), is_cleaned=False))
    audit_rows = partial_row.audit_rows
    # Quotes in a value can make a rule's text ambiguous, so the fallback filters only on the audited cells.
    audited_cells_only = InputRow.from_cells(partial_row.row_id, [{}], audit_rows)
    for source, known_row in product(sources, [partial_row, audited_cells_only]):
        joiner = AuditJoiner(run, source)
        join_key = to_string_array([audit_rows[0][joiner.join_column]])
        for positions, rows in source.table.find_rows(_build_value_filter(known_row, source.is_cleaned)):
            is_match = _match_join_keys(joiner.compute_join_keys(positions, rows), join_key)
            if len(first_index := np.flatnonzero(is_match)[:1]):
                for row in joiner.reconstruct_input_rows(
                    positions[first_index], take_rows(rows, first_index), 1
                ):
                    if row.row_id == partial_row.row_id:
                        return row
    if run.row_source:
        run.missing_evidence.append("The row's other cells are unknown: no stored row has its hash.")
    return partial_row


def _build_value_filter(row: InputRow, is_cleaned: bool) -> ValueFilter:
    """Filter on the known cells of `row`. The audited cells come first, because they are most selective."""
    cells = dict.fromkeys(row.audit_by_column) | row.cells | (row.applied_changes if is_cleaned else {})
    return {name: [value or ""] for name, value in cells.items()}


def _search_rows(
    run: RunOutput, source: RowSource, value_filter: ValueFilter, row_filter: RowFilter
) -> Iterator[InputRow]:
    """Yield the input rows that pass both filters. The scan stops once two distinct rows have matched."""
    joiner = AuditJoiner(run, source)
    first_match_by_identity: dict[tuple[object, ...], tuple[Array, ColumnTable]] = {}
    copy_counts: dict[tuple[object, ...], int] = {}
    for positions, rows in source.table.find_rows(value_filter):
        join_keys = joiner.compute_join_keys(positions, rows)
        indices = np.flatnonzero(row_filter(rows, join_keys))
        # Rows that share a key are the same row only if all of their cells are equal.
        cell_texts = map(cast_to_text, rows.values()) if joiner.join_column == "row" else ()
        identity_columns = (
            column.take(indices).view(pa.binary()).to_pylist() for column in [join_keys[0], *cell_texts]
        )
        for index, identity in zip(indices[:, None], zip(*identity_columns, strict=True), strict=True):
            copy_counts[identity] = copy_counts.get(identity, 0) + 1
            if identity not in first_match_by_identity:
                first_match_by_identity[identity] = positions[index], take_rows(rows, index)
            if len(first_match_by_identity) == _MAX_REPORTED_MATCHES:
                break
        if len(first_match_by_identity) > 1:
            break
    for identity, (position, row) in first_match_by_identity.items():
        yield from joiner.reconstruct_input_rows(position, row, copy_counts[identity])


def _match_join_keys(join_keys: list[pa.Array], value_set: pa.Array) -> Array:
    """Return which rows have a join key in `value_set`, in any dialect."""
    return to_numpy(reduce(pc.or_, (pc.is_in(keys, value_set) for keys in join_keys)))


def _find_in_audit(run: RunOutput, audit_filter: ValueFilter) -> list[InputRow]:
    """Build partial rows from the audit rows that match `audit_filter`."""
    audit_rows_by_row: dict[tuple[str, int | None], list[AuditRow]] = {}
    for audit_row in run.audit.find_records(audit_filter):
        audit_rows_by_row.setdefault((audit_row["row"], audit_row["position"]), []).append(audit_row)
    return [InputRow.from_audit(run, audit_rows) for audit_rows in audit_rows_by_row.values()]
