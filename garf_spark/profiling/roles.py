"""Infers the role of each column from its type and values, and never from its name."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from pyspark.sql import types as T

from garf_spark.core.settings import Settings
from garf_spark.execution.table import SparkTable
from garf_spark.profiling.agreement import AgreementEstimator
from garf_spark.profiling.column_selection import TIME_TYPES, is_column_repairable
from garf_spark.profiling.dates import detect_date_formats
from garf_spark.profiling.numbers import NumericProfile, profile_numbers
from garf_spark.profiling.profiles import MIN_KEY_DISTINCT_RATIO, Cardinality, TableProfile, TableSample
from garf_spark.rules.column_profile import ColumnProfile, ColumnRole

# Free text has at least this distinct ratio, and a greater mean length than this, which a UUID does not.
MIN_FREE_TEXT_DISTINCT_RATIO = 0.8
MAX_SHORT_VALUE_LENGTH = 40
# From this chance agreement a column is nearly constant, so that any other column predicts it.
MAX_CHANCE_AGREEMENT = 0.5
# A column predicts another if, over at least this many row pairs,
MIN_PREDICTION_PAIRS = 10
# their agreement reaches this base plus this weight times the chance agreement.
BASE_PREDICTION_AGREEMENT = 0.7
CHANCE_AGREEMENT_WEIGHT = 0.3


class ColumnSample:
    """The non-blank values among `cells`, the uniform sample of the column `field`, with their statistics."""

    def __init__(self, field: T.StructField, cells: pd.Series) -> None:
        self.field = field
        self.values = cells[cells != ""]
        self.value_counts = self.values.value_counts()
        distinct_count = len(self.value_counts)
        self.cardinality = Cardinality(distinct_count, distinct_count / max(len(self.values), 1))
        has_numeric_type = isinstance(field.dataType, T.NumericType)
        self.numeric_profile = (
            profile_numbers(self.value_counts, has_numeric_type) if len(self.values) else NumericProfile()
        )


def profile_columns(
    table: SparkTable,
    settings: Settings,
    column_samples: Sequence[ColumnSample],
    cardinalities: Sequence[Cardinality],
    grouped_sample: pd.DataFrame,
) -> tuple[ColumnProfile, ...]:
    """Create the profile of each column.

    Args:
        table: The input.
        settings: Provides `key`, `by` and `columns`.
        column_samples: The uniform sample of each column, by column index.
        cardinalities: The cardinality of each column in the whole table.
        grouped_sample: The rows of the grouped sample.
    """
    amount_columns = _find_amount_columns(column_samples, grouped_sample)
    profiles = []
    for index, (sample, cardinality) in enumerate(zip(column_samples, cardinalities, strict=True)):
        name = sample.field.name
        has_time_type = isinstance(sample.field.dataType, TIME_TYPES)
        date_formats = () if has_time_type else detect_date_formats(sample.values)
        if name in settings.by:
            # A tenant column is part of every left-hand side, so it needs no rules of its own.
            role = ColumnRole.KEY
        else:
            role = _infer_role(
                sample, cardinality, is_declared_key=name in settings.key, is_amount=index in amount_columns
            )
        is_used = role is not ColumnRole.PASSED_THROUGH
        profiles.append(
            ColumnProfile(
                name=name,
                data_type=sample.field.dataType.simpleString(),
                role=role,
                is_repairable=is_used and is_column_repairable(name, table, settings),
                distinct_count=cardinality.distinct_count,
                is_numeric=sample.numeric_profile.is_numeric,
                is_temporal=is_used and (has_time_type or bool(date_formats)),
                date_formats=date_formats,
                mean_length=round(sample.values.str.len().mean()) if len(sample.values) else 0,
            )
        )
    return tuple(profiles)


def update_profiles(
    profile: TableProfile,
    input_sample: TableSample,
    sample: TableSample,
    column_indices: Collection[int],
    settings: Settings,
) -> TableProfile:
    """Profile again the string columns whose values were normalized.

    Args:
        profile: The profile of the input.
        input_sample: The samples behind `profile`.
        sample: The same rows after normalization.
        column_indices: The columns in which the two differ.
        settings: Provides `key`.
    """

    def create_column_sample(index: int) -> ColumnSample:
        column = profile.columns[index]
        has_numeric_type = column.is_numeric and column.data_type != "string"
        field = T.StructField(column.name, T.DoubleType() if has_numeric_type else T.StringType())
        return ColumnSample(field, sample.uniform[index])

    column_samples = {index: create_column_sample(index) for index in column_indices}
    amount_columns: set[int] = set()
    if any(column_sample.numeric_profile.is_amount_like for column_sample in column_samples.values()):
        all_samples = [
            column_samples.get(index) or create_column_sample(index) for index in range(len(profile.columns))
        ]
        amount_columns = _find_amount_columns(all_samples, sample.grouped)
    columns = list(profile.columns)
    for index, column_sample in column_samples.items():
        column = columns[index]
        cardinality = _scale_cardinality(
            column, input_sample.uniform[index], column_sample, profile.row_count
        )
        # Spark parses the input values, so the formats that were detected on those take precedence.
        date_formats = column.date_formats or detect_date_formats(column_sample.values)
        columns[index] = replace(
            column,
            role=_infer_role(
                column_sample, cardinality, column.name in settings.key, index in amount_columns
            ),
            distinct_count=cardinality.distinct_count,
            is_numeric=column_sample.numeric_profile.is_numeric,
            is_temporal=bool(date_formats),
            date_formats=date_formats,
        )
    return replace(profile, columns=tuple(columns))


def _scale_cardinality(
    column: ColumnProfile, input_cells: pd.Series, sample: ColumnSample, row_count: int
) -> Cardinality:
    """Assume that normalization merges the same fraction of the values in the table as in `sample`."""
    input_distinct_count = input_cells[input_cells != ""].nunique()
    if column.distinct_count <= input_distinct_count:
        return sample.cardinality
    distinct_count = round(column.distinct_count * sample.cardinality.distinct_count / input_distinct_count)
    non_blank_count = row_count * len(sample.values) / len(input_cells)
    return Cardinality(distinct_count, min(distinct_count / non_blank_count, 1))


def enable_columns(
    profile: TableProfile, column_indices: Collection[int], table: SparkTable, settings: Settings
) -> TableProfile:
    """Make passed-through columns categories: the user's rules may need one that is blank in the sample.

    Args:
        profile: The profile to copy.
        column_indices: The columns that the user's rules read or write.
        table: The input.
        settings: With `table`, decides whether those columns are repairable.
    """
    columns = list(profile.columns)
    for index, column in enumerate(profile.columns):
        if index in column_indices and column.role is ColumnRole.PASSED_THROUGH:
            is_repairable = is_column_repairable(column.name, table, settings)
            columns[index] = replace(column, role=ColumnRole.CATEGORY, is_repairable=is_repairable)
    return replace(profile, columns=tuple(columns))


def _infer_role(
    sample: ColumnSample, cardinality: Cardinality, is_declared_key: bool, is_amount: bool
) -> ColumnRole:
    if sample.values.empty:
        return ColumnRole.PASSED_THROUGH
    is_unique = cardinality.distinct_ratio >= MIN_KEY_DISTINCT_RATIO
    if is_declared_key and is_unique:
        return ColumnRole.KEY
    if sample.numeric_profile.is_fractional or is_amount:
        return ColumnRole.MEASURE
    is_mostly_unique = cardinality.distinct_ratio >= MIN_FREE_TEXT_DISTINCT_RATIO
    if is_mostly_unique and sample.values.str.len().mean() > MAX_SHORT_VALUE_LENGTH:
        return ColumnRole.FREE_TEXT
    return ColumnRole.KEY if is_unique else ColumnRole.CATEGORY


def _find_amount_columns(column_samples: Sequence[ColumnSample], grouped_sample: pd.DataFrame) -> set[int]:
    """Return the amount-like columns, except those that predict another column and so are identifiers."""
    numeric_profiles = [sample.numeric_profile for sample in column_samples]
    candidate_columns = [index for index, profile in enumerate(numeric_profiles) if profile.is_amount_like]
    if not candidate_columns:
        return set()
    agreement = AgreementEstimator(grouped_sample)
    # Predicting another amount is no evidence: a cost predicts a total.
    is_evidence = np.array(
        [not (profile.is_amount_like or profile.is_fractional) for profile in numeric_profiles]
    )
    is_evidence &= agreement.chance_agreement < MAX_CHANCE_AGREEMENT
    min_agreement = BASE_PREDICTION_AGREEMENT + CHANCE_AGREEMENT_WEIGHT * agreement.chance_agreement
    amount_columns = set()
    for index in candidate_columns:
        fractions, pair_count = agreement.estimate_agreement([index], skip_largest_group=True)
        if pair_count < MIN_PREDICTION_PAIRS or not (is_evidence & (fractions >= min_agreement)).any():
            amount_columns.add(index)
    return amount_columns
