"""One JVM for each worker process, with a plain session, a lake session and a Spark Connect server."""

import os
import socket
import sys

import pyspark
import pytest
from pyspark.sql import SparkSession

from garf_spark.core.errors import GarfError
from garf_spark.launch.iceberg_spark import is_iceberg_supported
from garf_spark.launch.lake_jars import DELTA_CATALOG, DELTA_EXTENSION, resolve_jars
from garf_spark.launch.user_config import read_user_config
from tests.support.paths import REPOSITORY_ROOT
from tests.support.sessions import activate_session


@pytest.fixture(scope="session")
def lake_kinds():
    return ["delta", "iceberg"] if is_iceberg_supported(pyspark.__version__) else ["delta"]


@pytest.fixture(scope="session")
def lake_jars(request, lake_kinds):
    """The jars of the lake formats if a selected test needs them, or the error of their download.

    A JVM has one class path, so they are resolved before it starts.
    """
    if not any("lake_spark" in item.fixturenames for item in request.session.items):
        return []
    try:
        return [jar for kind in lake_kinds for jar in resolve_jars(kind, read_user_config([], os.environ))]
    except GarfError as error:
        return error


@pytest.fixture(scope="session")
def spark(tmp_path_factory, lake_jars):
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    os.environ["PYSPARK_PYTHON"] = sys.executable
    python_paths = [str(REPOSITORY_ROOT), os.environ.get("PYTHONPATH")]
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, python_paths))
    confs = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.memory": "2g",
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.codegen.wholeStage": "false",
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse")),
        "spark.python.sql.dataFrameDebugging.enabled": "false",
    }
    if lake_jars and isinstance(lake_jars, list):
        confs["spark.driver.extraClassPath"] = os.pathsep.join(lake_jars)
    session = SparkSession.builder.master("local[2]").config(map=confs).getOrCreate()
    session.sparkContext.setLogLevel("ERROR")
    yield session
    session.stop()


@pytest.fixture(scope="session")
def lake_confs(tmp_path_factory):
    return {
        "spark.sql.extensions": DELTA_EXTENSION,
        "spark.sql.catalog.spark_catalog": DELTA_CATALOG,
        "spark.databricks.delta.snapshotPartitions": "1",
        "spark.sql.catalog.ice": "org.apache.iceberg.spark.SparkCatalog",
        "spark.sql.catalog.ice.type": "hadoop",
        "spark.sql.catalog.ice.warehouse": str(tmp_path_factory.mktemp("ice house")),
        "spark.sql.shuffle.partitions": "1",
    }


@pytest.fixture(scope="session")
def extended_session(spark, lake_jars, lake_confs):
    """A second session with Delta and an Iceberg catalog. The plain session stays active."""
    if isinstance(lake_jars, GarfError):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(str(lake_jars))
    jvm = spark._jvm
    # A session takes its extensions from the context when it is built, and Connect builds its own sessions.
    spark.sparkContext._jsc.sc().conf().set("spark.sql.extensions", DELTA_EXTENSION)
    jvm.SparkSession.clearActiveSession()
    jvm.SparkSession.clearDefaultSession()
    builder = jvm.SparkSession.builder()
    for name, value in lake_confs.items():
        builder = builder.config(name, value)
    session = SparkSession(spark.sparkContext, builder.getOrCreate())
    activate_session(spark)
    return session


@pytest.fixture
def lake_spark(spark, extended_session):
    activate_session(extended_session)
    yield extended_session
    activate_session(spark)


@pytest.fixture(scope="session")
def connect_address(request, spark, lake_jars):
    """The URL of a Spark Connect server on loopback, which runs in the shared JVM."""
    if spark.version < "4":
        pytest.skip("PySpark includes the Connect server from version 4")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    context = spark.sparkContext._jsc.sc()
    context.conf().set("spark.connect.grpc.binding.address", "127.0.0.1")
    context.conf().set("spark.connect.grpc.binding.port", str(port))
    service = spark._jvm.org.apache.spark.sql.connect.service.SparkConnectService
    # The server derives all its sessions from the one that is active when it starts.
    if lake_jars and isinstance(lake_jars, list):
        activate_session(request.getfixturevalue("extended_session"))
    service.start(context)
    activate_session(spark)
    yield f"sc://127.0.0.1:{port}"
    no_timeout = spark._jvm.scala.Option.empty()
    service.stop(no_timeout, no_timeout)
