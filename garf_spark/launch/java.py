"""Selection of a Java that can run Spark. It needs only the standard library, so it runs before set-up."""

from __future__ import annotations

import os
import re
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from garf_spark.core.errors import GarfError

# The Hadoop in Spark up to 4.1 calls a method that Java 23 disabled.
_MAX_JAVA_FOR_SPARK_4_1 = 22
# Glob patterns, relative to the file system's root.
_JAVA_HOME_PATTERNS = ("usr/lib/jvm/*", "Library/Java/JavaVirtualMachines/*/Contents/Home")


def find_java_home(spark_version: str, installations: Sequence[Path] | None = None) -> str:
    """Return JAVA_HOME, which may be empty, or an older installation if that Java is too new.

    Args:
        spark_version: The version of the Spark to run, such as "4.3.0".
        installations: The Java homes to fall back on. By default, those in the standard directories.

    Raises:
        GarfError: No compatible Java was found.
    """
    spark_release = tuple(map(int, spark_version.split(".")[:2]))
    supported_versions = range(
        17 if spark_release >= (4, 0) else 8,
        _MAX_JAVA_FOR_SPARK_4_1 + 1 if spark_release <= (4, 1) else sys.maxsize,
    )
    java_home = os.environ.get("JAVA_HOME", "")
    java_version = _read_java_version(java_home)
    if java_version in supported_versions:
        return java_home
    if java_version >= supported_versions.stop:
        candidates = _list_installations() if installations is None else installations
        home_by_version = {_read_java_version(home): home for home in map(str, candidates)}
        # Every Spark from 3.5 on runs on Java 17.
        if older_home := home_by_version.get(17) or home_by_version.get(21):
            return older_home
    cause = f"Spark {spark_version} does not run on Java {java_version}"
    if not java_version:
        cause = f"Java was not found{f' in JAVA_HOME ({java_home})' if java_home else ''}"
    recommended = 25 if 25 in supported_versions else 17
    raise GarfError(
        f"{cause}. Install Java {recommended} (Debian, Ubuntu: apt install "
        f"openjdk-{recommended}-jre-headless; macOS: brew install openjdk@{recommended}) "
        "and point JAVA_HOME at it."
    )


def _list_installations() -> list[Path]:
    return [home for pattern in _JAVA_HOME_PATTERNS for home in sorted(Path("/").glob(pattern))]


def _read_java_version(java_home: str) -> int:
    """Return the major version of the Java in `java_home`, or on PATH if that is empty. 0 means none."""
    program = Path(java_home, "bin", "java") if java_home else "java"
    try:
        output = subprocess.run([program, "-version"], capture_output=True, text=True).stderr
    except OSError:
        return 0
    version_match = re.search(r'version "(?:1\.)?(\d+)', output)
    return int(version_match[1]) if version_match else 0


if __name__ == "__main__":
    try:
        print(find_java_home(sys.argv[1]))
    except GarfError as error:
        print(f"garf: {error}", file=sys.stderr)
        sys.exit(error.exit_status)
