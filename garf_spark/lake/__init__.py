"""Delta Lake and Iceberg tables: snapshot reads, the guarded MERGE, and the format of its journal."""
