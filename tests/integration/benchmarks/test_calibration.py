from benchmarks.calibration import label_proposals
from garf_spark.execution.table import SparkTable


def test_proposals_are_labeled_by_the_truth(spark):
    true_rows = spark.createDataFrame([(0, "Dothan", "x"), (1, "MOBILE", "y")], ["position", "city", "note"])
    rows = [
        ("0", "city", "Dothn", "Dothan", 0.9),
        ("1", "city", None, "Dothan", 0.4),
        ("1", "city", "MOBILE", "Mobile", 0.8),  # only the case of a correct cell
        ("0", "city", "Dothn", None, 0.7),  # no new value
        ("0", "note", "", "x", 0.6),  # an unscored column
    ]
    repairs = spark.createDataFrame(rows, ["row", "column", "old_value", "new_value", "probability"])
    labeled = label_proposals(repairs, SparkTable(true_rows, "position"), unscored_columns=["note"])
    assert sorted(labeled.itertuples(index=False, name=None)) == [(0.4, False), (0.9, True)]
