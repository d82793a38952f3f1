"""A temporary directory for the intermediate data of one run."""

from __future__ import annotations

import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from garf_spark.core.errors import GarfError
from garf_spark.storage.files import UNFINISHED_PREFIX, delete_path
from garf_spark.storage.paths import join_path, resolve_path
from garf_spark.storage.shared_access import create_shared_private_directory


@contextmanager
def create_scratch_directory(parent: str) -> Iterator[str]:
    """Yield a new private directory in `parent`, and delete it on exit."""
    directory = join_path(resolve_path(parent), f"{UNFINISHED_PREFIX}{uuid.uuid4().hex[:8]}")
    try:
        create_shared_private_directory(directory)
    except OSError as error:
        raise GarfError(f"Cannot write to {parent}: {error}. Give another directory as --scratch.") from error
    try:
        yield directory
    finally:
        with suppress(OSError):
            delete_path(directory)
