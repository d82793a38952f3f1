"""Inspection of the checkpoints of a classic Spark session."""


def get_checkpoint_ids(spark):
    """Return the ids of the persisted RDDs, which include the local checkpoints."""
    return set(spark.sparkContext._jsc.getPersistentRDDs().keySet().toArray())
