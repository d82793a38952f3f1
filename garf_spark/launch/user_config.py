"""The user's Spark configuration: spark-submit options, properties files and environment variables."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from garf_spark.core.errors import GarfError

_CONF_BY_OPTION = {
    "--master": "spark.master",
    "--remote": "spark.remote",
    "--deploy-mode": "spark.submit.deployMode",
    "--driver-memory": "spark.driver.memory",
    "--driver-java-options": "spark.driver.extraJavaOptions",
    "--driver-class-path": "spark.driver.extraClassPath",
    "--jars": "spark.jars",
    "--packages": "spark.jars.packages",
    "--repositories": "spark.jars.repositories",
}
_OPTIONS_WITH_VALUE = {
    *_CONF_BY_OPTION,
    *("-c", "--conf", "--properties-file", "--extra-properties-file", "--name", "--class", "--queue"),
    *("--exclude-packages", "--py-files", "--files", "--archives"),
    *("--driver-library-path", "--driver-cores", "--executor-cores"),
    *("--executor-memory", "--total-executor-cores", "--num-executors"),
    *("--principal", "--keytab", "--proxy-user"),
}
_OPTIONS_WITHOUT_VALUE = {"--supervise", "--load-spark-defaults", "--verbose", "-v"}
_JAVA_OPTION_VARIABLES = ("SPARK_SUBMIT_OPTS", "JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS")
_PROPERTY_PATTERN = r"^[ \t]*([\w.-]+)[ \t]*[=: \t][ \t]*(.*?)\s*$"
_SHELL_ASSIGNMENT_PATTERN = r"""^[ \t]*(?:export[ \t]+)?(\w+)=["']?(.*?)["']?\s*$"""


def split_spark_options(arguments: Sequence[str]) -> tuple[list[str], list[str]]:
    """Split `arguments` into spark-submit's options, normalized to `--name value`, and all others."""
    spark_options: list[str] = []
    job_arguments: list[str] = []
    remaining = iter(arguments)
    for argument in remaining:
        name, separator, inline_value = argument.partition("=")
        if name in _OPTIONS_WITH_VALUE:
            value = inline_value if separator else next(remaining, None)
            if value is None or (name in ("-c", "--conf") and "=" not in value):
                raise GarfError(f"{name} lacks a value. Write it as in --master yarn or --conf name=value.")
            spark_options += [name, value]
        else:
            (spark_options if argument in _OPTIONS_WITHOUT_VALUE else job_arguments).append(argument)
    return spark_options, job_arguments


@dataclass(frozen=True)
class UserSparkConfig:
    """The confs and environment variables that the user has set. They override garf's defaults."""

    confs: Mapping[str, str]
    environment: Mapping[str, str]
    has_log4j_file: bool

    @property
    def is_remote(self) -> bool:
        """Whether the session is a Spark Connect client."""
        return "spark.remote" in self.confs or "SPARK_REMOTE" in self.environment

    @property
    def is_cluster_mode(self) -> bool:
        """Whether spark-submit runs the driver on another machine."""
        return self.confs.get("spark.submit.deployMode") == "cluster"

    @property
    def spark_home(self) -> str:
        return self.environment.get("SPARK_HOME") or find_pyspark_home()

    @property
    def master(self) -> str:
        return self.confs.get("spark.master") or self.environment.get("MASTER") or "local[*]"

    @property
    def java_options(self) -> str:
        """The driver's JVM options from all sources."""
        conf_values = [self.confs.get(f"spark.driver.{kind}JavaOptions", "") for kind in ("default", "extra")]
        return " ".join([*conf_values, *(self.environment.get(name, "") for name in _JAVA_OPTION_VARIABLES)])

    @property
    def has_logging_config(self) -> bool:
        return self.has_log4j_file or "log4j" in self.java_options or "spark.log.level" in self.confs


def read_user_config(options: Sequence[str], environ: Mapping[str, str]) -> UserSparkConfig:
    """Merge the user's configuration in spark-submit's order of precedence.

    Args:
        options: The spark-submit options.
        environ: The environment variables, which also locate spark-defaults.conf and spark-env.sh.
    """
    spark_home = environ.get("SPARK_HOME") or find_pyspark_home()
    conf_directory = Path(environ.get("SPARK_CONF_DIR") or Path(spark_home, "conf"))
    tokens = [token for token in split_spark_options(options)[0] if token not in _OPTIONS_WITHOUT_VALUE]
    option_pairs = list(zip(tokens[::2], tokens[1::2], strict=True))
    properties_files = [Path(value) for name, value in option_pairs if name.endswith("properties-file")]
    if "--properties-file" not in tokens or "--load-spark-defaults" in options:
        properties_files.insert(0, conf_directory / "spark-defaults.conf")

    confs: dict[str, str] = {}
    for properties_file in properties_files:
        confs.update(_read_assignments(properties_file, _PROPERTY_PATTERN))
    confs.update(value.partition("=")[::2] for name, value in option_pairs if name in ("-c", "--conf"))
    confs.update((_CONF_BY_OPTION[name], value) for name, value in option_pairs if name in _CONF_BY_OPTION)
    spark_env = _read_assignments(conf_directory / "spark-env.sh", _SHELL_ASSIGNMENT_PATTERN)
    has_log4j_file = any(path.suffix != ".template" for path in conf_directory.glob("log4j*"))
    return UserSparkConfig(confs, {**environ, **dict(spark_env)}, has_log4j_file)


def find_pyspark_home() -> str:
    """Return the directory of the pyspark package, without the cost of importing it."""
    spec = find_spec("pyspark")
    if spec is None or spec.origin is None:
        raise GarfError("PySpark is not installed for this Python. Run: pip install pyspark")
    return str(Path(spec.origin).parent)


def format_conf_options(confs: Mapping[str, str]) -> list[str]:
    """Return `confs` as the `--conf name=value` options of spark-submit."""
    return [token for name, value in confs.items() for token in ("--conf", f"{name}={value}")]


def _read_assignments(path: Path, pattern: str) -> list[tuple[str, str]]:
    return re.findall(pattern, path.read_text("latin-1"), re.MULTILINE) if path.is_file() else []
