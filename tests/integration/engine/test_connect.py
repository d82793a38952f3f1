"""The Python API in a Spark Connect client, with and without the limits of serverless compute."""

from pathlib import Path

import pytest

from tests.support.connect import run_connect_client


@pytest.fixture(scope="module")
def client_outputs(spark, connect_address, hundred_row_run, tmp_path_factory):
    directory = tmp_path_factory.mktemp("connect")
    hundred_row_run.table.to_dataframe(spark).write.parquet(str(directory / "table"))
    hundred_row_run.result.model.save(directory / "model")
    client_script = Path(__file__).with_name("connect_client.py")
    return run_connect_client([client_script, connect_address, directory], directory)


@pytest.fixture
def expected_rows(hundred_row_run):
    return sorted(list(row.values()) for row in hundred_row_run.cleaned)


@pytest.mark.parametrize("mode", ["on_driver", "distributed"])
def test_serverless_clean_matches_classic_session(client_outputs, hundred_row_run, expected_rows, mode):
    rows, repairs = client_outputs[mode]
    assert sorted(rows) == expected_rows
    assert repairs
    assert sorted(repairs) == sorted(map(list, hundred_row_run.repairs))


@pytest.mark.parametrize("mode", ["applied_with_checkpoints", "streamed", "pandas"])
def test_loaded_model_repairs_rows(client_outputs, expected_rows, mode):
    assert sorted(client_outputs[mode]) == expected_rows


def test_result_renders_report(client_outputs, hundred_row_run):
    assert hundred_row_run.table.errors["typo"][3, "city"] in client_outputs["html"]


def test_large_table_without_scratch_raises(client_outputs):
    assert all("scratch=" in message for message in client_outputs["errors"])


def test_applying_and_failing_before_training_do_not_import_torch(client_outputs):
    assert not client_outputs["imported_torch"]


def test_scratch_directory_is_private_and_deleted_with_its_owner(client_outputs):
    assert client_outputs["scratch_modes"] == ["0o700"]
    assert client_outputs["entries_after_result"] == 0
    assert client_outputs["entries_with_model"] == 1
    assert client_outputs["entries_after_model"] == 0


def test_session_confs_are_neither_required_nor_modified(client_outputs):
    assert client_outputs["worker_count"] == 2
    assert client_outputs["changed_confs"] == []
