"""Maps the columns of a reference table to those of the input, and casts them to the input's types."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePath

import pandas as pd
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from garf_spark.core.arrays import to_object_array
from garf_spark.core.date_syntax import DATE_FORMATS
from garf_spark.core.errors import GarfError
from garf_spark.core.names import suggest_name
from garf_spark.core.setting_fields import DataFrameLabel
from garf_spark.core.settings import Settings
from garf_spark.execution.expressions import to_text_column
from garf_spark.execution.spark_compat import collect_arrow
from garf_spark.execution.table import SparkTable
from garf_spark.execution.text_cast import try_cast_text_column
from garf_spark.profiling.column_selection import SCALAR_TYPES, TEXT_TYPES, TIME_TYPES
from garf_spark.profiling.dates import detect_date_formats, to_timestamp_column
from garf_spark.rules.column_profile import ColumnProfile, ColumnRole
from garf_spark.rules.references import ColumnPairs, ReferenceMapping

# The first rows of a table, from which keys and formats are inferred, and the characters of each cell.
MAX_SAMPLE_ROWS = 20_000
MAX_SAMPLE_LENGTH = 200
MAX_LISTED_COLUMNS = 20
# A column with fewer distinct values per row is an attribute. With more, repeats are defects of a key.
MIN_KEY_DISTINCT_FRACTION = 0.5
# Above this fraction of equally long runs of digits, a text column holds codes with leading zeros.
MIN_FIXED_WIDTH_FRACTION = 0.8


@dataclass(frozen=True)
class BoundColumns:
    """The mapped columns of a reference table. They are numbered from 0, with the key columns first.

    Attributes:
        input_names: The input's column for each number.
        key_count: The number of key columns.
        sources: The reference's column, and the type that it must have, for each number and validity bound.
        rows: The reference. `source<number>` is the text of each of `sources`. `_reference<number>` is that
            text in the input's type, and each of `bounds` is in microseconds. A failed cast gives null.
        bounds: Those of `valid_from` and `valid_to` that the mapping names.
        date: The input's column with the time of a row, if the mapping names one.
    """

    input_names: tuple[str, ...]
    key_count: int
    sources: Sequence[tuple[str, str]]
    rows: DataFrame
    bounds: tuple[str, ...]
    date: ColumnProfile | None


def assign_mappings(
    tables: Sequence[str],
    file_mappings: Sequence[ReferenceMapping],
    model_mappings: Sequence[ReferenceMapping],
) -> list[tuple[str, ReferenceMapping]]:
    """Return each table once with each of its mappings, or with an empty mapping.

    Args:
        tables: The `reference` setting. A DataFrame takes the first entry that names no table.
        file_mappings: The entries of the rules file.
        model_mappings: The entries of the model, which apply to a table that has none in the file.

    Raises:
        GarfError: One of `file_mappings` names none of `tables`.
    """
    names_by_table = {table: _list_table_names(table, number) for number, table in enumerate(tables, 1)}
    used_names = set().union(*names_by_table.values())
    entry_names = list(dict.fromkeys(entry.table for entry in file_mappings or model_mappings))
    unused_names = [name for name in entry_names if name not in used_names]
    pairs = []
    for table, names in names_by_table.items():
        if isinstance(table, DataFrameLabel) and unused_names and names.isdisjoint(entry_names):
            names.add(unused_names.pop(0))
        entries = [entry for entry in file_mappings if entry.table in names]
        entries = entries or [entry for entry in model_mappings if entry.table in names]
        pairs += [(table, entry) for entry in entries or [ReferenceMapping(str(table))]]
    if file_mappings and unused_names:
        raise GarfError(
            f"The rules file maps the reference table {unused_names[0]!r}, which --reference does not give. "
            f"Add it there, or correct the entry. {suggest_name(unused_names[0], list(tables))}"
        )
    return pairs


def _list_table_names(table: str, number: int) -> set[str]:
    """Return the names by which an entry can select `table`."""
    last_part = PurePath(table).name
    segments = last_part.replace("`", "").split(".")
    return {table, table.rstrip("/"), str(number), last_part, segments[0], segments[-1]}


def collect_sample(table: SparkTable, names: Sequence[str]) -> pd.DataFrame:
    """Return the text of the columns `names` in the first rows of `table`."""
    texts = (F.substring(text, 1, MAX_SAMPLE_LENGTH) for text in table.to_text_columns(names))
    rows = table.dataframe.select(*(text.alias(str(index)) for index, text in enumerate(texts)))
    columns = collect_arrow(rows.limit(MAX_SAMPLE_ROWS)).columns
    return pd.DataFrame(dict(zip(names, map(to_object_array, columns), strict=True)), dtype=object)


def bind_columns(
    table: SparkTable,
    reference: SparkTable,
    mapping: ReferenceMapping,
    settings: Settings,
    model_columns: Sequence[ColumnProfile],
) -> BoundColumns:
    """Complete and validate a mapping.

    Args:
        table: The input.
        reference: The reference table.
        mapping: The user's entry, which may be empty.
        settings: Provides `key` and `exclude`.
        model_columns: The columns of the model that the job applies, which know more dates than a batch.

    Raises:
        GarfError: A column is missing, excluded or of an unusable type, or no key can be inferred.
    """
    validity_names = {
        bound: name for bound in ("valid_from", "valid_to") if (name := getattr(mapping, bound))
    }
    explicit_pairs = (*mapping.key, *(mapping.columns or ()))
    for name in (*(name for _, name in explicit_pairs), *validity_names.values()):
        _validate_column(reference, name, "it")
    for name in (*(name for name, _ in explicit_pairs), *filter(None, [mapping.date])):
        _validate_column(table, name, "the input")
    named_pairs = _match_names(table, reference, {*validity_names.values()}, mapping.date)
    key = mapping.key or _infer_key(reference, named_pairs, mapping, settings)
    if excluded_names := [name for name, _ in key if name in settings.exclude]:
        raise GarfError(
            f"--exclude hides its key {excluded_names[0]!r}. To only protect that column, use `keep`. "
            "To join on another one, give `key` in a `reference` entry of the rules file."
        )
    attributes = [
        (name, source)
        for name, source in (named_pairs if mapping.columns is None else mapping.columns)
        if name not in settings.exclude and all(name != left and source != right for left, right in key)
    ]
    pairs = (*key, *attributes)
    for _, source in pairs:
        _validate_column(reference, source, "it")
    type_names = dict(table.dataframe.dtypes)
    sources = [(source, type_names[name]) for name, source in pairs]
    sources += [(source, "date") for source in validity_names.values()]
    source_texts = reference.to_text_columns([source for source, _ in sources])
    columns = {f"source{number}": text for number, text in enumerate(source_texts)}
    bound_profiles = _profile_dates(reference, list(validity_names.values()))
    columns |= zip(validity_names, map(to_timestamp_column, bound_profiles), strict=True)
    rows = _cast_values(table, pairs, reference, columns)
    date = next(
        (column for column in model_columns if column.name == mapping.date and column.is_temporal), None
    )
    if mapping.date and not (date and date.data_type == type_names[mapping.date]):
        (date,) = _profile_dates(table, [mapping.date])
    return BoundColumns(
        tuple(name for name, _ in pairs), len(key), sources, rows, tuple(validity_names), date
    )


def _validate_column(table: SparkTable, name: str, owner: str) -> None:
    if name not in (*table.columns, *table.absent_fields):
        raise GarfError(
            f"The column {name!r} is mapped, but {owner} has none. {suggest_name(name, table.columns)}"
        )
    data_type = table.dataframe.schema[name].dataType
    if not isinstance(data_type, (*SCALAR_TYPES, T.NullType)):
        raise GarfError(
            f"In {owner}, the column {name!r} has the type {data_type.typeName()}. Convert it to a scalar "
            "type, or list the other columns in a `reference` entry of the rules file."
        )


def _match_names(
    table: SparkTable, reference: SparkTable, ignored_sources: set[str], ignored_name: str | None
) -> ColumnPairs:
    """Pair the columns whose names are equal except for case and separators, in the reference's order."""

    def fold_name(name: str) -> str:
        return re.sub(r"[\s_-]", "", name.lower())

    fields = [field for field in table.fields if isinstance(field.dataType, SCALAR_TYPES)]
    names = [field.name for field in fields if field.name != ignored_name]
    name_by_folded = {fold_name(name): name for name in names}
    source_by_name: dict[str, str] = {}
    for source in reference.columns:
        name = source if source in table.columns else name_by_folded.get(fold_name(source), "")
        if (
            name in names
            and source not in ignored_sources
            and (name == source or name not in reference.columns)
        ):
            source_by_name.setdefault(name, source)
    return tuple(source_by_name.items())


