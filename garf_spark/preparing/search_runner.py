"""The stages of a search, from a table to a fitted and explained pipeline."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from garf_spark.cleanex import CleaningTree, explain
from garf_spark.core.progress import Progress
from garf_spark.core.settings import Settings
from garf_spark.execution.table import SparkTable
from garf_spark.preparing.agent import QLearningAgent
from garf_spark.preparing.fitted_pipeline import FittedPipeline
from garf_spark.preparing.garf_repair import SampleRepairer
from garf_spark.preparing.options import SearchOptions
from garf_spark.preparing.sample import collect_sample
from garf_spark.preparing.search import PipelineSearch
from garf_spark.preparing.summary import build_cleaning_tree, summarize_search
from garf_spark.preparing.task import BaseTask
from garf_spark.preparing.tasks.registry import select_tasks


@dataclass(frozen=True)
class SearchResult:
    """The selected pipeline, and the content of `tree.json`, `explanation.json` and `summary.json`."""

    fitted_pipeline: FittedPipeline
    tree: CleaningTree
    explanation: dict[str, Any]
    summary: dict[str, Any]


def run_search(
    table: SparkTable,
    tasks: dict[str, BaseTask],
    options: SearchOptions,
    settings: Settings,
    progress: Progress,
) -> SearchResult:
    """Sample a table, search for its best pipeline, test that pipeline and explain the choice.

    Args:
        table: The input.
        tasks: The task registry, which `options.only` and `options.skip` filter.
        options: The settings of the search.
        settings: The settings shared with `garf clean`.
        progress: Times and logs each stage.
    """
    tasks = select_tasks(tasks, options)
    with progress.time_stage("sample") as details:
        sample = collect_sample(table, options, settings)
        repairer = SampleRepairer(table, sample, settings)
        search = PipelineSearch(sample, tasks, options, settings, table.dataframe.sparkSession, repairer)
        feature_count = len(search.problem.schema.feature_columns)
        details.append(
            f"{search.problem.goal} on {len(search.group_ids):,} rows and {feature_count} features"
        )
    with progress.time_stage("search"):
        history = search.explore_pipelines(QLearningAgent(search.tasks, options.max_steps, settings.seed))
    with progress.time_stage("test"):
        evaluation = search.evaluate_best_pipeline(history)
    with progress.time_stage("explain"):
        tree = build_cleaning_tree(search, history, evaluation)
        return SearchResult(
            evaluation.fitted_pipeline, tree, explain(tree), summarize_search(search, history, evaluation)
        )
