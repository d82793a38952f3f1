"""Migrates the manifest and the lexicon of format versions 1 and 2 to the current version."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from garf_spark.cocleaning.probability import priors
from garf_spark.cocleaning.probability.error_model import ErrorModel
from garf_spark.core.arrays import to_string_array
from garf_spark.rules.plan import DependencyPlan
from garf_spark.value_rules.deviation_types import DeviationType
from garf_spark.value_rules.dictionary import detect_languages

# The second axis of the arrays in `rates`.
_BLANK, _VARIANT, _TYPO, _CODE, _FORMAT, _UNKNOWN, _SWAP = range(7)
_RATE_INDEX_BY_KIND = {
    DeviationType.BLANK: _BLANK,
    DeviationType.VARIANT: _VARIANT,
    DeviationType.TYPO: _TYPO,
    DeviationType.MALFORMED: _FORMAT,
    DeviationType.NEARBY_CODE: _CODE,
    DeviationType.OTHER_VALUE: _SWAP,
    DeviationType.NEW_VALUE: _UNKNOWN,
}
# `rates` stores neither the size of its sample nor that of the groups.
_MAX_SAMPLE_ROWS = 50_000
_TYPICAL_GROUP_SIZE = 10


def migrate_lexicon(stored: Mapping[str, Any]) -> Mapping[str, Any]:
    """Return `stored`, the content of lexicon.json, with the `languages` of each vocabulary added."""
    vocabularies = stored["vocabularies"]
    languages = detect_languages(
        {entry["column"]: to_string_array(entry["values"]) for entry in vocabularies}
    )
    return {
        **stored,
        "vocabularies": [{**entry, "languages": languages[entry["column"]]} for entry in vocabularies],
    }


def migrate_rates(rates: dict[str, Any], plan: DependencyPlan, table_row_count: int) -> ErrorModel:
    """Convert the stored rates into counts, without using the unreliable ones as evidence.

    The stored typo rates include changes of sign, number and name, so they do not justify a replacement. The
    stored blanks were never tested for a column that explains them.

    Args:
        rates: The `rates` of the manifest.
        plan: The model's columns and dependencies.
        table_row_count: The number of rows that the model has learned.
    """
    error_model = ErrorModel.create_empty(len(plan.columns), len(plan.dependencies))
    indices = plan.get_active_dependency_indices()
    if not indices:
        return error_model
    row_count = min(table_row_count, _MAX_SAMPLE_ROWS)
    rhs = np.array([plan.dependencies[index].rhs for index in indices])
    # The stored error rates include one pseudo-count.
    errors = np.maximum(np.round(np.array(rates["errors"]) * row_count) - 1, 0)
    malformed_counts = errors[:, _TYPO] + errors[:, _FORMAT]
    conflict_counts = np.array(rates["conflicts"])[indices] * row_count
    plausible_counts = np.maximum(conflict_counts - (malformed_counts + errors[:, _VARIANT])[rhs], 0)

    columns = error_model.columns
    columns.tested_rows[rhs] = row_count
    columns.isolated_by_kind[rhs, DeviationType.BLANK] = errors[rhs, _BLANK]
    columns.isolated_by_kind[rhs, DeviationType.VARIANT] = errors[rhs, _VARIANT]
    columns.isolated_by_kind[rhs, DeviationType.MALFORMED] = malformed_counts[rhs]
    columns.malformed_cells[rhs] = malformed_counts[rhs]
    columns.blank_cells[rhs] = errors[rhs, _BLANK]
    columns.unexamined_blanks[rhs] = errors[rhs, _BLANK]

    dependencies = error_model.dependencies
    exposure = row_count * _TYPICAL_GROUP_SIZE ** (priors.EXCEPTION_GROWTH - 1)
    dependencies.tested_rows[indices] = row_count
    dependencies.consistent_rows[indices] = row_count
    dependencies.exposure[indices] = exposure
    dependencies.violations_by_kind[indices, DeviationType.BLANK] = errors[rhs, _BLANK]
    dependencies.violations_by_kind[indices, DeviationType.OTHER_VALUE] = plausible_counts
    dependencies.deviating_rows[indices] = plausible_counts + errors[rhs, _BLANK]
    exception_rates = np.array(rates["exceptions"])[indices]
    for kind, rate_index in _RATE_INDEX_BY_KIND.items():
        dependencies.repeated_by_kind[indices, kind] = exception_rates[:, rate_index] * exposure
    intentional_blank_odds = np.array(rates["natural"])[indices, _BLANK]
    dependencies.clustered_blanks[indices] = row_count * intentional_blank_odds / (1 + intentional_blank_odds)
    return error_model