def _infer_key(
    reference: SparkTable, pairs: ColumnPairs, mapping: ReferenceMapping, settings: Settings
) -> ColumnPairs:
    """Return the pairs of `settings.key` if all are in `pairs`, or else the first mostly distinct one."""
    if not pairs:
        raise GarfError(
            f"None of its columns ({', '.join(reference.columns[:MAX_LISTED_COLUMNS])}) has the name of one "
            "in the input. Map them in the rules file: `- reference: NAME`, "
            "then `key: {INPUT_COLUMN: ITS_COLUMN}` and `columns:` in the same way."
        )
    row_key = tuple(pair for pair in pairs if pair[0] in settings.key)
    if row_key and len(row_key) == len(settings.key):
        return row_key
    if mapping.valid_from or mapping.valid_to or len(pairs) == 1:
        return pairs[:1]
    sample = collect_sample(reference, [source for _, source in pairs])
    sample = sample[(sample != "").any(axis=1)]
    is_distinct = sample.nunique() >= MIN_KEY_DISTINCT_FRACTION * len(sample)
    # A wrong choice has repeated values, and is then refused.
    return (next((pair for pair in pairs if is_distinct[pair[1]]), pairs[0]),)


def _profile_dates(table: SparkTable, names: Sequence[str]) -> list[ColumnProfile]:
    """Return a profile of each of the date columns `names`. Those of text share their formats."""
    fields = [table.dataframe.schema[name] for name in names]
    date_formats: tuple[str, ...] = ()
    if text_names := [field.name for field in fields if not isinstance(field.dataType, TIME_TYPES)]:
        texts = pd.Series(collect_sample(table, text_names).to_numpy().ravel(), dtype=object)
        date_formats = _detect_formats(texts[texts != ""], " and ".join(map(repr, text_names)))
    return [
        ColumnProfile(
            field.name, field.dataType.simpleString(), ColumnRole.MEASURE, False, 0, False, True, date_formats
        )
        for field in fields
    ]


