"""In-place journals as an earlier release wrote them. See tests/stored_formats/README.md."""

import pytest

import garf_spark
from garf_spark.cli import main


@pytest.mark.parametrize("name", ["in-place", "undone"])
def test_undo_restores_table_exactly_once(lake_spark, stored_fixtures, name):
    outcome = garf_spark.undo(stored_fixtures / name / "output", spark=lake_spark)
    assert outcome["cells_changed"] == 3
    assert outcome["cells_skipped"] == 0
    assert outcome["version"] == 2
    table = lake_spark.read.format("delta").load(str(stored_fixtures / name / "table"))
    expected = lake_spark.read.parquet(str(stored_fixtures / "inputs/providers.parquet"))
    assert sorted(table.collect()) == sorted(expected.collect())


def test_retry_finishes_run_that_stopped_after_its_commit(lake_spark, stored_fixtures, capsys):
    directory = stored_fixtures / "in-place"
    for name in ("summary.json", "tree.json"):
        (directory / "output" / name).unlink()
    main(["clean", f"--input={directory}/table", f"--output={directory}/output", "--key=id", "--in-place"])
    assert "Changed 3 cells in 100 rows" in capsys.readouterr().out
    assert "Gudifovo" in (directory / "output/report.html").read_text("utf-8")
