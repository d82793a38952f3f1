"""The checks that keep a job from overwriting its input, or files that garf did not write."""

from __future__ import annotations

import json
from collections.abc import Collection
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial

from garf_spark.core.errors import GarfError
from garf_spark.storage.files import UNFINISHED_PREFIX, list_directory, path_exists, read_bytes
from garf_spark.storage.paths import is_within_directory, join_path
from garf_spark.storage.publishing import stage_directory, validate_replaceable

_IGNORED_ENTRIES = (".DS_Store",)


@dataclass(frozen=True)
class OutputFormat:
    """How to recognize the output directory of one command.

    Attributes:
        name: The "format" value in the marker file.
        marker_file: The JSON file that is published last. Its "files" and "cleaned" values, where present,
            name further entries of the directory.
        fixed_entries: The entries that the directory may contain although the marker does not name them.
    """

    name: str
    marker_file: str
    fixed_entries: tuple[str, ...] = ()


def validate_no_overlap(output_path: str, read_path: str, role: str) -> None:
    """Reject an `output_path` in, at or above `read_path`, which the job reads as its `role` ("input")."""
    if is_within_directory(output_path, read_path) or is_within_directory(read_path, output_path):
        raise GarfError(f"{output_path} overlaps the {role} {read_path}. Choose a separate directory.")


def validate_output_directory(path: str, overwrite: bool, output_format: OutputFormat) -> None:
    """Raise GarfError unless a job may publish its result as `path`.

    Args:
        path: The output directory. It is accepted if it is missing or empty.
        overwrite: Also accept a directory that contains an earlier result and nothing else.
        output_format: The format that such a result must have.
    """
    validate_replaceable(path, overwrite, output_format.marker_file)
    marker_path = join_path(path, output_format.marker_file)
    if not path_exists(marker_path):
        return
    marker = json.loads(read_bytes(marker_path))
    if marker["format"] != output_format.name:
        raise GarfError(f"{path} contains the result of another garf command. Choose another path.")
    listed_entries = [*marker.get("files", ()), marker.get("cleaned")]
    validate_no_foreign_entries(
        path, [output_format.marker_file, *output_format.fixed_entries, *listed_entries]
    )


def validate_no_foreign_entries(directory: str, expected_entries: Collection[str | None]) -> None:
    """Reject a `directory` with an entry that is neither temporary nor one of `expected_entries`."""
    for name in list_directory(directory):
        if name not in (*expected_entries, *_IGNORED_ENTRIES) and not name.startswith(UNFINISHED_PREFIX):
            raise GarfError(
                f"{directory} contains {name!r}, which garf did not write. Move it, or choose another path."
            )


def stage_output_directory(
    path: str, overwrite: bool, output_format: OutputFormat
) -> AbstractContextManager[str]:
    """Yield a temporary directory that replaces `path` on success, and is deleted on failure.

    `overwrite` and `output_format` are validated on entry, and again before the publication.
    """
    validate_target = partial(validate_output_directory, path, overwrite, output_format)
    return stage_directory(path, [output_format.marker_file], validate_target)
