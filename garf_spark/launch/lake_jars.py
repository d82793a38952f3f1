"""The jars and confs that Delta Lake and Iceberg need. The user's own take precedence."""

from __future__ import annotations

import re
import subprocess
import sys
import tempfile
from collections.abc import Collection, Sequence
from pathlib import Path

from garf_spark.core.errors import GarfError
from garf_spark.lake.identifiers import CATALOG, DELTA, ICEBERG, TableIdentifier, split_qualified_name
from garf_spark.launch.defaults import SMALL_INPUT_BYTES
from garf_spark.launch.iceberg_spark import ICEBERG_SPARK_VERSION, is_iceberg_supported
from garf_spark.launch.resources import get_core_count
from garf_spark.launch.user_config import UserSparkConfig, format_conf_options

DELTA_EXTENSION = "io.delta.sql.DeltaSparkSessionExtension"
DELTA_CATALOG = "org.apache.spark.sql.delta.catalog.DeltaCatalog"

# (minimum Spark version, Maven coordinates), newest first. An empty template means that no release is known.
_PACKAGE_TEMPLATES: dict[str, list[tuple[tuple[int, ...], str]]] = {
    DELTA: [
        ((4, 4), ""),
        ((4, 3), "io.delta:delta-spark_{spark}_{scala}:4.5.0"),
        ((4, 0, 1), "io.delta:delta-spark_{spark}_{scala}:4.4.1"),
        ((4, 0), "io.delta:delta-spark_{scala}:4.0.0"),
        ((3, 5, 6), "io.delta:delta-spark_{scala}:3.3.3"),
        ((3, 5), "io.delta:delta-spark_{scala}:3.2.0"),
    ],
    ICEBERG: [((3, 5), "org.apache.iceberg:iceberg-spark-runtime-{spark}_{scala}:1.12.0")],
}
_JAR_PATTERN_BY_FORMAT = {DELTA: r"delta-(spark|core)|/delta/", ICEBERG: r"iceberg-spark|/iceberg/"}
_JAR_CONFS = ("spark.jars", "spark.jars.packages", "spark.driver.extraClassPath")
_RESOLVER_CONFS = ("spark.jars.repositories", "spark.jars.ivySettings")


def build_lake_options(
    tables: Sequence[TableIdentifier], user_config: UserSparkConfig, input_bytes: int
) -> list[str]:
    """Return the spark-submit options that `tables`, of `input_bytes` in size, need beyond `user_config`.

    They must follow the user's options, because they repeat and extend the user's lists.
    """
    lake_formats = detect_lake_formats(tables, user_config)
    options = []
    missing_formats = [name for name in sorted(lake_formats) if not _is_on_class_path(name, user_config)]
    if jars := [jar for name in missing_formats for jar in resolve_jars(name, user_config)]:
        options += ["--jars", _extend_list_conf(user_config, "spark.jars", jars)]
    if DELTA in lake_formats:
        options += format_conf_options(_build_delta_confs(user_config, input_bytes))
    return options


def detect_lake_formats(tables: Sequence[TableIdentifier], user_config: UserSparkConfig) -> set[str]:
    """Return the formats of `tables`, or none if `user_config` selects a remote Spark Connect server."""
    if user_config.is_remote:
        return set()
    return {lake_format for table in tables if (lake_format := _infer_lake_format(table, user_config))}


def select_maven_package(lake_format: str, spark_home: str) -> str:
    """Return the Maven coordinates of `lake_format` for the Spark and Scala versions in `spark_home`."""
    bundled_jars = " ".join(_list_bundled_jars(spark_home))
    if core_jar := re.search(r"spark-core_([\d.]+)-((\d+\.\d+)\.\d+)", bundled_jars):
        scala_version, spark_version, spark_release = core_jar.groups()
        if template := _find_package_template(lake_format, spark_version):
            return template.format(spark=spark_release, scala=scala_version)
    remedy = "Give one with --packages or --jars"
    if lake_format == ICEBERG:
        remedy += f", or use pyspark=={ICEBERG_SPARK_VERSION}, as ./spark-submit.sh does"
    raise GarfError(f"No release of {lake_format.title()} is known for the Spark in {spark_home}. {remedy}.")


