"""A file system that only Spark's Hadoop configuration resolves: viewfs, mounted on a local directory."""

import uuid
from contextlib import contextmanager


@contextmanager
def mount_viewfs(spark, directory):
    """Yield a viewfs URI for the local `directory`."""
    # Hadoop caches a mount table for the lifetime of its JVM, so each mount has a new one.
    mount_table = uuid.uuid4().hex
    link_key = f"fs.viewfs.mounttable.{mount_table}.link./data"
    spark.conf.set(link_key, directory.as_uri())
    try:
        yield f"viewfs://{mount_table}/data"
    finally:
        spark.conf.unset(link_key)
