"""Detection of a Hive metastore."""

from garf_spark.lake.identifiers import CATALOG, DELTA, TableIdentifier
from garf_spark.launch.metastore import get_metastore_confs

HIVE_CONFS = {"spark.sql.catalogImplementation": "hive"}


def test_hive_is_enabled_only_for_a_table_name_with_a_metastore(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    named_tables = [TableIdentifier(CATALOG, "sales.orders")]
    glue_confs = {"spark.hadoop.hive.metastore.client.factory.class": "Glue"}
    assert get_metastore_confs(named_tables, glue_confs, has_hive_site=False) == HIVE_CONFS
    assert get_metastore_confs(named_tables, {}, has_hive_site=True) == HIVE_CONFS
    assert get_metastore_confs(named_tables, {}, has_hive_site=False) == {}
    assert get_metastore_confs([TableIdentifier(DELTA, "/lake/orders")], glue_confs, has_hive_site=True) == {}
    (tmp_path / "metastore_db").mkdir()
    assert get_metastore_confs(named_tables, {}, has_hive_site=False) == HIVE_CONFS
