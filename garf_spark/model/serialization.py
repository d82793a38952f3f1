"""The keys of a saved model's manifest.json, mapped to and from the fields of the classes.

Every key is a literal, so renaming a field does not change the format.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from garf_spark.cocleaning.parameters import ModelParameters
from garf_spark.cocleaning.probability.error_model import ColumnCounts, DependencyCounts, ErrorModel
from garf_spark.core.arrays import Array
from garf_spark.core.settings import Settings
from garf_spark.model.lexicon_serialization import deserialize_lexicon, deserialize_normalizer
from garf_spark.model.migrations import migrate_lexicon, migrate_rates
from garf_spark.model.row_history import LearnedBatch
from garf_spark.model.rule_codecs import JsonObject, RuleCodec
from garf_spark.model.user_rule_serialization import (
    deserialize_dependency,
    deserialize_user_rules,
    serialize_dependency,
    serialize_user_rules,
)
from garf_spark.rules.column_profile import ColumnProfile, ColumnRole
from garf_spark.rules.dependency import LhsCondition
from garf_spark.rules.plan import DependencyPlan
from garf_spark.rules.source_weights import SourceWeights
from garf_spark.value_rules.deviation_types import DeviationType

FORMAT_NAME = "garf-model"
FORMAT_VERSION = 4
_SOURCE_WEIGHTS_CODEC = RuleCodec(
    SourceWeights, "source_column", "sources", "weights", "default_weight", "value_pattern"
)
# Format version 1 stores no mean value size for a column.
_DEFAULT_VALUE_BYTES = 16


def serialize_manifest(
    settings: Settings,
    parameters: ModelParameters,
    batches: Sequence[LearnedBatch],
    key_columns: Sequence[str] | None,
    partition_counts: Sequence[int],
    training_summary: JsonObject,
) -> JsonObject:
    """Return the content of manifest.json.

    Args:
        settings: The settings of the learning run. Those that apply to one run only are reset.
        parameters: The dependency plan, the error model and the row count. Its value rules and
            normalization rules are stored in lexicon.json instead.
        batches: The batches of rows that the model has learned.
        key_columns: The columns that keys.parquet hashes, or None if the model has no such file.
        partition_counts: The partition count of each column group in classes.parquet.
        training_summary: The `trainer`, the number of `workers` and the loss `curves`.
    """
    return {
        "format": FORMAT_NAME,
        "version": FORMAT_VERSION,
        "settings": settings.derive_run_settings().to_keywords(),
        "rows": parameters.table_row_count,
        "batches": [_serialize_batch(batch) for batch in batches],
        "key_columns": key_columns,
        "parts": partition_counts,
        "layout": _serialize_dependency_plan(parameters.plan),
        "error_model": serialize_error_model(parameters.error_model),
        "training": training_summary,
    }


def deserialize_parameters(manifest: JsonObject, stored_lexicon: JsonObject) -> ModelParameters:
    """Return the model parameters in `manifest` and `stored_lexicon`, of any format version."""
    plan = deserialize_dependency_plan(manifest)
    if manifest["version"] >= 3:
        error_model = deserialize_error_model(manifest["error_model"])
    else:
        error_model = migrate_rates(manifest["rates"], plan, manifest["rows"])
        stored_lexicon = migrate_lexicon(stored_lexicon)
    return ModelParameters(
        plan,
        deserialize_lexicon(stored_lexicon),
        error_model,
        manifest["rows"],
        normalizer=deserialize_normalizer(stored_lexicon),
        counted_user_rules=plan.user_rules,
    )


def deserialize_settings(manifest: JsonObject) -> Settings:
    """Return the settings in `manifest`."""
    return Settings.from_keywords(**manifest["settings"])


def deserialize_training_summary(manifest: JsonObject) -> dict[str, Any]:
    """Return the `trainer`, the number of `workers` and the loss `curves` in `manifest`."""
    return dict(manifest["training"])


def deserialize_key_columns(manifest: JsonObject) -> tuple[str, ...]:
    """Return the key columns in `manifest`. The result is empty if the model has no keys.parquet."""
    return tuple(manifest.get("key_columns") or ())


def deserialize_partition_counts(manifest: JsonObject) -> tuple[int, ...]:
    """Return the partition count of each column group in `manifest`. It is 1 in format version 1."""
    return tuple(manifest.get("parts", [1] * len(manifest["layout"]["clusters"])))


def _serialize_batch(batch: LearnedBatch) -> JsonObject:
    return {"rows": batch.row_count, "fingerprint": batch.fingerprint, "id_fingerprint": batch.id_fingerprint}


def deserialize_batches(manifest: JsonObject) -> tuple[LearnedBatch, ...]:
    """Return the learned batches in `manifest`. Format version 1 stores none."""
    return tuple(
        LearnedBatch(
            row_count=stored["rows"],
            fingerprint=stored["fingerprint"],
            id_fingerprint=stored.get("id_fingerprint"),
        )
        for stored in manifest.get("batches", ())
    )


def _serialize_dependency_plan(plan: DependencyPlan) -> JsonObject:
    return {
        "columns": [_serialize_column(column) for column in plan.columns],
        "clusters": plan.column_groups,
        "owners": plan.owner_group_by_column,
        "shapes": [serialize_dependency(dependency) for dependency in plan.dependencies],
        "homes": plan.group_by_dependency,
        "planned": plan.base_dependency_count,
        "clocks": plan.time_columns,
        "refinements": dict(plan.refinements),
        "knowledge": serialize_user_rules(plan.user_rules),
        "by": plan.tenant_columns,
        "scope": plan.tenant_fraction,
        "lhs_conditions": [
            [serialize_dependency(dependency), condition.column, condition.values]
            for dependency, condition in plan.lhs_conditions.items()
        ],
        "votes": {
            index: _SOURCE_WEIGHTS_CODEC.serialize(weights) for index, weights in plan.source_weights.items()
        },
    }


def deserialize_dependency_plan(manifest: JsonObject) -> DependencyPlan:
    """Return the dependency plan in `manifest`."""
    stored = manifest["layout"]
    return DependencyPlan(
        columns=tuple(map(_deserialize_column, stored["columns"])),
        column_groups=tuple(map(tuple, stored["clusters"])),
        owner_group_by_column=tuple(stored["owners"]),
        dependencies=tuple(map(deserialize_dependency, stored["shapes"])),
        group_by_dependency=tuple(stored["homes"]),
        base_dependency_count=stored["planned"],
        time_columns=tuple(stored["clocks"]),
        refinements={int(parent): child for parent, child in stored["refinements"].items()},
        user_rules=deserialize_user_rules(stored.get("knowledge")),
        tenant_columns=tuple(stored.get("by", ())),
        tenant_fraction=stored.get("scope", 1.0),
        lhs_conditions={
            deserialize_dependency(dependency): LhsCondition(column, tuple(values))
            for dependency, column, values in stored.get("lhs_conditions", ())
        },
        source_weights={
            int(index): _SOURCE_WEIGHTS_CODEC.deserialize(weights)
            for index, weights in stored.get("votes", {}).items()
        },
    )


def _serialize_column(column: ColumnProfile) -> JsonObject:
    return {
        "name": column.name,
        "type": column.data_type,
        "role": column.role.value,
        "repairable": column.is_repairable,
        "distinct": column.distinct_count,
        "numeric": column.is_numeric,
        "temporal": column.is_temporal,
        "date_forms": column.date_formats,
        "size": column.mean_length,
    }


def _deserialize_column(stored: JsonObject) -> ColumnProfile:
    return ColumnProfile(
        name=stored["name"],
        data_type=stored["type"],
        role=ColumnRole(stored["role"]),
        is_repairable=stored["repairable"],
        distinct_count=stored["distinct"],
        is_numeric=stored["numeric"],
        is_temporal=stored["temporal"],
        date_formats=tuple(stored["date_forms"]),
        mean_length=stored.get("size", _DEFAULT_VALUE_BYTES),
    )


def serialize_error_model(error_model: ErrorModel) -> JsonObject:
    """Return the stored form of `error_model`."""
    columns = error_model.columns
    dependencies = error_model.dependencies
    return {
        "columns": {
            "tested_rows": columns.tested_rows.tolist(),
            "isolated_by_kind": columns.isolated_by_kind.tolist(),
            "digit_typos": columns.digit_typos.tolist(),
            "digit_substitutions": columns.digit_substitutions.tolist(),
            "distinct_code_typos": columns.distinct_code_typos.tolist(),
            "proven_errors": columns.proven_errors.tolist(),
            "malformed_cells": columns.malformed_cells.tolist(),
            "blank_cells": columns.blank_cells.tolist(),
            "unexamined_blanks": columns.unexamined_blanks.tolist(),
        },
        "dependencies": {
            "tested_rows": dependencies.tested_rows.tolist(),
            "violations_by_kind": dependencies.violations_by_kind.tolist(),
            "consistent_rows": dependencies.consistent_rows.tolist(),
            "dissenting_rows": dependencies.deviating_rows.tolist(),
            "isolated_by_kind": dependencies.isolated_by_kind.tolist(),
            "repeated_by_kind": dependencies.repeated_by_kind.tolist(),
            "exposure": dependencies.exposure.tolist(),
            "clustered_blanks": dependencies.clustered_blanks.tolist(),
        },
    }


def deserialize_error_model(stored: JsonObject) -> ErrorModel:
    """Return the error model in `stored`."""
    columns = stored["columns"]
    dependencies = stored["dependencies"]
    return ErrorModel(
        ColumnCounts(
            tested_rows=_to_vector(columns["tested_rows"]),
            isolated_by_kind=_to_matrix(columns["isolated_by_kind"]),
            digit_typos=_to_vector(columns["digit_typos"]),
            digit_substitutions=_to_vector(columns["digit_substitutions"]),
            distinct_code_typos=_to_vector(columns["distinct_code_typos"]),
            proven_errors=_to_vector(columns["proven_errors"]),
            malformed_cells=_to_vector(columns["malformed_cells"]),
            blank_cells=_to_vector(columns["blank_cells"]),
            unexamined_blanks=_to_vector(columns["unexamined_blanks"]),
        ),
        DependencyCounts(
            tested_rows=_to_vector(dependencies["tested_rows"]),
            violations_by_kind=_to_matrix(dependencies["violations_by_kind"]),
            consistent_rows=_to_vector(dependencies["consistent_rows"]),
            deviating_rows=_to_vector(dependencies["dissenting_rows"]),
            isolated_by_kind=_to_matrix(dependencies["isolated_by_kind"]),
            repeated_by_kind=_to_matrix(dependencies["repeated_by_kind"]),
            exposure=_to_vector(dependencies["exposure"]),
            clustered_blanks=_to_vector(dependencies["clustered_blanks"]),
        ),
    )


def _to_vector(values: Sequence[float]) -> Array:
    return np.array(values, np.float64).reshape(-1)


def _to_matrix(rows: Sequence[Sequence[float]]) -> Array:
    """Return a matrix with one column for each DeviationType, even if `rows` is empty."""
    return np.array(rows, np.float64).reshape(-1, len(DeviationType))
