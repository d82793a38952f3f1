"""The audit table of examples/stores.csv is pinned, so that a refactoring cannot change it unnoticed.

After an intended change, run this test with GARF_UPDATE_GOLDEN=1 and review the diff of stores_audit.csv.
"""

import os
from io import StringIO
from pathlib import Path

import pandas as pd

import garf_spark
from tests.support.paths import REPOSITORY_ROOT

GOLDEN_PATH = Path(__file__).with_name("stores_audit.csv")


def test_audit_table_equals_golden_file(spark):
    stores = pd.read_csv(REPOSITORY_ROOT / "examples/stores.csv", dtype=str, keep_default_na=False)
    expected = pd.read_csv(GOLDEN_PATH)
    audit = garf_spark.clean(stores).repairs.sort_values(["position", "column"])
    audit_csv = audit[expected.columns].round({"probability": 4}).to_csv(index=False)
    if os.environ.get("GARF_UPDATE_GOLDEN"):
        GOLDEN_PATH.write_text(audit_csv, "utf-8")
    pd.testing.assert_frame_equal(pd.read_csv(StringIO(audit_csv)), expected, atol=2e-4)
