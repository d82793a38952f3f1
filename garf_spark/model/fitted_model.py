"""The fitted model and its directory format. Loading one neither imports torch nor unpickles anything."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

from pyspark.sql import DataFrame, SparkSession

from garf_spark.cocleaning.parameters import ModelParameters
from garf_spark.core.errors import GarfError
from garf_spark.core.settings import Settings
from garf_spark.counting.prior_counts import read_version_1_counts
from garf_spark.execution.blocks import BLOCK_SCHEMA
from garf_spark.execution.config import ExecutionConfig
from garf_spark.execution.dataset import BlockDataset, SparkBlockDataset
from garf_spark.execution.table import SparkTable
from garf_spark.generation.condition_search import include_condition_columns
from garf_spark.model import serialization
from garf_spark.model.lexicon_serialization import serialize_lexicon
from garf_spark.model.row_history import KEYS_SCHEMA, LearnedBatch, LearnedKeys
from garf_spark.model.rule_listing import list_rules
from garf_spark.storage import files, paths, publishing
from garf_spark.storage.manifests import read_validated_manifest

MANIFEST_FILE = "manifest.json"
LEXICON_FILE = "lexicon.json"
WEIGHTS_FILE = "generator.safetensors"
RULES_DIRECTORY = "rules.parquet"
CLASSES_DIRECTORY = "classes.parquet"
KEYS_DIRECTORY = "keys.parquet"
# The limit on rules.parquet, which is only a listing for users. Applying a model reads classes.parquet.
MAX_LISTED_RULES = 100_000


@dataclass(frozen=True)
class FittedModel:
    """Everything that applying and updating need from the learned rows.

    Attributes:
        settings: The settings of the learning job.
        parameters: The dependencies, the value rules and the error model.
        rule_counts: RULE_COUNTS blocks: every value count, even of one row, with its rule's confidence.
        partition_counts: The number of partitions of each column group in `rule_counts`.
        batches: The batches of rows that the model has learned.
        generator_weights: The SeqGAN generator, in safetensors format.
        training_summary: The `trainer`, the number of `workers`, and the loss `curves` by phase.
        source_directory: The directory from which a loaded model reads its tables.
        learned_keys: The key hashes of the learned rows, or None if no key identifies them.
        base_model_directory: The directory of the saved model of which this one is an update.
    """

    settings: Settings
    parameters: ModelParameters
    rule_counts: BlockDataset
    partition_counts: tuple[int, ...]
    batches: tuple[LearnedBatch, ...]
    generator_weights: bytes
    training_summary: dict[str, Any]
    source_directory: str | None = None
    learned_keys: LearnedKeys | None = None
    base_model_directory: str | None = None

    def list_rules(self, limit: int | None = None) -> DataFrame:
        """Return the rules, with at most `limit` dependency rules; see `rule_listing.list_rules`."""
        return list_rules(self.parameters, self.rule_counts, limit)

    def format_dependencies(self) -> list[str]:
        """Return the text of each active dependency, such as `[Zip] -> City`."""
        plan = self.parameters.plan
        return [plan.format_dependency(index) for index in plan.get_active_dependency_indices()]

    def validate_table(self, table: SparkTable, settings: Settings) -> None:
        """Raise GarfError unless `table` has the model's columns and `settings` has its tenant columns."""
        plan = include_condition_columns(self.parameters.plan, self.parameters.value_rules)
        if set(settings.by) != set(self.settings.by):
            raise GarfError(
                f"The model was learned with by={list(self.settings.by)}, not {list(settings.by)}. "
                "Leave out --by, or learn a new model."
            )
        actual_types = {field.name: field.dataType.simpleString() for field in table.dataframe.schema.fields}
        required_columns = [
            plan.columns[index] for index in sorted({*plan.time_columns, *plan.get_used_columns()})
        ]
        mismatches = [
            f"{column.name!r} is {actual_types[column.name]}, not {column.data_type}"
            if column.name in actual_types
            else f"{column.name!r} is missing"
            for column in required_columns
            if actual_types.get(column.name) != column.data_type
        ]
        if mismatches:
            raise GarfError(
                f"The table does not fit the model: column {'; '.join(mismatches[:10])}. "
                "Rename or cast the columns, or learn a model from this table."
            )

    def save(self, path: str, overwrite: bool = False) -> None:
        """Write the model to the directory `path`. An existing model is replaced only with `overwrite`."""
        if paths.resolve_path(path) == self.source_directory and not self.rule_counts.is_on_driver:
            raise GarfError(
                f"This model is read from {path}, so it cannot replace it. Save it to another path."
            )
        manifest = serialization.serialize_manifest(
            self.settings,
            self.parameters,
            self.batches,
            self.learned_keys.columns if self.learned_keys else None,
            self.partition_counts,
            self.training_summary,
        )
        lexicon = serialize_lexicon(self.parameters.value_rules, self.parameters.normalizer)
        validate_target = partial(self._validate_no_concurrent_update, path)
        with publishing.stage_result_directory(path, overwrite, MANIFEST_FILE, validate_target) as directory:
            rules = self.list_rules(MAX_LISTED_RULES)
            rules.coalesce(1).write.parquet(paths.to_spark_path(paths.join_path(directory, RULES_DIRECTORY)))
            self.rule_counts.write_parquet(paths.join_path(directory, CLASSES_DIRECTORY))
            if self.learned_keys:
                keys = self.learned_keys.to_frame(self.rule_counts.spark)
                keys.write.parquet(paths.to_spark_path(paths.join_path(directory, KEYS_DIRECTORY)))
            files.write_bytes(paths.join_path(directory, WEIGHTS_FILE), self.generator_weights)
            files.write_bytes(paths.join_path(directory, LEXICON_FILE), json.dumps(lexicon).encode())
            files.write_bytes(paths.join_path(directory, MANIFEST_FILE), json.dumps(manifest).encode())

    def _validate_no_concurrent_update(self, path: str) -> None:
        """Raise GarfError if `path` is this model's base, and has gained a batch that saving would lose."""
        is_base_model = paths.resolve_path(path) == self.base_model_directory
        if not is_base_model or not files.path_exists(paths.join_path(path, MANIFEST_FILE)):
            return
        if any(batch not in self.batches for batch in serialization.deserialize_batches(read_manifest(path))):
            raise GarfError(
                f"The model in {path} has learned rows since this one was loaded, which saving would lose. "
                "Load it again and repeat the update, or save to another path."
            )

    @classmethod
    def load(cls, spark: SparkSession, path: str) -> FittedModel:
        """Read the model in the directory `path`. A large model's tables stay lazy DataFrames of `spark`."""
        manifest = read_manifest(path)
        parameters = read_parameters(path, manifest)
        read_table = partial(_read_table, spark, path)
        with _wrap_read_errors(path):
            generator_weights = files.read_bytes(paths.join_path(path, WEIGHTS_FILE))
            if manifest["version"] == 1:
                rule_counts = read_version_1_counts(read_table, parameters.plan)
            else:
                rule_counts = SparkBlockDataset(spark, read_table(CLASSES_DIRECTORY, BLOCK_SCHEMA))
            key_columns = serialization.deserialize_key_columns(manifest)
            learned_keys = (
                LearnedKeys(key_columns, read_table(KEYS_DIRECTORY, KEYS_SCHEMA)) if key_columns else None
            )
        config = ExecutionConfig.from_session(spark)
        is_small = config.fits_on_driver(parameters.table_row_count, len(parameters.plan.dependencies))
        return cls(
            settings=serialization.deserialize_settings(manifest),
            parameters=parameters,
            rule_counts=rule_counts.collect_to_driver() if is_small else rule_counts,
            partition_counts=serialization.deserialize_partition_counts(manifest),
            batches=serialization.deserialize_batches(manifest),
            generator_weights=generator_weights,
            training_summary=serialization.deserialize_training_summary(manifest),
            source_directory=paths.resolve_path(path),
            learned_keys=learned_keys.collect_to_driver() if learned_keys and is_small else learned_keys,
        )


