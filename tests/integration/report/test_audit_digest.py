import pyarrow.parquet as pq

from garf_spark.report.audit_digest import MAX_COLLECTED_ROWS
from tests.support.report_pages import create_audit_scan
from tests.support.tables.markup_shops import build_mixed_audit_table


def test_executors_scan_a_large_remote_audit_table_like_the_driver(spark, tmp_path):
    audit = build_mixed_audit_table()
    for offset in range(0, len(audit), 400):
        pq.write_table(audit.slice(offset, 400), tmp_path / f"{offset}.parquet")
    scan = create_audit_scan()
    # No file system has this scheme, so the driver cannot read the directory.
    digest = scan.scan_table(spark.read.parquet(str(tmp_path)), MAX_COLLECTED_ROWS + 1, "absent://audit")
    for name, expected in vars(scan.scan_batches(audit.to_batches())).items():
        assert sorted(getattr(digest, name).to_pylist(), key=str) == sorted(expected.to_pylist(), key=str)
