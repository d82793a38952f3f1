"""A table with eight zip codes and the dependency zip -> town."""

from garf_spark.execution.spark_compat import create_literal_dataframe

TOWN_NAMES = [
    "Dothan",
    "Florence",
    "Gadsden",
    "Huntsville",
    "Mobile",
    "Prattville",
    "Sheffield",
    "Tuscaloosa",
]
SCHEMA = "id int, zip string, town string"


def build_town_rows(ids=range(160), town_by_id=None):
    """Return an (id, zip, town) tuple for each of `ids`. `town_by_id` overrides the correct towns."""
    overrides = town_by_id or {}
    return [
        (row_id, f"{501 + 37 * (row_id % 8):05}", overrides.get(row_id, TOWN_NAMES[row_id % 8]))
        for row_id in ids
    ]


def create_town_frame(spark, ids=range(160), town_by_id=None):
    """Return `build_town_rows(ids, town_by_id)` as a DataFrame of `spark`."""
    return create_literal_dataframe(spark, build_town_rows(ids, town_by_id), SCHEMA)


def collect_town_rows(frame):
    """Return the (id, zip, town) tuples of `frame`, sorted."""
    return sorted(map(tuple, frame.select("id", "zip", "town").collect()))


def collect_dependency_supports(rules):
    """Return the distinct supports of the dependency rules in the DataFrame `rules`."""
    return {rule.support for rule in rules.where("kind = 'dependency'").collect()}
