from types import SimpleNamespace

import pytest

from garf_spark.core.errors import GarfError
from garf_spark.execution.config import ExecutionConfig


def read_config(confs):
    return ExecutionConfig.from_session(SimpleNamespace(conf=confs))


def test_session_confs_override_only_their_fields():
    confs = {"spark.garf.maxDriverRows": "0", "spark.garf.maxPartitionBytes": "1024"}
    assert read_config(confs) == ExecutionConfig(max_driver_rows=0, max_partition_bytes=1024)


@pytest.mark.parametrize(
    ("conf_name", "conf_value"),
    [
        ("spark.garf.maxDriverRows", "-1"),
        ("spark.garf.maxBroadcastBytes", "1g"),
        ("spark.garf.minPartitionBytes", "0"),
    ],
)
def test_invalid_conf_is_reported_with_its_name_and_value(conf_name, conf_value):
    with pytest.raises(GarfError, match=f"{conf_name} is '{conf_value}'"):
        read_config({conf_name: conf_value})


@pytest.mark.parametrize(
    ("row_count", "entries_per_row", "expected"), [(10, 3, True), (11, 1, False), (8, 4, False)]
)
def test_driver_limit_covers_rows_and_width(row_count, entries_per_row, expected):
    config = ExecutionConfig(max_driver_rows=10, max_driver_partial_counts=30)
    assert config.fits_on_driver(row_count, entries_per_row) is expected
