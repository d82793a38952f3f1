import uuid

import pytest

import garf_spark
from garf_spark.lake.sql import override_confs
from garf_spark.launch.iceberg_spark import ICEBERG_SPARK_VERSION
from tests.support.lake import LOW_OVERHEAD_CONFS, LakeFixture, create_town_dataframe


@pytest.fixture
def lake_spark(lake_spark):
    with override_confs(lake_spark, LOW_OVERHEAD_CONFS):
        yield lake_spark


@pytest.fixture(params=["delta", "iceberg"])
def lake(request, lake_spark, tmp_path, lake_confs, lake_kinds):
    """The name and the path of a table that the test creates."""
    if request.param not in lake_kinds:
        pytest.skip(f"Iceberg has no release for this Spark. Set GARF_SPARK={ICEBERG_SPARK_VERSION}")
    name = f"t{uuid.uuid4().hex[:8]}"
    if request.param == "iceberg":
        warehouse = lake_confs["spark.sql.catalog.ice.warehouse"]
        return LakeFixture(lake_spark, "iceberg", f"ice.db.{name}", f"{warehouse}/db/{name}")
    return LakeFixture(lake_spark, "delta", f"default.{name}", str(tmp_path / "a table"))


@pytest.fixture(scope="session")
def town_model(spark, tmp_path_factory):
    """The path of a model of the town table."""
    path = tmp_path_factory.mktemp("towns") / "model"
    garf_spark.Garf(key="id").fit(create_town_dataframe(spark, {})).save(path)
    return str(path)
