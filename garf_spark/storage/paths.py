"""Normalization of local paths and URIs. Paths are strings, because `pathlib` collapses a URI's slashes."""

from __future__ import annotations

import os
import posixpath
import re
from pathlib import Path

_URI_PATTERN = re.compile(r"([A-Za-z][A-Za-z0-9+.-]+):(?=/)(?://([^/]*))?(.*)", re.DOTALL)


def is_local_path(path: str) -> bool:
    """Return whether `path` has no scheme, or the scheme `file`."""
    return path.startswith("file:") or not _URI_PATTERN.match(path)


def get_scheme(path: str) -> str:
    """Return the lowercase URI scheme of `path`, or "file" if it has none."""
    match = _URI_PATTERN.match(path)
    return match[1].lower() if match else "file"


def to_absolute_path(path: str) -> str:
    """Make `path` independent of the working directory, without resolving symbolic links."""
    path = re.sub(r"^dbfs:/+(?=Volumes/)", "/", os.fspath(path))
    if is_local_path(path):
        # pathlib would drop a trailing slash, and raise for a file name such as `~draft.csv`.
        expanded_path = os.path.expanduser(re.sub(r"^file:(//)?", "", path))  # noqa: PTH111
        return posixpath.join(Path.cwd(), expanded_path)
    scheme, authority, inner_path = split_uri(path)
    return f"{scheme}:{'//' + authority if authority else ''}{inner_path}"


def split_uri(uri: str) -> tuple[str, str, str]:
    """Return the scheme, authority and path of `uri`. As in Hadoop, `%`, `?` and `#` are literal."""
    match = _URI_PATTERN.match(uri)
    assert match
    return match[1], match[2] or "", posixpath.normpath("/" + match[3].lstrip("/"))


def resolve_path(path: str) -> str:
    """Return the canonical form of `path`: no trailing slash and, if it is local, no symbolic link."""
    path = to_absolute_path(path)
    return os.path.realpath(path) if is_local_path(path) else path


def is_within_directory(path: str, directory: str) -> bool:
    """Return whether `path` is `directory` or one of its descendants."""
    return join_path(resolve_path(path), "").startswith(join_path(resolve_path(directory), ""))


def to_spark_path(path: str) -> str:
    """Qualify `path` for Spark, whose default file system need not be the local one."""
    path = resolve_path(path)
    # Databricks resolves its volumes only without a scheme.
    return "file://" + path if is_local_path(path) and not path.startswith("/Volumes/") else path


def join_path(path: str, *names: str) -> str:
    """Append the components `names` to `path`."""
    return "/".join([os.fspath(path).rstrip("/"), *names])
