"""`garf why` reads the version of a Delta table that a run read."""

import pytest

from garf_spark import GarfError
from garf_spark.cli import main
from tests.support.explanations import explain_as_json
from tests.support.lake import TYPOS, create_town_dataframe


def test_why_finds_rows_after_two_deletes_with_deletion_vectors(lake_spark, town_model, tmp_path):
    path = tmp_path / "a table"
    options = {"delta.enableDeletionVectors": "true", "delta.columnMapping.mode": "name"}
    rows = create_town_dataframe(lake_spark, TYPOS).coalesce(1)
    rows.write.format("delta").options(**options).partitionBy("day").save(str(path))
    for row_id in (1, 2):
        lake_spark.sql(f"DELETE FROM delta.`{path}` WHERE id = {row_id}")
    assert list(path.glob("deletion_vector_*.bin"))
    output = tmp_path / "output"
    main(["apply", f"--input={path}", f"--model={town_model}", f"--output={output}", "--dry-run"])

    assert explain_as_json(output, 4, "town")["outcome"] == "agrees"
    explanation = explain_as_json(output, 3, "town")
    assert explanation["outcome"] == "changed"
    assert explanation["missing"] == []
    with pytest.raises(GarfError, match="No row has id = '2'"):
        explain_as_json(output, 2, "town")
