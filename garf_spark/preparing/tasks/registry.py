"""The task registry: the user's tasks, followed by the built-in ones."""

from __future__ import annotations

import sys
from collections.abc import Iterable

from pyspark import cloudpickle

from garf_spark.core.errors import GarfError
from garf_spark.core.names import suggest_name
from garf_spark.preparing.options import SearchOptions
from garf_spark.preparing.task import BaseTask, Deduplication, RowFilter, Selection, Task
from garf_spark.preparing.tasks import (
    duplicates,
    feature_selection,
    imputation,
    keyword_imputation,
    outliers,
    scaling,
    spelling,
)


class GarfRepair(BaseTask):
    """Stands for `garf_repair`, which runs Spark jobs on unparsed cells and so must be the first step."""

    name = "garf"
    description = "repair cells with the rules that GARF learns"


REPAIR_TASK = GarfRepair()
FINAL_IMPUTATION_TASK = imputation.MeanImputation()
# A search first tries each task alone in this order, so the first few are of different types.
BUILT_IN_TASKS: tuple[BaseTask, ...] = (
    outliers.IqrMasking(),
    imputation.MiceImputation(),
    duplicates.ApproximateDuplicates(),
    scaling.ZScoreScaling(),
    feature_selection.TreeImportanceSelection(),
    outliers.LocalOutlierFilter(),
    REPAIR_TASK,
    spelling.SpellingCorrection(),
    keyword_imputation.KeywordImputation(),
    outliers.IqrCapping(),
    imputation.KnnImputation(),
    imputation.MedianImputation(),
    imputation.ModeImputation(),
    outliers.ZScoreMasking(),
    duplicates.ExactDuplicates(),
    scaling.MinMaxScaling(),
    feature_selection.MissingRatioSelection(),
    feature_selection.CollinearitySelection(),
)


def build_task_registry(user_tasks: Iterable[BaseTask]) -> dict[str, BaseTask]:
    """Validate `user_tasks`, and return them and the built-in tasks by name."""
    tasks: dict[str, BaseTask] = {}
    built_in_tasks = {task.name: task for task in (*BUILT_IN_TASKS, FINAL_IMPUTATION_TASK)}
    for task in user_tasks if isinstance(user_tasks, Iterable) else [user_tasks]:
        if not isinstance(task, Task | Selection | RowFilter | Deduplication):
            raise GarfError(
                f"{task!r} is not a task. Pass instances of subclasses of Task, Selection or RowFilter "
                "from garf_spark.preparing.task."
            )
        if not isinstance(task.name, str) or not task.name.isidentifier():
            raise GarfError(f"A task has the name {task.name!r}. Set name to a valid Python identifier.")
        if task.name in tasks or task.name in built_in_tasks:
            raise GarfError(f"Two tasks have the name {task.name!r}. Rename your task.")
        tasks[task.name] = task
        # The module may be importable only on the driver, so its code is pickled with the task.
        if module := sys.modules.get(type(task).__module__):
            cloudpickle.register_pickle_by_value(module)
    return tasks | built_in_tasks


def select_tasks(tasks: dict[str, BaseTask], options: SearchOptions) -> dict[str, BaseTask]:
    """Return the candidates of a search: the `tasks` that `options.only` and `options.skip` allow."""
    names = [name for name in tasks if name != FINAL_IMPUTATION_TASK.name]
    for name in (*options.only, *options.skip):
        if name not in names:
            raise GarfError(f"Unknown task {name!r}. {suggest_name(name, names)}")
    return {
        name: tasks[name] for name in names if name in (options.only or names) and name not in options.skip
    }