def _detect_formats(texts: pd.Series, names: str) -> tuple[str, ...]:
    date_formats = detect_date_formats(texts.drop_duplicates())
    if len(texts) and not date_formats:
        raise GarfError(f"The values of {names} are no dates. Name another column, or convert them.")
    is_day_first, is_month_first = (
        texts.str.match(re.compile(DATE_FORMATS[name].pattern)) for name in ("day first", "month first")
    )
    # Periods mean that the day is first.
    if "month first" in date_formats and is_day_first.equals(is_month_first):
        raise GarfError(
            f"The dates in {names} do not show whether the day or the month is first. "
            "Write them as 2025-01-31."
        )
    return date_formats or ("iso",)


def _cast_values(
    table: SparkTable, pairs: ColumnPairs, reference: SparkTable, columns: Mapping[str, Column]
) -> DataFrame:
    """Return the `rows` of `BoundColumns` for `pairs`, with the further `columns` of `reference`."""
    rows = reference.dataframe.select(*(column.alias(name) for name, column in columns.items()))
    casts = {}
    texts = {}
    for number, (name, source) in enumerate(pairs):
        target_type = table.dataframe.schema[name].dataType
        source_type = reference.dataframe.schema[source].dataType
        text_name = f"source{number}"
        text = F.col(text_name)
        # pandas and spreadsheets turn integers into floats.
        value = try_cast_text_column(text_name, "decimal(38,10)")
        integer_text = F.when(value % 1 == 0, value.cast("decimal(38,0)").cast("string")).otherwise(text)
        if source_type != target_type and not isinstance(target_type, TEXT_TYPES):
            type_name = target_type.simpleString()
            cast_name = f"cast{number}"
            rows = rows.withColumn(
                cast_name, integer_text if isinstance(target_type, T.IntegralType) else text
            )
            casts[cast_name] = try_cast_text_column(cast_name, type_name)
            is_valid = F.col(cast_name).isNotNull() | (F.trim(text) == "")
            text = F.when(is_valid, to_text_column(cast_name, type_name))
        elif source_type != target_type and isinstance(source_type, T.NumericType):
            text = _format_numbers(integer_text, text, collect_sample(table, [name])[name])
        texts[f"_reference{number}"] = text
    return rows.withColumns(casts).withColumns(texts).drop(*casts)


def _format_numbers(integer_text: Column, text: Column, input_values: pd.Series) -> Column:
    """Return `integer_text` with the leading zeros of `input_values`, or `text` if those are no integers."""
    input_values = input_values[input_values != ""]
    digits = input_values[input_values.str.fullmatch("[0-9]+").astype(bool)]
    if len(digits) < MIN_FIXED_WIDTH_FRACTION * len(input_values):
        return text
    width = int(digits.str.len().mode().max()) if digits.str.match("0.").any() else 0
    is_short = integer_text.rlike("^[0-9]+$") & (F.length(integer_text) < width)
    return F.when(is_short, F.lpad(integer_text, width, "0")).otherwise(integer_text)
