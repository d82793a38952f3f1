"""All-or-nothing replacement of a result directory: staging, backup, and recovery after a kill.

A marker is a file whose presence tells a reader that its directory is complete. Markers are moved out first
and moved in last.
"""

from __future__ import annotations

import json
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress

from garf_spark.core.errors import GarfError
from garf_spark.storage import files
from garf_spark.storage.files import UNFINISHED_PREFIX
from garf_spark.storage.locking import lock_directory
from garf_spark.storage.paths import join_path, resolve_path
from garf_spark.storage.shared_access import validate_shared_directory
from garf_spark.storage.spark_session import get_active_session

# Inside a result directory: the next result, the previous one while it is replaced, and the lock files.
STAGE_PREFIX = UNFINISHED_PREFIX + "output-"
_BACKUP_PREFIX = UNFINISHED_PREFIX + "earlier-"
_LOCK_PREFIX = UNFINISHED_PREFIX + "lock-"
# Inside a complete backup: the entries that replace it, in the order of their publication.
_NEW_ENTRIES = UNFINISHED_PREFIX + "entries.json"
# The markers of nested directories, from the innermost to the outermost.
_COMMIT_MARKERS = ("_delta_log", "_SUCCESS", "manifest.json")


def validate_replaceable(path: str, overwrite: bool, marker: str) -> None:
    """Raise a GarfError if `path` is not empty, unless `overwrite` is set and garf wrote its `marker`."""
    recover_interrupted_publication(path, [marker])
    if not files.path_exists(path) or _is_empty_directory(path):
        return
    if not _has_garf_marker(path, marker):
        raise GarfError(f"{path} exists and is not an earlier result of garf. Choose another path.")
    if not overwrite:
        raise GarfError(
            f"{path} contains an earlier result. Choose another path, or replace it with --overwrite."
        )


def stage_result_directory(
    path: str, overwrite: bool, marker: str, precondition: Callable[[], None] | None = None
) -> AbstractContextManager[str]:
    """Yield a staging directory that becomes `path` on success, and is deleted on failure.

    Args:
        path: The result directory.
        overwrite: Whether a previous result in `path` may be replaced.
        marker: The JSON file that identifies a result, by a "format" that starts with "garf-".
        precondition: Raises if `path` must not be replaced.
    """

    def validate_target() -> None:
        validate_replaceable(path, overwrite, marker)
        if precondition:
            precondition()

    return stage_directory(path, [marker], validate_target)


@contextmanager
def stage_directory(
    path: str,
    markers: Sequence[str],
    validate_target: Callable[[], None],
    get_retained_name: Callable[[str], str | None] = lambda stage: None,
) -> Iterator[str]:
    """Yield a staging directory whose content replaces that of `path`. A failure leaves `path` unchanged.

    Args:
        path: The result directory.
        markers: The files, relative to the staging directory, that are published last, in this order.
        validate_target: Raises if `path` must not be replaced. It runs first, and again under the lock.
        get_retained_name: Given the finished staging directory, names an entry of `path` to leave as it is.
    """
    validate_target()
    path = resolve_path(path)
    is_new = not files.path_exists(path)
    suffix = uuid.uuid4().hex[:8]
    # An existing directory may be a mount point or a working directory, so it is never renamed.
    is_renamed = is_new and files.supports_directory_rename(path)
    stage = f"{path}.{UNFINISHED_PREFIX}{suffix}" if is_renamed else join_path(path, STAGE_PREFIX + suffix)
    try:
        # With default permissions, because it becomes the result.
        files.create_directory(stage)
    except OSError as error:
        raise GarfError(f"Cannot write to {path}: {error}. Choose another path.") from error
    try:
        validate_shared_directory(get_active_session(), stage)
        yield stage
        if is_renamed and not files.path_exists(path):
            # This fails if another run has published there since the existence check.
            files.move_path(stage, path)
            return
        with _lock_and_recover(path, markers):
            validate_target()
            _replace_entries(stage, path, markers, get_retained_name(stage))
    finally:
        with suppress(OSError):
            files.delete_path(stage)
            if is_new and files.is_directory(path) and not files.list_directory(path):
                files.delete_path(path)


def recover_interrupted_publication(path: str, markers: Sequence[str]) -> None:
    """Wait for a run that is publishing to `path`. If it was killed, restore the result, `markers` last."""
    if files.is_directory(path) and any(
        name.startswith(_BACKUP_PREFIX) for name in files.list_directory(path)
    ):
        with _lock_and_recover(path, markers):
            pass


