import pytest
import torch

from garf_spark.core.errors import GarfError
from garf_spark.core.settings import Settings
from garf_spark.seqgan.process_group import select_task_device
from garf_spark.training.resources import ClusterResources
from garf_spark.training.trainer_selection import (
    LOCAL_TRAINER,
    TrainerConfig,
    resolve_trainer,
)


@pytest.mark.parametrize(
    ("trainer", "workers", "resources", "expected"),
    [
        (
            "auto",
            None,
            ClusterResources(4, has_gpus=True, has_horovod=True),
            TrainerConfig("horovod", 4, True),
        ),
        ("auto", None, ClusterResources(40, has_gpus=True), TrainerConfig("torch", 8, True)),
        ("auto", None, ClusterResources(1, has_gpus=True, has_horovod=True), LOCAL_TRAINER),
        ("auto", None, ClusterResources(16, has_horovod=True), LOCAL_TRAINER),
        ("auto", None, ClusterResources(4, has_gpus=True, has_dynamic_allocation=True), LOCAL_TRAINER),
        ("auto", 1, ClusterResources(4, has_gpus=True), LOCAL_TRAINER),
        ("auto", 2, ClusterResources(16), TrainerConfig("torch", 2)),
        ("torch", None, ClusterResources(4, has_horovod=True), TrainerConfig("torch", 4)),
        ("torch", 3, ClusterResources(None), TrainerConfig("torch", 3)),
        ("horovod", 1, ClusterResources(4, has_horovod=True), TrainerConfig("horovod", 1)),
        (
            "horovod",
            6,
            ClusterResources(0, has_dynamic_allocation=True, has_horovod=True),
            TrainerConfig("horovod", 6),
        ),
    ],
)
def test_resolve_trainer_follows_request_then_resources(trainer, workers, resources, expected):
    assert resolve_trainer(trainer, workers, resources) == expected


@pytest.mark.parametrize(
    ("trainer", "workers", "resources", "remedy"),
    [
        ("horovod", 2, ClusterResources(4, has_gpus=True), "install_horovod"),
        ("horovod", 2, ClusterResources(None), "Spark Connect"),
        ("auto", 8, ClusterResources(4, has_gpus=True), "more GPUs"),
        ("torch", None, ClusterResources(None), "Set --workers"),
        ("torch", 2, ClusterResources(4, has_dynamic_allocation=True), "dynamicAllocation"),
    ],
)
def test_resolve_trainer_rejects_unsatisfiable_request(trainer, workers, resources, remedy):
    with pytest.raises(GarfError, match=remedy):
        resolve_trainer(trainer, workers, resources)


@pytest.mark.parametrize(("visible_gpu_count", "expected_index"), [(4, 3), (1, 0)])
def test_select_task_device_activates_assigned_gpu(monkeypatch, visible_gpu_count, expected_index):
    activated_indices = []
    monkeypatch.setattr(torch.cuda, "device_count", lambda: visible_gpu_count)
    monkeypatch.setattr(torch.cuda, "set_device", activated_indices.append)
    assert (select_task_device([]), select_task_device(["3"]), activated_indices) == (
        "cpu",
        f"cuda:{expected_index}",
        [expected_index],
    )


@pytest.mark.parametrize(
    ("has_gpu", "column_count", "expected"),
    [(False, 20, 50_000), (True, 20, 200_000), (True, 200, 100_000), (True, 1000, 50_000)],
)
def test_sample_grows_with_gpu_up_to_cell_limit(monkeypatch, has_gpu, column_count, expected):
    monkeypatch.setattr("garf_spark.training.trainer_selection.has_local_gpu", lambda: has_gpu)
    assert LOCAL_TRAINER.scale_sample(Settings(), column_count).sample_rows == expected
