"""Selection of a Java that can run the installed Spark."""

import pytest

from garf_spark.core.errors import GarfError
from garf_spark.launch.java import find_java_home


def create_fake_java(home, version):
    """Create a `java` program in `home` that only prints `version`, and return `home`."""
    program = home / "bin/java"
    program.parent.mkdir(parents=True)
    program.write_text(f"#!/bin/sh\necho 'openjdk version \"{version}\"' >&2\n")
    program.chmod(0o755)
    return home


@pytest.fixture
def java_home(tmp_path, monkeypatch):
    """The value of JAVA_HOME, a directory that does not exist yet."""
    monkeypatch.setenv("JAVA_HOME", str(tmp_path / "default"))
    return tmp_path / "default"


@pytest.mark.parametrize(
    ("spark_version", "java_version", "expected_message"),
    [
        ("4.3.0", None, "not found.*Install Java 25"),
        ("4.3.0", "1.8.0_9", "Java 8.*Install Java 25"),
        ("4.1.4", "25.0.1", "Java 25.*Install Java 17"),
    ],
)
def test_missing_or_incompatible_java_error_names_the_version_to_install(
    java_home, spark_version, java_version, expected_message
):
    if java_version:
        create_fake_java(java_home, java_version)
    with pytest.raises(GarfError, match=expected_message):
        find_java_home(spark_version, installations=[])


def test_older_java_is_selected_only_if_spark_requires_it(java_home, tmp_path):
    create_fake_java(java_home, "25.0.1")
    installations = [
        create_fake_java(tmp_path / version, version) for version in ("1.8.0_9", "17.0.2", "21.0.5")
    ]
    assert find_java_home("4.3.0", installations) == str(java_home)
    assert find_java_home("4.1.4", installations) == str(tmp_path / "17.0.2")