def read_marker(path: str, marker: str) -> bytes | None:
    """Return the content of the `marker` of the result in `path`, or None if there is no result."""
    recover_interrupted_publication(path, [marker])
    try:
        return files.read_bytes(join_path(path, marker))
    except (FileNotFoundError, NotADirectoryError):
        return None


def _is_empty_directory(path: str) -> bool:
    """Return whether `path` is a directory with no entries except temporary ones."""
    return files.is_directory(path) and all(
        name.startswith(UNFINISHED_PREFIX) for name in files.list_directory(path)
    )


def _has_garf_marker(path: str, marker: str) -> bool:
    try:
        return bool(json.loads(files.read_bytes(join_path(path, marker)))["format"].startswith("garf-"))
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return False


@contextmanager
def _lock_and_recover(path: str, markers: Sequence[str]) -> Iterator[None]:
    file_system, inner_path = files.resolve_file_system(path)
    with lock_directory(file_system, inner_path, _LOCK_PREFIX):
        for name in files.list_directory(path):
            if name.startswith(_BACKUP_PREFIX):
                _resolve_backup(join_path(path, name), path, markers)
        yield


def _replace_entries(stage: str, path: str, markers: Sequence[str], retained_name: str | None) -> None:
    """Move the previous result to a backup, markers first, and delete it once the new one is complete."""
    backup = join_path(path, _BACKUP_PREFIX + uuid.uuid4().hex[:8])
    new_entries = _list_entries(stage, markers)
    try:
        for entry in reversed(_list_entries(path, markers, retained_name)):
            files.move_path(join_path(path, entry), join_path(backup, entry))
        # Moving files one by one leaves their directories.
        for name in files.list_directory(path):
            if name != retained_name and not name.startswith(UNFINISHED_PREFIX):
                files.delete_path(join_path(path, name))
        files.write_bytes(join_path(stage, _NEW_ENTRIES), json.dumps(new_entries).encode())
        files.move_path(join_path(stage, _NEW_ENTRIES), join_path(backup, _NEW_ENTRIES))
        for entry in new_entries:
            files.move_path(join_path(stage, entry), join_path(path, entry))
    finally:
        # If this fails too, the next run on `path` repeats it.
        with suppress(OSError):
            _resolve_backup(backup, path, markers)


def _resolve_backup(backup: str, path: str, markers: Sequence[str]) -> None:
    """Delete `backup` if the new result is complete, and otherwise restore it. Each step is idempotent."""
    if not files.path_exists(backup):
        return
    entry_list_path = join_path(backup, _NEW_ENTRIES)
    if files.path_exists(entry_list_path):
        new_entries = json.loads(files.read_bytes(entry_list_path))
        if new_entries and files.path_exists(join_path(path, new_entries[-1])):
            obsolete_paths = [
                join_path(backup, name) for name in files.list_directory(backup) if name != _NEW_ENTRIES
            ]
        else:
            top_level_names = {entry.partition("/")[0] for entry in new_entries}
            obsolete_paths = [join_path(path, name) for name in (*reversed(new_entries), *top_level_names)]
        for obsolete_path in (*obsolete_paths, entry_list_path):
            files.delete_path(obsolete_path)
    # On an object store, a directory ceases to exist with its last file.
    for entry in _list_entries(backup, markers) if files.path_exists(backup) else ():
        files.move_path(join_path(backup, entry), join_path(path, entry))
    files.delete_path(backup)


def _list_entries(directory: str, markers: Sequence[str], skipped_name: str | None = None) -> list[str]:
    """List the entries of `directory` that move atomically, with each marker after the files it commits."""
    entries = [
        name
        for name in files.list_directory(directory)
        if name != skipped_name and not name.startswith(UNFINISHED_PREFIX)
    ]
    if not files.supports_directory_rename(directory):
        entries = [file for name in entries for file in _list_files(directory, name)]

    def rank_entry(entry: str) -> tuple[list[bool], list[bool], str]:
        has_marker = [join_path(marker, "").startswith(join_path(entry, "")) for marker in reversed(markers)]
        return has_marker, [marker in entry.split("/") for marker in reversed(_COMMIT_MARKERS)], entry

    return sorted(entries, key=rank_entry)


def _list_files(directory: str, name: str) -> list[str]:
    path = join_path(directory, name)
    if not files.is_directory(path):
        return [name]
    return [join_path(name, file) for file in files.list_file_sizes(path)]
