"""garf's default Spark configuration, and the precedence of the user's."""

import pytest

from garf_spark.launch.defaults import compute_heap_bytes, compute_launch_defaults
from garf_spark.launch.resources import GIB, get_memory_limit
from garf_spark.launch.user_config import read_user_config, split_spark_options


@pytest.fixture
def archive_path(tmp_path, monkeypatch):
    """The path of a class archive that does not exist, instead of the environment's own."""
    path = tmp_path / "classes.jsa"
    monkeypatch.setattr("garf_spark.launch.defaults.CLASS_ARCHIVE_PATH", path)
    return path


@pytest.fixture
def compute_defaults(tmp_path, archive_path):
    """A function that returns the default confs and variables, with `tmp_path` as SPARK_CONF_DIR."""

    def compute_defaults(*options, input_bytes=1, **environ):
        user_config = read_user_config(options, {"SPARK_CONF_DIR": str(tmp_path), **environ})
        defaults = compute_launch_defaults(user_config, input_bytes)
        return dict(conf.split("=", 1) for conf in defaults.options[1::2]) | defaults.environment

    return compute_defaults


def test_spark_options_are_split_from_job_arguments():
    command_line = "--input a --master=yarn --config c --conf x=y=z --verbose --overwrite"
    spark_options, job_arguments = split_spark_options(command_line.split())
    assert spark_options == ["--master", "yarn", "--conf", "x=y=z", "--verbose"]
    assert job_arguments == ["--input", "a", "--config", "c", "--overwrite"]


def test_local_master_binds_to_loopback_and_disables_the_ui(compute_defaults):
    defaults = compute_defaults()
    assert (defaults["SPARK_LOCAL_IP"], defaults["spark.ui.enabled"]) == ("127.0.0.1", "false")


def test_only_small_input_limits_jit_compilation(compute_defaults):
    assert "TieredStopAtLevel" in compute_defaults()["SPARK_SUBMIT_OPTS"]
    assert "TieredStopAtLevel" not in compute_defaults(input_bytes=GIB)["SPARK_SUBMIT_OPTS"]


def test_cluster_master_from_any_source_disables_local_defaults(compute_defaults, tmp_path):
    results = [
        compute_defaults("--master", "yarn"),
        compute_defaults("-c", "spark.master=yarn"),
        compute_defaults(MASTER="yarn"),
    ]
    (tmp_path / "spark-defaults.conf").write_text("# spark.master local\nspark.master   yarn\n")
    results.append(compute_defaults())
    for defaults in results:
        assert not {"SPARK_LOCAL_IP", "SPARK_DRIVER_MEMORY", "spark.sql.shuffle.partitions"} & set(defaults)


def test_user_configuration_overrides_each_default(compute_defaults, tmp_path):
    (tmp_path / "user.conf").write_text("spark.ui.enabled=true\n")
    (tmp_path / "spark-env.sh").write_text('export SPARK_DRIVER_MEMORY="9g"\n')
    (tmp_path / "log4j2.properties").write_text("")
    defaults = compute_defaults(
        *("--properties-file", str(tmp_path / "user.conf"), "--conf", "spark.sql.session.timeZone=CET"),
        *("--driver-java-options", "-XX:+UseG1GC"),
        PYSPARK_PYTHON="user-python",
    )
    overridden = {"spark.ui.enabled", "spark.sql.session.timeZone", "SPARK_DRIVER_MEMORY", "PYSPARK_PYTHON"}
    assert not {*overridden, "SPARK_SUBMIT_OPTS"} & set(defaults)


def test_heap_size_is_at_most_half_of_the_memory():
    assert compute_heap_bytes(GIB, 64 * GIB) == 4 * GIB
    assert compute_heap_bytes(10 * GIB, 6 * GIB) == 3 * GIB


def test_parent_cgroup_limits_memory(tmp_path):
    (tmp_path / "proc/self").mkdir(parents=True)
    (tmp_path / "proc/self/cgroup").write_text("0::/pod/job\n")
    (tmp_path / "sys/fs/cgroup/pod/job").mkdir(parents=True)
    (tmp_path / "sys/fs/cgroup/pod/job/memory.max").write_text("max\n")
    (tmp_path / "sys/fs/cgroup/pod/memory.max").write_text("1000000\n")
    assert get_memory_limit(tmp_path) == 1_000_000


def test_class_archive_is_used_unless_the_user_chooses_one(compute_defaults, archive_path):
    assert "SharedArchiveFile" not in compute_defaults()["SPARK_SUBMIT_OPTS"]
    archive_path.touch()
    assert str(archive_path) in compute_defaults()["SPARK_SUBMIT_OPTS"]
    assert "SharedArchiveFile" not in compute_defaults(JDK_JAVA_OPTIONS="-Xshare:off")["SPARK_SUBMIT_OPTS"]
