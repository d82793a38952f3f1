from dataclasses import replace

import pytest

from garf_spark.core.errors import GarfError
from garf_spark.seqgan.config import TrainingConfig


@pytest.mark.parametrize(
    ("fields", "message"), [({"cell": "gru"}, "gru"), ({"rollout_count": 0}, "rollout_count")]
)
def test_config_rejects_invalid_value(fields, message):
    with pytest.raises(GarfError, match=message):
        TrainingConfig(**fields)


def test_config_scales_with_workers_and_column_count():
    config = TrainingConfig()
    assert config.scale_for_workers(1, 500) == config
    assert config.scale_for_workers(64, 20) == config.scale_for_workers(8, 20)
    scaled = config.scale_for_workers(2, 20)
    assert config.generator_units < scaled.generator_units < config.scale_for_workers(2, 500).generator_units
    assert scaled.vocabulary_size > config.vocabulary_size
    assert scaled.max_pair_candidates > config.max_pair_candidates


def test_one_gpu_gets_sizes_of_four_workers_and_more_orders():
    config = TrainingConfig()
    expected = replace(config.scale_for_workers(4, 20), orders_per_batch=128)
    assert config.scale_for_workers(1, 20, has_gpus=True) == expected
