"""JSON Lines input: a file or a directory. Like CSV it is parsed once, into Parquet in the scratch directory.

Spark's own reader and writer would sort the keys, drop the nulls and round the numbers. Here each file is
copied with its repairs, so the rows of a directory have positions too, numbered across its files.
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import asdict
from itertools import accumulate, islice
from typing import TYPE_CHECKING, Any

from garf_spark.core.errors import GarfError
from garf_spark.core.field_paths import FieldPath, iterate_leaves, name_paths
from garf_spark.core.settings import Settings
from garf_spark.execution.limits import validate_column_count
from garf_spark.formats.column_names import deduplicate_column_names
from garf_spark.formats.io_config import IoConfig
from garf_spark.formats.json_file import (
    JsonFile,
    get_presence_column_name,
    get_scratch_column_name,
    read_members,
)
from garf_spark.formats.json_statistics import JsonStatistics, KeyStatistics
from garf_spark.formats.listing import FileListing
from garf_spark.formats.patches import PatchReader, RepairedTable
from garf_spark.formats.source import FileSource
from garf_spark.formats.text_io import get_extension
from garf_spark.storage import files
from garf_spark.storage.paths import join_path, to_spark_path

if TYPE_CHECKING:
    from pyspark.sql import Column, DataFrame, SparkSession

JSON_EXTENSIONS = ("jsonl", "ndjson", "json")
_MAX_SAMPLED_FILES = 1_000


class JsonSource(FileSource):
    """`columns` starts with the keys of a sample, and has all keys after `read_table`.

    Attributes:
        reads_structs: Whether nested objects become structs. Otherwise they are binary, as arrays are.
    """

    def __init__(self, listing: FileListing, settings: Settings, config: IoConfig) -> None:
        super().__init__(listing, [], get_extension(listing.file_paths[0], JSON_EXTENSIONS), config)
        self.reads_structs = True
        self._encoding = settings.encoding
        self._set_columns(self._sample_lines())
        self._validate_partitions_unchanged(settings.columns)

    def _sample_lines(self) -> JsonStatistics:
        """Return the statistics of the first lines, to validate the settings before Spark starts."""
        statistics = JsonStatistics()
        for path in islice(self.listing.file_paths, _MAX_SAMPLED_FILES):
            for _, block, _ in JsonFile(path, self._encoding, self.config).read_blocks():
                all_keys = statistics.lines.children.keys() | block.members_by_key.keys()
                validate_column_count(len(all_keys), self.listing.path)
                statistics.merge_statistics(read_members(block)[0])
                if all_keys and statistics.size_bytes > self.config.json_sample_bytes:
                    return statistics
        if not statistics.lines.children:
            raise GarfError(f"{self.listing.path} contains no keys. Write one JSON object on each line.")
        return statistics

    def _set_columns(self, statistics: JsonStatistics) -> None:
        partition_columns = self.listing.partition_columns
        self._statistics = statistics
        keys = [key for key in statistics.lines.children if key not in partition_columns]
        validate_column_count(len(keys) + len(partition_columns), self.listing.path)
        self.data_columns = deduplicate_column_names(keys, partition_columns)
        self.columns = [*self.data_columns, *partition_columns]
        self.position_column = self.get_unused_column_name("_garf_position")
        self._key_by_column = dict(zip(self.data_columns, keys, strict=True))
        fields = ((name, statistics.lines.children[key]) for name, key in self._key_by_column.items())
        self._leaves = dict(
            iterate_leaves(fields, lambda node: node.list_fields() if self.reads_structs else [])
        )
        self.leaf_paths = [*self._leaves, *((name,) for name in partition_columns)]

    def _get_keys(self, path: FieldPath) -> FieldPath:
        """Return the JSON keys for `path`, whose column name may differ from its key."""
        return (self._key_by_column[path[0]], *path[1:])

    def _read_dataframe(self, spark: SparkSession, scratch: str) -> DataFrame:
        from pyspark.sql import functions as F
        from pyspark.sql.types import StructType

        directory = join_path(scratch, "input")
        file_statistics = self._convert_to_parquet(spark, directory)
        offsets = accumulate((statistics.row_count for statistics in file_statistics), initial=0)
        self._offset_by_path = dict(zip(self.listing.file_paths, offsets, strict=False))
        total_statistics = JsonStatistics()
        for statistics in file_statistics:
            total_statistics.merge_statistics(statistics)
        self._set_columns(total_statistics)
        self._note_renamed_columns(list(self._key_by_column.values()))

        schema = StructType()

        def read_scratch_column(name: str, type_name: str) -> Column:
            schema.add(name, type_name)
            return F.col(name)

        def build_column(path: FieldPath) -> Column:
            keys = self._get_keys(path)
            key_statistics = total_statistics.lines.get_descendant(keys)
            if path in self._leaves:
                values = read_scratch_column(get_scratch_column_name(keys), "string")
                # Rules ignore binary columns.
                return values.cast("binary") if key_statistics.nested_count else values
            struct = F.struct(*(build_column((*path, key)).alias(key) for key in key_statistics.children))
            return F.when(read_scratch_column(get_presence_column_name(keys), "boolean"), struct)

        columns = [build_column((name,)) for name in self.data_columns]
        columns += [
            read_scratch_column(f"p{level}", "string") for level in range(len(self.listing.partition_columns))
        ]
        file_offsets = F.split(F.lit(",".join(map(str, self._offset_by_path.values()))), ",").cast(
            "array<long>"
        )
        file_index = read_scratch_column("file", "long").cast("int")
        columns.append(file_offsets[file_index] + read_scratch_column("row", "long"))
        dataframe = files.create_spark_reader(spark).schema(schema).parquet(to_spark_path(directory))
        return dataframe.select(*columns).toDF(*self.columns, str(self.position_column))

    def _convert_to_parquet(self, spark: SparkSession, directory: str) -> list[JsonStatistics]:
        """Convert every file to Parquet under `directory`, and return the statistics of each."""
        encoding = self._encoding
        config = self.config
        files.create_directory(directory)
        index_by_path = {path: index for index, path in enumerate(self.listing.file_paths)}
        # Partition columns are named by level, because one could be called `file` or `row`.
        partition_directories = [
            [f"p{level}={name.partition('=')[2]}" for level, name in enumerate(path.split("/")[:-1])]
            for path in self.listing.relative_paths or [""]
        ]
        pairs = [
            (path, join_path(directory, *partition_directories[index], f"file{index}"))
            for path, index in index_by_path.items()
        ]

        def convert_file(path: str, prefix: str) -> dict[str, Any]:
            return asdict(JsonFile(path, encoding, config).convert_to_parquet(prefix, index_by_path[path]))

        return [
            JsonStatistics(result["size_bytes"], KeyStatistics.from_dict(result["lines"]))
            for result in self._map_file_pairs(spark, convert_file, pairs)
        ]

    def _write_repaired(self, repaired: RepairedTable, target: str, scratch: str) -> None:
        self._validate_partitions_unchanged(repaired.changed_columns)
        encoding = self._encoding
        config = self.config
        offset_by_path = self._offset_by_path
        statistics = self._statistics
        patches = PatchReader(repaired, statistics.row_count, statistics.size_bytes, scratch, config)
        keys_by_column = {
            name: (self._get_keys(path), self._leaves[path].unquoted_margin > 0)
            for name, path in name_paths(self.leaf_paths).items()
            if path in self._leaves
        }

        def patch_file(path: str, target_path: str) -> None:
            file = JsonFile(path, encoding, config)
            file.copy_with_patches(target_path, keys_by_column, patches, offset_by_path[path])

        self._copy_files(repaired.dataframe.sparkSession, patch_file, target)

    def _validate_partitions_unchanged(self, changed_columns: Collection[str]) -> None:
        for name in self.listing.partition_columns:
            if name in changed_columns:
                raise GarfError(
                    f"{name!r} is a partition column of {self.listing.path}, and JSON lines are not moved "
                    "between files. Remove it from --columns."
                )
