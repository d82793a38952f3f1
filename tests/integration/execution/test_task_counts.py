"""The task counts behind the progress bar, on a classic session."""

import pytest

from tests.support.task_counts import sample_task_counts


@pytest.mark.parametrize("job_group", [None, "notebook"])
def test_running_stage_reports_its_tasks(spark, job_group):
    spark.sparkContext.setLocalProperty("spark.jobGroup.id", job_group)
    try:
        assert 3 in {total for _, total in sample_task_counts(spark, 400)}
    finally:
        spark.sparkContext.setLocalProperty("spark.jobGroup.id", None)
