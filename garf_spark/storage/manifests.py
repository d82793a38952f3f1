"""The JSON file that names the format and version of a saved model, estimator or pipeline."""

from __future__ import annotations

import json
from typing import Any

from garf_spark.core.errors import GarfError
from garf_spark.storage import files, paths


def read_validated_manifest(
    directory: str, file_name: str, format_name: str, max_version: int, content_name: str, remedy: str
) -> dict[str, Any]:
    """Read a manifest, and raise GarfError unless it has a supported format and version.

    Args:
        directory: The directory of the saved object.
        file_name: The manifest's name in `directory`.
        format_name: The expected value of the key `format`.
        max_version: The highest supported value of the key `version`.
        content_name: The kind of object, such as "model", for error messages.
        remedy: The sentence that ends the error message if `directory` has no such manifest.
    """
    try:
        manifest: dict[str, Any] = json.loads(files.read_bytes(paths.join_path(directory, file_name)))
        has_expected_format = manifest["format"] == format_name
        version = int(manifest["version"])
    except (OSError, ValueError, KeyError, TypeError):
        has_expected_format = False
    if not has_expected_format:
        raise GarfError(f"{directory} holds no {content_name}. {remedy}")
    if version > max_version:
        raise GarfError(
            f"The {content_name} in {directory} has format version {version}, "
            f"and this garf-spark reads up to {max_version}. Upgrade garf-spark."
        )
    return manifest
