import pytest

from garf_spark import Garf
from tests.support.execution import override_execution_config
from tests.support.tables.zip_towns import create_town_frame


@pytest.fixture(scope="session")
def model_directory(spark, tmp_path_factory):
    """A saved model of the 160 correct town rows."""
    path = tmp_path_factory.mktemp("estimator") / "model"
    Garf(key="id").fit(create_town_frame(spark)).save(path)
    return path


@pytest.fixture
def distributed_execution(spark, model_directory):
    """Process every table and model in Spark tasks, regardless of its size."""
    with override_execution_config(spark, max_driver_rows=0):
        yield
