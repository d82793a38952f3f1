"""Constructed run summaries, for the metrics table."""

from garf_spark.core.settings import Settings


def build_summary(day=1, changed=4, defects=2, table_name="orders", **entries):
    """Return the summary of a run on the `day` of January, with `changed` cells and `defects` in `city`."""
    return {
        "run_id": f"run-{day}",
        "started_at": f"2025-01-{day:02}T03:00:00.000+00:00",
        "finished_at": f"2025-01-{day:02}T03:05:00.250+00:00",
        "input": f"/data/orders/{day:02}.csv",
        "rows": 2_000,
        "columns": {
            "id": {"changed": 0, "suggested": 0, "defects": 0},
            "city": {"changed": changed, "suggested": defects + 1, "defects": defects},
        },
        "checks": [],
        "settings": Settings(table_name=table_name).to_keywords(),
        **entries,
    }