def resolve_jars(lake_format: str, user_config: UserSparkConfig) -> list[str]:
    """Return the cached jars of `lake_format` for the Spark in `user_config`, downloading them on first use.

    `--packages` would print Ivy's report on every run, and add each jar to the Python workers' path.
    """
    package = select_maven_package(lake_format, user_config.spark_home)
    cache_root = Path(user_config.environment.get("XDG_CACHE_HOME") or Path.home() / ".cache", "garf-spark")
    jar_directory = cache_root / package.replace(":", "_")
    if not jar_directory.exists():
        print(f"Downloading {package} to {cache_root} ...", file=sys.stderr)
        cache_root.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache_root) as ivy_directory:
            _download_package(package, user_config, Path(ivy_directory))
            if not jar_directory.exists():
                Path(ivy_directory, "jars").rename(jar_directory)
    # Delta depends on other versions of libraries that Spark bundles.
    bundled_artifacts = {_strip_version(name) for name in _list_bundled_jars(user_config.spark_home)}
    return [
        str(jar)
        for jar in sorted(jar_directory.iterdir())
        if _strip_version(jar.name.split("_", 1)[1]) not in bundled_artifacts
    ]


def _find_package_template(lake_format: str, spark_version: str) -> str:
    if lake_format == ICEBERG and not is_iceberg_supported(spark_version):
        return ""
    version = tuple(map(int, spark_version.split(".")))
    return next((template for minimum, template in _PACKAGE_TEMPLATES[lake_format] if version >= minimum), "")


def _build_delta_confs(user_config: UserSparkConfig, input_bytes: int) -> dict[str, str]:
    confs = {}
    if "Delta" not in user_config.confs.get("spark.sql.extensions", ""):
        confs["spark.sql.extensions"] = _extend_list_conf(
            user_config, "spark.sql.extensions", [DELTA_EXTENSION]
        )
    defaults = {"spark.sql.catalog.spark_catalog": DELTA_CATALOG}
    if user_config.master.startswith("local"):
        # Delta otherwise reads even the shortest transaction log in 50 tasks, for each scan of the table.
        task_count = 1 if input_bytes <= SMALL_INPUT_BYTES else get_core_count()
        defaults["spark.databricks.delta.snapshotPartitions"] = str(task_count)
    return confs | {name: value for name, value in defaults.items() if name not in user_config.confs}


def _download_package(package: str, user_config: UserSparkConfig, ivy_directory: Path) -> None:
    """Submit an empty job, so that Spark resolves `package` into `ivy_directory`/jars."""
    empty_job = ivy_directory / "empty_job.py"
    empty_job.touch()
    confs = {name: user_config.confs[name] for name in _RESOLVER_CONFS if name in user_config.confs}
    confs |= {"spark.jars.ivy": str(ivy_directory), "spark.pyspark.driver.python": sys.executable}
    command = [
        str(Path(user_config.spark_home, "bin", "spark-submit")),
        *("--master", "local", "--packages", package, "--deploy-mode", "client"),
        *format_conf_options(confs),
        str(empty_job),
    ]
    process = subprocess.run(command, capture_output=True, text=True)
    if process.returncode:
        cause = re.search(r"Exception: (.*)", process.stderr)
        raise GarfError(
            f"Spark could not download {package}{f' ({cause[1][:200]})' if cause else ''}. "
            "Name a mirror with --repositories, or give the jars with --jars."
        )


def _infer_lake_format(table: TableIdentifier, user_config: UserSparkConfig) -> str | None:
    """For a table name, infer the format from the class of its catalog. None means neither format."""
    if table.kind != CATALOG:
        return table.kind
    default_catalog = user_config.confs.get("spark.sql.defaultCatalog", "spark_catalog")
    catalogs = [split_qualified_name(table.path_or_name)[0], default_catalog]
    catalog_classes = (user_config.confs.get(f"spark.sql.catalog.{catalog}") for catalog in catalogs)
    catalog_class = next(filter(None, catalog_classes), DELTA_CATALOG)
    if "iceberg" in catalog_class:
        return ICEBERG
    return DELTA if re.search("delta|unitycatalog", catalog_class) else None


def _is_on_class_path(lake_format: str, user_config: UserSparkConfig) -> bool:
    entries = [user_config.confs.get(name, "") for name in _JAR_CONFS]
    entries += _list_bundled_jars(user_config.spark_home)
    return any(re.search(_JAR_PATTERN_BY_FORMAT[lake_format], entry) for entry in entries)


def _extend_list_conf(user_config: UserSparkConfig, conf_name: str, items: Collection[str]) -> str:
    return ",".join(filter(None, [user_config.confs.get(conf_name), *items]))


def _list_bundled_jars(spark_home: str) -> list[str]:
    return [jar.name for jar in Path(spark_home, "jars").glob("*.jar")]


def _strip_version(jar_name: str) -> str:
    return re.sub(r"-\d[^_]*$", "", jar_name)
