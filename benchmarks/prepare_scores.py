"""Measures the score that the pipeline search recovers after injected errors, against a random search."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import pandas as pd
from pyspark.sql import SparkSession

from benchmarks.prepare_errors import inject_feature_errors
from garf_spark.core.settings import Settings
from garf_spark.execution.table import SparkTable
from garf_spark.preparing.agent import QLearningAgent
from garf_spark.preparing.columns import TARGET, ColumnSchema, infer_column_kind
from garf_spark.preparing.fitted_pipeline import FittedPipeline
from garf_spark.preparing.folds import Fold, FoldData, TaskSequence
from garf_spark.preparing.garf_repair import SampleRepairer
from garf_spark.preparing.options import SearchOptions
from garf_spark.preparing.pipeline_selection import MeanEstimate
from garf_spark.preparing.sample import SearchSample, build_sample
from garf_spark.preparing.search import PipelineSearch
from garf_spark.preparing.tasks.registry import build_task_registry, select_tasks

ERROR_RATES = (0.01, 0.02, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5)
# A loss is significant from this many standard errors of the test score.
MIN_LOSS_Z_SCORE = 3
# The number of random pipelines that are drawn for each one proposed, since some are repeats.
DRAWS_PER_PIPELINE = 100


class RandomAgent(QLearningAgent):
    """Draws whole pipelines of random length. Their prefixes do not count as trials."""

    def propose_pipelines(
        self, trials: Mapping[TaskSequence, Any], proposed: Collection[TaskSequence], count: int
    ) -> list[TaskSequence]:
        pipelines = dict.fromkeys(self._draw_pipeline() for _ in range(DRAWS_PER_PIPELINE * count))
        return [pipeline for pipeline in pipelines if pipeline not in proposed][:count]

    def _draw_pipeline(self) -> TaskSequence:
        pipeline: TaskSequence = ()
        for _ in range(self.rng.randint(1, self.max_steps)):
            actions = self.list_actions(pipeline)
            pipeline += tuple(self.rng.sample(actions, min(len(actions), 1)))
        return pipeline


@dataclass(frozen=True)
class _CorruptedCase:
    search: PipelineSearch
    # The baseline's score on the clean sources of the same training and test rows.
    clean_score: MeanEstimate
    # That score minus the baseline's score on the corrupted rows.
    score_loss: MeanEstimate


def _create_sample(texts: pd.DataFrame, options: SearchOptions, seed: int) -> SearchSample:
    kinds = {name: infer_column_kind(name, texts[name], False, len(texts)) for name in texts}
    kinds[options.target] = TARGET
    return build_sample(texts, ColumnSchema(kinds), options, seed, len(texts))


def fit_pipeline(texts: pd.DataFrame, target: str, pipeline: TaskSequence) -> FittedPipeline:
    """Fit `pipeline` on `texts` with the column `target`, as a search fits its best pipeline."""
    options = SearchOptions(target)
    search = PipelineSearch(_create_sample(texts, options, 0), build_task_registry(()), options, Settings())
    return FittedPipeline.from_fold(search.create_fold(search.test_split), pipeline)


def _create_corrupted_case(
    clean: SearchSample, options: SearchOptions, rate: float, seed: int, spark: SparkSession | None
) -> _CorruptedCase:
    texts, source_indices = inject_feature_errors(clean.texts, clean.problem.schema, rate, seed)
    sample = _create_sample(texts, options, seed)
    settings = Settings(seed=seed)
    repairer = None
    if spark:
        table = SparkTable(spark.createDataFrame(texts.head(1)))
        repairer = SampleRepairer(table, sample, settings)
    search = PipelineSearch(
        sample, select_tasks(build_task_registry(()), options), options, settings, None, repairer
    )
    training_indices = np.unique(source_indices[search.test_split.training])
    test_indices = source_indices[search.test_split.held_out]
    clean_data = FoldData(clean.rows.take_rows(training_indices), clean.rows.take_rows(test_indices))
    clean_scores = Fold(clean.problem, search.model, {}, {(): clean_data}).compute_row_scores(())
    corrupted_scores = search.create_fold(search.test_split).compute_row_scores(())
    group_ids = search.group_ids[search.test_split.held_out]
    return _CorruptedCase(
        search=search,
        clean_score=MeanEstimate.from_row_scores(clean_scores, group_ids),
        score_loss=MeanEstimate.from_row_scores(clean_scores - corrupted_scores, group_ids),
    )


def print_recovered_scores(
    path: Path,
    options: SearchOptions,
    seeds: range,
    rate: float | None,
    include_random_search: bool,
    spark: SparkSession | None,
) -> None:
    """Corrupt a table once per seed, run the search, and print the scores.

    Args:
        path: A clean CSV file.
        options: The search options. The time limit is removed, so that only `trials` bounds the search.
        seeds: The seeds of the errors and of the search.
        rate: The error rate, or None for the lowest of ERROR_RATES that causes a significant loss.
        include_random_search: Whether to run RandomAgent too.
        spark: The session for the task `garf`, or None if it is skipped.
    """
    options = replace(options, seconds=1e6)
    clean = _create_sample(pd.read_csv(path, dtype=str, keep_default_na=False), options, 0)
    for error_rate in ERROR_RATES if rate is None else [rate]:
        cases = [_create_corrupted_case(clean, options, error_rate, seed, spark) for seed in seeds]
        score_loss = fmean(case.score_loss.value for case in cases)
        standard_error = fmean(case.clean_score.standard_error for case in cases)
        print(
            f"{path.stem}, {error_rate:.0%} corrupted: the baseline loses {score_loss:.4f}, "
            f"which is {score_loss / standard_error:.1f} standard errors of its score",
            flush=True,
        )
        if score_loss >= MIN_LOSS_Z_SCORE * standard_error:
            break
    agent_types = {"Q-learning": QLearningAgent} | ({"random": RandomAgent} if include_random_search else {})
    scores = pd.DataFrame(
        [
            _run_searches(case, agent_types, options.max_steps, seed)
            for seed, case in zip(seeds, cases, strict=True)
        ]
    )
    print(scores.mean().round(4).to_string())
    if error_rate:
        print(f"recovered: {(scores['Q-learning'] - scores['baseline']).mean() / score_loss:.0%}", flush=True)


def _run_searches(
    case: _CorruptedCase, agent_types: Mapping[str, type[QLearningAgent]], max_steps: int, seed: int
) -> dict[str, float]:
    """Print and return the reference scores, and each agent's test score and best cross-validation score."""
    scores = {"clean": case.clean_score.value, "baseline": case.clean_score.value - case.score_loss.value}
    for name, agent_type in agent_types.items():
        exploration = case.search.explore_pipelines(agent_type(case.search.tasks, max_steps, seed))
        best = case.search.evaluate_best_pipeline(exploration)
        scores[name] = best.score.value
        scores[f"{name}, folds"] = max(trial.score for trial in exploration.trials.values())
        print(f"  seed {seed}, {name}: {' > '.join(best.pipeline) or 'baseline'}", *case.search.notes)
    print("   ", {name: round(score, 4) for name, score in scores.items()}, flush=True)
    return scores
