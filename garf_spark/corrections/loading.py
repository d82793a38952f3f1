"""Reads the user's corrected rows, validates them, and finds the rows of the table that they identify."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from garf_spark.core.arrays import to_object_array, to_string_array
from garf_spark.core.errors import GarfError
from garf_spark.core.formatting import format_count, quote_value
from garf_spark.core.names import suggest_name
from garf_spark.core.number_syntax import FLOAT_PATTERN, parse_numbers
from garf_spark.core.settings import Settings
from garf_spark.core.spreadsheet_text import unescape_formulas
from garf_spark.corrections.given_rows import Corrections, join_given_rows, select_cell_texts
from garf_spark.corrections.spreadsheet_changes import revert_spreadsheet_changes
from garf_spark.execution import spark_compat
from garf_spark.execution.expressions import get_char_varchar_types, to_text_column
from garf_spark.execution.table import SparkTable
from garf_spark.execution.text_cast import try_cast_text_column
from garf_spark.profiling.column_selection import is_column_read
from garf_spark.reference.side_table import open_side_table
from garf_spark.value_rules.text import is_placeholder

# The corrected rows are held on the driver, with all their cells in the table.
MAX_ROWS = 100_000
MAX_CELLS = 5_000_000
# The second name is for a table that has its own column `position`. quarantine.parquet has it too.
POSITION_NAMES = ("position", "_garf_position")
REASONS_NAME = "_garf_reasons"
# Positions that count from 1, or are the line numbers of a spreadsheet, exceed the row's by these offsets.
_POSITION_OFFSETS = (1, 2)
# Positions are rejected as shifted if the rows differ in this many cells each, and this many times as much.
_MIN_SHIFTED_CELLS = 2
_MIN_SHIFT_RATIO = 3
# In `apply`, positions refer to another table if more than this fraction of at least three columns differs.
_MAX_CHANGED_FRACTION = 0.67
_INTEGER_TYPES = ("tinyint", "smallint", "int", "bigint")
_NUMBER_TYPES = (*_INTEGER_TYPES, "float", "double", "decimal")


def load_corrections(table: SparkTable, settings: Settings, is_learned_table: bool) -> Corrections | None:
    """Return the rows of `settings.corrections`, or None without that setting.

    Args:
        table: The pinned and flattened input.
        settings: The job's settings.
        is_learned_table: Whether the corrections are about `table`, which must then have all their keys.
            Otherwise it is a batch or a selection of rows.

    Raises:
        GarfError: The corrections do not fit `table`.
    """
    if settings.corrections is None:
        return None
    with open_side_table(
        table.dataframe.sparkSession, settings.corrections, "corrections", settings
    ) as given_table:
        try:
            return _match_rows(given_table, table, settings, is_learned_table)
        except GarfError as error:
            raise GarfError(f"Cannot use the corrections table {settings.corrections}. {error}") from error


def _match_rows(
    given_table: SparkTable, table: SparkTable, settings: Settings, is_learned_table: bool
) -> Corrections:
    id_names = _find_identifier_names(given_table.columns, table, settings)
    value_names = [
        field.name
        for field in table.fields
        if field.name in given_table.columns
        and field.name not in id_names
        and is_column_read(field, settings)
    ]
    if not value_names:
        raise GarfError(
            f"It has no column to correct besides {', '.join(id_names)}. Add the corrected columns."
        )
    type_names = dict(table.dataframe.dtypes) | get_char_varchar_types(table.dataframe.schema)
    type_by_name = {name: type_names[id_names.get(name, name)] for name in (*id_names, *value_names)}
    rows = _collect_cells(given_table, type_by_name, min(MAX_ROWS, MAX_CELLS // len(table.columns)))
    identifiers = rows[list(id_names)].apply(lambda cells: cells.map(unescape_formulas))
    _validate_identifiers(identifiers)
    identifiers = identifiers.rename(columns=id_names)
    has_positions = table.position_column in identifiers

    read_names = [field.name for field in table.fields if is_column_read(field, settings)]
    observed = _collect_observed_rows(table, identifiers, read_names)
    if len(observed) < len(rows) and (is_learned_table or (has_positions and not settings.where)):
        absent = rows.loc[rows.index.difference(observed.index), list(id_names)]
        raise GarfError(
            f"The table lacks {format_count(len(absent), 'corrected row')}, such as that with "
            f"{_describe_identifier(absent)}. Correct or remove {'it' if len(absent) == 1 else 'them'}."
            + (" Positions count from 0." if has_positions else "")
        )
    corrected = rows.loc[observed.index, value_names]
    given_types = dict(given_table.dataframe.dtypes)
    notes = []
    for name in value_names:
        is_parsed = given_types[name].startswith(_NUMBER_TYPES) and type_names[name] == "string"
        cells = _restore_observed_text(corrected[name], observed[name], is_parsed)
        corrected[name] = revert_spreadsheet_changes(cells, observed[name])
        if reverted_count := int((corrected[name] != cells).sum()):
            notes.append(
                f"The corrections have {format_count(reverted_count, 'value')} of {name} in a spreadsheet's "
                "format for numbers or dates. That format was neither applied nor learned."
            )
    if len(observed):
        _validate_blanks(observed[value_names], corrected)
    if has_positions and len(rows):
        _validate_positions(table, identifiers, observed[value_names], corrected, is_learned_table)
    if unread_names := [
        name for name in table.columns if name in given_table.columns and name not in read_names
    ]:
        notes.append(f"Corrections are not applied to excluded or nested columns: {', '.join(unread_names)}.")
    if is_learned_table and not settings.normalize:
        notes.append("Normalization is off, so no format and no alias is learned from the corrections.")
    return Corrections(identifiers.loc[observed.index], observed, corrected, len(rows), notes)


def _find_identifier_names(names: Sequence[str], table: SparkTable, settings: Settings) -> dict[str, str]:
    """Validate the column `names`. Return the name in `table` of each of those that identify a row."""
    for name in names:
        if name not in (*table.columns, *POSITION_NAMES, REASONS_NAME):
            raise GarfError(f"The table has no column {name!r}. {suggest_name(name, table.columns)}")
    if settings.key and set(settings.key) <= set(names):
        return {name: name for name in settings.key}
    position_names = [name for name in POSITION_NAMES if name not in table.columns]
    position_name = next((name for name in position_names if name in names), None)
    if position_name and table.position_column:
        return {position_name: table.position_column}
    remedy = (
        f"Add {', '.join(map(repr, settings.key))}"
        if settings.key
        else "Set --key to the identifying columns"
    )
    if table.position_column:
        raise GarfError(f"No column identifies its rows. {remedy}, or add a column {position_names[0]!r}.")
    raise GarfError(f"No column identifies its rows, and only a single file has positions. {remedy}.")


def _collect_cells(given_table: SparkTable, type_by_name: Mapping[str, str], max_rows: int) -> pd.DataFrame:
    """Return the cells of `given_table` as the text of the types `type_by_name`, without the blank rows."""
    given_types = dict(given_table.dataframe.dtypes)
    texts = []
    for index, name in enumerate(type_by_name):
        text = to_text_column(name, given_types[name])
        if given_types[name] in ("float", "double"):
            # pandas holds integers with blanks as floats.
            integer = try_cast_text_column(name, "bigint")
            is_integer = integer == try_cast_text_column(name, "double")
            text = F.when(is_integer, integer.cast("string")).otherwise(text)
        if type_by_name[name] in _INTEGER_TYPES:
            # `1.000` may have a thousands separator.
            text = F.regexp_replace(text, r"\.00?$", "")
        texts.append(text.alias(f"text{index}"))
    rows = given_table.dataframe.select(*texts).limit(max_rows + 1)
    cells = spark_compat.collect_arrow(_add_casts(rows, list(type_by_name.values())))
    if len(cells) > max_rows:
        raise GarfError(f"It has more than {max_rows:,} rows. Give a table of that size as --reference.")
    columns = {}
    for index, (name, type_name) in enumerate(type_by_name.items()):
        given_texts = to_object_array(cells[f"text{index}"])
        columns[name] = to_object_array(cells[f"value{index}"])
        for text in given_texts[(given_texts != "") & (columns[name] == "")][:1]:
            raise GarfError(
                f"The value {quote_value(text)} of column {name!r} is not a valid {type_name}. Correct it."
            )
    frame = pd.DataFrame(columns, dtype=object)
    return frame[(frame != "").any(axis=1)].reset_index(drop=True)


def _add_casts(rows: DataFrame, type_names: Sequence[str]) -> DataFrame:
    """Add to `rows` the text of each cell as its type in `type_names`, or "" if that would lose anything."""
    casts: dict[str, Column] = {}
    for index, type_name in enumerate(type_names):
        name = f"text{index}"
        if type_name.startswith(("char", "varchar")):
            length = int(type_name.partition("(")[2].rstrip(")"))
            value = F.rpad(name, length, " ") if type_name.startswith("char") else F.col(name)
            value = F.when(F.length(name).between(1, length), value)
        else:
            value = try_cast_text_column(name, type_name)
        if type_name.startswith("decimal"):
            value = F.when(value.cast("double") == try_cast_text_column(name, "double"), value)
        if type_name.startswith(("date", "timestamp")):
            # Spark reads a spreadsheet's serial number as a year.
            value = F.when(F.col(name).rlike(r"^\s*\d{4}-\d\d?-\d"), value)
        casts[f"cast{index}"] = value
    values = (to_text_column(name, type_name) for name, type_name in zip(casts, type_names, strict=True))
    return rows.withColumns(casts).select(
        *rows.columns, *(value.alias(f"value{index}") for index, value in enumerate(values))
    )


def _validate_identifiers(identifiers: pd.DataFrame) -> None:
    if (identifiers == "").all(axis=1).any():
        raise GarfError(f"A row has a blank {', '.join(identifiers.columns)}. Fill it in, or remove the row.")
    if len(repeated := identifiers[identifiers.duplicated()]):
        raise GarfError(f"Several rows have {_describe_identifier(repeated)}. Keep one of them.")


def _collect_observed_rows(
    table: SparkTable, identifiers: pd.DataFrame, names: Sequence[str]
) -> pd.DataFrame:
    """Return the cells `names` of the rows of `table` with `identifiers`, under the index of those."""
    indices = pd.DataFrame({"index": identifiers.index.astype(str)}, identifiers.index)
    rows, (index,) = join_given_rows(table, table.dataframe, identifiers, indices)
    # Copies of a row are corrected alike. One row beyond the limit shows a repeated key.
    rows = select_cell_texts(table, rows, names, index.cast("long").alias("index")).distinct()
    cells = spark_compat.collect_arrow(rows.limit(len(identifiers) + 1))
    observed = pd.DataFrame(
        {name: to_object_array(cells[index]) for index, name in enumerate(names)},
        np.asarray(cells["index"]),
        dtype=object,
    ).sort_index()
    if not observed.index.is_unique:
        repeated = identifiers.loc[observed.index[observed.index.duplicated()]]
        raise GarfError(
            f"Different rows of the table have {_describe_identifier(repeated)}. Set --key to unique columns."
        )
    return observed


def _restore_observed_text(corrected: pd.Series, observed: pd.Series, is_parsed: bool) -> pd.Series:
    """Undo the changes to `corrected` that only its format made.

    Args:
        corrected: The given cells of one column. An apostrophe may keep a spreadsheet from evaluating one.
        observed: The same cells in the table.
        is_parsed: Whether `corrected` was given as numbers for a string column, and so lost its zeros.
    """
    is_same = corrected == observed
    if is_parsed:
        old_numbers, new_numbers = (
            parse_numbers(pa.array(cells, pa.string()), FLOAT_PATTERN) for cells in (observed, corrected)
        )
        is_same |= old_numbers == new_numbers
    return corrected.map(unescape_formulas).astype(object).mask(is_same, observed)


def _validate_blanks(observed: pd.DataFrame, corrected: pd.DataFrame) -> None:
    """Reject a table that has only the changed cells, whose blanks would clear all others."""
    is_cleared = (corrected == "") & ~observed.apply(
        lambda cells: is_placeholder(to_string_array(list(cells)))
    )
    is_confirmed = (corrected == observed) & (observed != "")
    is_sparse = is_cleared.any() & ~is_confirmed.any()
    if is_confirmed.any(axis=None):
        # The confirmed columns may be there only to show which row is meant.
        is_sparse &= ((corrected != "") & (observed != "")).any()
    if is_sparse.sum() > 1 and (corrected != "").any(axis=None):
        raise GarfError(
            f"A blank clears its cell, so it would clear {is_cleared.to_numpy().sum():,} cells, in columns "
            "where it confirms none. Give the correct value in every cell, also where it does not change."
        )


def _validate_positions(
    table: SparkTable,
    positions: pd.DataFrame,
    observed: pd.DataFrame,
    corrected: pd.DataFrame,
    is_learned_table: bool,
) -> None:
    """Reject `positions` whose `observed` rows are evidently not those that the user has `corrected`."""
    changed_count = (observed != corrected).to_numpy().sum()
    if changed_count < _MIN_SHIFTED_CELLS * len(corrected) or len(corrected) < _MIN_SHIFT_RATIO:
        return

    def count_changed_cells(offset: int) -> int:
        shifted = (positions.astype(int) - offset).astype(str)
        rows = _collect_observed_rows(table, shifted, list(corrected.columns))
        return int((rows.reindex(corrected.index) != corrected).to_numpy().sum())

    for offset in _POSITION_OFFSETS:
        limit = _MIN_SHIFT_RATIO * count_changed_cells(offset)
        # In a sorted table, the neighbors on both sides of a wrong row have the correct values.
        if changed_count > limit and count_changed_cells(-offset) > limit:
            raise GarfError(f"Its rows match those {offset} before their positions. Count positions from 0.")
    if (
        not is_learned_table
        and corrected.shape[1] > 2
        and changed_count > _MAX_CHANGED_FRACTION * corrected.size
    ):
        raise GarfError(
            f"It differs from the rows at its positions in {changed_count:,} of {corrected.size:,} cells, "
            "so it seems to belong to another table. Identify the rows by --key."
        )


def _describe_identifier(identifiers: pd.DataFrame) -> str:
    """Describe the first row of `identifiers`."""
    return " and ".join(f"{name} {quote_value(value)}" for name, value in identifiers.iloc[0].items())