def read_manifest(path: str) -> dict[str, Any]:
    """Return the validated manifest of the model in the directory `path`."""
    remedy = "Pass the directory that `garf learn` wrote, or the model/ of an output directory."
    return read_validated_manifest(
        path, MANIFEST_FILE, serialization.FORMAT_NAME, serialization.FORMAT_VERSION, "model", remedy
    )


def read_parameters(path: str, manifest: dict[str, Any]) -> ModelParameters:
    """Return the parameters of the model in the directory `path`, given its `manifest`, without Spark."""
    with _wrap_read_errors(path):
        stored_lexicon = json.loads(files.read_bytes(paths.join_path(path, LEXICON_FILE)))
        return serialization.deserialize_parameters(manifest, stored_lexicon)


def _read_table(spark: SparkSession, model_directory: str, table_name: str, schema: str) -> DataFrame:
    directory = paths.join_path(model_directory, table_name)
    if not any(file_name.endswith(".parquet") for file_name in files.list_directory(directory)):
        raise OSError(f"{table_name} is empty")
    return files.create_spark_reader(spark).schema(schema).parquet(paths.to_spark_path(directory))


@contextmanager
def _wrap_read_errors(path: str) -> Iterator[None]:
    """Raise GarfError for a missing or malformed file of the model in `path`."""
    try:
        yield
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise GarfError(
            f"The model in {path} is damaged ({error}). Copy it again, or learn a new one."
        ) from error
