"""The jars, confs and Spark version that Delta Lake and Iceberg tables need."""

import os
from pathlib import Path

import pytest

from garf_spark.commands.submit import exec_spark_submit
from garf_spark.core.errors import GarfError
from garf_spark.lake.identifiers import CATALOG, DELTA, ICEBERG, TableIdentifier
from garf_spark.launch.iceberg_spark import ICEBERG_SPARK_VERSION
from garf_spark.launch.lake_jars import (
    DELTA_CATALOG,
    DELTA_EXTENSION,
    build_lake_options,
    select_maven_package,
)
from garf_spark.launch.user_config import read_user_config

ICEBERG_CATALOG_CONF = "spark.sql.catalog.ice=org.apache.iceberg.spark.SparkCatalog"
DELTA_TABLE = TableIdentifier(DELTA, "/t")


def create_fake_spark_home(directory, *jar_names):
    """Create the empty jars `jar_names` in `directory`, and return its path."""
    (directory / "jars").mkdir(parents=True)
    for jar_name in jar_names:
        (directory / "jars" / jar_name).touch()
    return str(directory)


@pytest.fixture
def format_lake_options(tmp_path):
    """A function that returns the options for a table as one string. The jar cache is already populated."""
    spark_home = create_fake_spark_home(
        tmp_path / "spark", "spark-core_2.13-4.1.4.jar", "slf4j-api-2.0.17.jar"
    )
    for lake_format in (DELTA, ICEBERG):
        jar_directory = (
            tmp_path / "garf-spark" / select_maven_package(lake_format, spark_home).replace(":", "_")
        )
        jar_directory.mkdir(parents=True)
        (jar_directory / f"org_{lake_format}-1.0.jar").touch()
        (jar_directory / "org.slf4j_slf4j-api-2.0.13.jar").touch()

    def format_lake_options(table, *user_options):
        user_config = read_user_config(
            user_options, {"SPARK_HOME": spark_home, "XDG_CACHE_HOME": str(tmp_path)}
        )
        return " ".join(build_lake_options([table], user_config, 1 << 30))

    return format_lake_options


@pytest.mark.parametrize(
    ("core_version", "expected_delta", "expected_iceberg"),
    [
        ("2.13-4.1.4", "delta-spark_4.1_2.13:4.", "runtime-4.1_2.13:"),
        ("2.13-4.0.0", "delta-spark_2.13:4.0.", "runtime-4.0_2.13:"),
        ("2.12-3.5.7", "delta-spark_2.12:3.3.", "runtime-3.5_2.12:"),
        ("2.12-3.5.0", "delta-spark_2.12:3.2.", "runtime-3.5_2.12:"),
    ],
)
def test_packages_match_the_installed_spark(tmp_path, core_version, expected_delta, expected_iceberg):
    spark_home = create_fake_spark_home(tmp_path, f"spark-core_{core_version}.jar")
    assert expected_delta in select_maven_package(DELTA, spark_home)
    assert expected_iceberg in select_maven_package(ICEBERG, spark_home)


def test_newest_spark_supports_delta_and_iceberg_error_names_a_compatible_version(tmp_path):
    spark_home = create_fake_spark_home(tmp_path, "spark-core_2.13-4.3.0.jar")
    assert "delta-spark_4.3_2.13:4." in select_maven_package(DELTA, spark_home)
    with pytest.raises(GarfError, match=f"pyspark=={ICEBERG_SPARK_VERSION}"):
        select_maven_package(ICEBERG, spark_home)


def test_unknown_spark_version_is_rejected(tmp_path):
    with pytest.raises(GarfError, match="--packages"):
        select_maven_package(DELTA, create_fake_spark_home(tmp_path, "spark-core_2.13-9.0.0.jar"))


@pytest.mark.parametrize(
    ("requested_version", "expected_program"), [("", "spark-submit.sh"), ("4.3.0", "spark-submit")]
)
def test_submit_script_restarts_for_iceberg_unless_a_spark_version_is_requested(
    monkeypatch, requested_version, expected_program
):
    def exit_with_call(program, arguments, environ):
        raise SystemExit(Path(program).name, environ["GARF_SPARK"])

    monkeypatch.setattr(os, "execve", exit_with_call)
    monkeypatch.setenv("GARF_SPARK", requested_version)
    monkeypatch.delenv("SPARK_HOME", raising=False)
    command_line = f"--input ice.db.t --output o --conf {ICEBERG_CATALOG_CONF} --jars iceberg-spark.jar"
    with pytest.raises(SystemExit) as exit_info:
        exec_spark_submit(".", command_line.split())
    assert exit_info.value.args == (expected_program, requested_version or ICEBERG_SPARK_VERSION)


def test_delta_options_extend_user_jars_and_extensions(format_lake_options):
    options = format_lake_options(DELTA_TABLE, "--jars", "user.jar", "--conf", "spark.sql.extensions=User")
    assert "--jars user.jar,/" in options
    assert "org_delta" in options
    assert "slf4j" not in options
    assert f"extensions=User,{DELTA_EXTENSION}" in options
    assert DELTA_CATALOG in options


def test_user_package_catalog_and_remote_server_take_precedence(format_lake_options):
    options = ["--packages", "io.delta:delta-spark_2.13:4.0.1", "-c", "spark.sql.catalog.spark_catalog=User"]
    options += ["-c", "spark.databricks.delta.snapshotPartitions=7"]
    assert format_lake_options(DELTA_TABLE, *options) == f"--conf spark.sql.extensions={DELTA_EXTENSION}"
    assert format_lake_options(DELTA_TABLE, "--remote", "sc://127.0.0.1") == ""


def test_table_name_selects_the_jars_of_its_catalog(format_lake_options):
    catalog_options = ["-c", ICEBERG_CATALOG_CONF, "-c", "spark.sql.catalog.pg=Jdbc"]
    assert "org_iceberg" in format_lake_options(TableIdentifier(CATALOG, "ice.db.t"), *catalog_options)
    assert "org_delta" in format_lake_options(TableIdentifier(CATALOG, "db.t"), *catalog_options)
    assert format_lake_options(TableIdentifier(CATALOG, "pg.db.t"), *catalog_options) == ""
