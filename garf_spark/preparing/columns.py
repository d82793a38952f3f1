"""Column kinds: how they are inferred, and how each kind is parsed in trials and on the whole table."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from garf_spark.core.arrays import to_object_array
from garf_spark.core.date_syntax import NUMERIC_DATE_PREFIX_PATTERN
from garf_spark.core.number_syntax import FLOAT_PATTERN, parse_numbers

NUMBER = "number"
CATEGORY = "category"
FEATURE_KINDS = (NUMBER, CATEGORY)
# A pipeline does not change columns of these kinds.
TEXT = "text"  # compared in deduplication
IDENTIFIER = "identifier"  # identifies an entity
TARGET = "target"
OTHER = "other"

MIN_NUMERIC_FRACTION = 0.8
MAX_CATEGORY_COUNT = 50
# The fraction of values that must have one width in a column of codes. It is lower for long codes, such as
# ZIP codes, because some of them have often lost a leading zero.
_MIN_SHORT_CODE_FRACTION = 0.98
_MIN_LONG_CODE_FRACTION = 0.8
_MIN_LONG_CODE_WIDTH = 5
_MIN_EVIDENCE_COUNT = 5  # fewer cells of one irregular form are treated as typos
_PLACEHOLDER_PATTERN = r"(?i)\s*(|-+|\?|\.|n/?a|#n/a|nan|null|none|unknown|missing|[+-]?inf(inity)?)\s*"
# Parsing either of these two as a float would lose digits.
_ZERO_PADDED_PATTERN = r"0\d+"
_LONG_INTEGER_PATTERN = r"\d{16,}"
_COMMA_NUMBER_PATTERN = r"\s*[+-]?\d+(,\d+)+(\.\d+)?\s*"
_IDENTIFIER_NAME_PATTERN = re.compile(r"(?i:(^|[^a-z])(id|key))$|[a-z](Id|ID|Key)$")
_MAX_MAGNITUDE = 1e30  # scikit-learn's trees compute in single precision


@dataclass(frozen=True)
class ColumnSchema:
    """The kind of every column, in table order."""

    kinds: dict[str, str]

    def get_columns(self, *kinds: str) -> list[str]:
        """Return the names of the columns that have one of `kinds`."""
        return [name for name, kind in self.kinds.items() if kind in kinds]

    @property
    def feature_columns(self) -> list[str]:
        return self.get_columns(*FEATURE_KINDS)

    @property
    def comparison_columns(self) -> list[str]:
        """The columns that the detection of near-duplicates compares."""
        return self.get_columns(*FEATURE_KINDS, TEXT)

    def parse_columns(self, columns: Mapping[str, pa.Array]) -> pd.DataFrame:
        """Convert numeric `columns` to floats with NaN for a blank, and the others to strings with None."""
        return pd.DataFrame(
            {
                name: parse_finite_floats(cells)
                if self.kinds.get(name) == NUMBER
                else pd.Series(_to_nullable_strings(cells), dtype=object)
                for name, cells in columns.items()
            }
        )


def parse_finite_floats(cells: pa.Array) -> np.ndarray:
    """Convert `cells` to floats, with NaN for each cell that is not a finite number."""
    if pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type):
        values = parse_numbers(pc.utf8_trim_whitespace(cells), FLOAT_PATTERN)
    else:
        values = np.asarray(pc.cast(cells, pa.float64(), safe=False).to_numpy(zero_copy_only=False))
    return np.where(np.abs(values) < _MAX_MAGNITUDE, values, np.nan)


def get_numeric_columns(features: pd.DataFrame) -> list[str]:
    """Return the names of the float columns of `features`."""
    return [name for name, dtype in zip(features.columns, features.dtypes, strict=True) if dtype.kind == "f"]


def get_categorical_columns(features: pd.DataFrame) -> list[str]:
    """Return the names of the non-float columns of `features`."""
    return [name for name, dtype in zip(features.columns, features.dtypes, strict=True) if dtype.kind != "f"]


def find_unparsable_cells(cells: pd.Series) -> pd.Series:
    """Return the strings in `cells` that are neither a number nor a placeholder for a missing value."""
    non_numeric = cells[np.isnan(parse_finite_floats(pa.array(cells, pa.string())))]
    return non_numeric[~non_numeric.str.fullmatch(_PLACEHOLDER_PATTERN).astype(bool)]


def infer_column_kind(name: str, cells: pd.Series, is_numeric: bool, table_row_count: int) -> str:
    """Return NUMBER, CATEGORY, IDENTIFIER or TEXT.

    Args:
        name: The column name.
        cells: The sampled cells, as strings.
        is_numeric: Whether the column has a numeric Spark type.
        table_row_count: The row count of the whole table.
    """
    non_blank = cells[~cells.str.fullmatch(_PLACEHOLDER_PATTERN).astype(bool)]
    if non_blank.empty:
        return NUMBER if is_numeric else CATEGORY
    distinct_count = non_blank.nunique()
    if _IDENTIFIER_NAME_PATTERN.search(name) and distinct_count >= len(cells) / 2:
        return IDENTIFIER
    if is_numeric_column(non_blank):
        values = parse_finite_floats(pa.array(non_blank, pa.string()))
        is_serial = _is_serial_column(values[~np.isnan(values)], len(cells), table_row_count)
        return IDENTIFIER if is_serial else NUMBER
    if is_date_column(non_blank) or distinct_count > max(MAX_CATEGORY_COUNT, len(non_blank) / 2):
        return TEXT
    return CATEGORY


def is_date_column(cells: pd.Series) -> bool:
    """Return whether most non-empty strings in `cells` start with a date."""
    return bool(cells[cells != ""].str.fullmatch(NUMERIC_DATE_PREFIX_PATTERN).mean() >= MIN_NUMERIC_FRACTION)


def is_numeric_column(cells: pd.Series) -> bool:
    """Return whether the strings in `cells` can be parsed as numbers without losing meaningful values."""
    unparsable = find_unparsable_cells(cells)
    numeric_count = int(np.isfinite(parse_finite_floats(pa.array(cells, pa.string()))).sum())
    if not numeric_count or numeric_count < MIN_NUMERIC_FRACTION * (numeric_count + len(unparsable)):
        return False
    # "1,120" is not a typo, and parsing it as a blank would replace it with the mean.
    if unparsable.str.fullmatch(_COMMA_NUMBER_PATTERN).sum() >= _MIN_EVIDENCE_COUNT:
        return False
    # In a low-cardinality column, a repeated value such as "3+" is a category and must not become a blank.
    min_label_count = max(_MIN_EVIDENCE_COUNT, 0.02 * len(cells))
    has_repeated_label = len(unparsable) and unparsable.value_counts().iloc[0] >= min_label_count
    return not (has_repeated_label and cells.nunique() <= MAX_CATEGORY_COUNT) and not _is_code_column(cells)


def _to_nullable_strings(cells: pa.Array) -> np.ndarray:
    is_blank = pc.equal(pc.utf8_trim_whitespace(cells), "")
    return to_object_array(pc.if_else(is_blank, None, cells))


def _is_code_column(cells: pd.Series) -> bool:
    """Detect codes. A few leading zeros indicate them only if the width is fixed; else they are typos."""
    integers = cells[cells.str.fullmatch(r"\d+").astype(bool)]
    long_integers = integers[integers.str.fullmatch(_LONG_INTEGER_PATTERN).astype(bool)]
    zero_padded = integers[integers.str.fullmatch(_ZERO_PADDED_PATTERN).astype(bool)]
    if (
        len(long_integers) + len(zero_padded) >= 0.05 * len(cells)
        or len(long_integers) >= _MIN_EVIDENCE_COUNT
    ):
        return True
    if len(zero_padded) < _MIN_EVIDENCE_COUNT:
        return False
    width = zero_padded.str.len().mode()[0]
    min_fraction = _MIN_LONG_CODE_FRACTION if width >= _MIN_LONG_CODE_WIDTH else _MIN_SHORT_CODE_FRACTION
    return bool((integers.str.len() == width).mean() >= min_fraction)


def _is_serial_column(values: np.ndarray, sample_row_count: int, table_row_count: int) -> bool:
    """Return whether `values` are mostly distinct integers whose range is close to `table_row_count`."""
    value_range = values.max() - values.min() + 1
    is_dense_integer_range = (
        table_row_count / 2 <= value_range <= 2 * table_row_count and (values == np.round(values)).all()
    )
    min_distinct_count = max(0.9 * min(value_range, sample_row_count), MAX_CATEGORY_COUNT)
    return bool(is_dense_integer_range and len(np.unique(values)) >= min_distinct_count)
