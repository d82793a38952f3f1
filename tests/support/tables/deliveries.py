"""A table whose struct `address` has the dependency geo.zip -> town, and some null structs."""

import json

import pyarrow as pa
from pyspark.sql import functions as F

from tests.support.tables import zip_towns

GEO_TYPE = pa.struct([("zip", pa.string()), ("floor", pa.int64())])
ADDRESS_TYPE = pa.struct([("town", pa.string()), ("geo", GEO_TYPE), ("notes", pa.list_(pa.string()))])
SCHEMA = pa.schema([("id", pa.int32()), ("depot", pa.string()), ("address", ADDRESS_TYPE)])
DDL = (
    "id int, depot string, address struct<town:string,geo:struct<zip:string,floor:long>,notes:array<string>>"
)
# The dirty `address.town`, by row id.
DIRTY_TOWNS = {3: "Huntsvile", 9: "Florense", 21: None}
# Their depot determines the town, so a rule would fill it.
NULL_ADDRESS_IDS = (4, 45)


def build_delivery_rows(town_by_id=None):
    """Return the rows as dicts. `town_by_id` overrides the correct towns."""
    return [
        {
            "id": row_id,
            "depot": f"D{row_id % 8}",
            "address": None
            if row_id in NULL_ADDRESS_IDS
            else {"town": town, "geo": {"zip": zip_code, "floor": row_id * 7 % 11}, "notes": [str(row_id)]},
        }
        for row_id, zip_code, town in zip_towns.build_town_rows(range(320), town_by_id)
    ]


def create_delivery_frame(spark, town_by_id=None):
    """Return `build_delivery_rows(town_by_id)` as a DataFrame of `spark`."""
    text = json.dumps(build_delivery_rows(town_by_id))
    return spark.range(1, numPartitions=1).select(F.inline(F.from_json(F.lit(text), f"array<struct<{DDL}>>")))


def collect_delivery_rows(frame):
    """Return the rows of `frame` as dicts, sorted by id."""
    return [row.asDict(recursive=True) for row in sorted(frame.collect(), key=lambda row: row.id)]
