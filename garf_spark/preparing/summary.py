"""Converts a finished search to its cleaning tree and to the keys of `summary.json`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import fields
from typing import Any

from garf_spark.cleanex import CleaningTree, Node
from garf_spark.preparing.columns import IDENTIFIER, OTHER, TEXT
from garf_spark.preparing.fitted_pipeline import FittedPipeline
from garf_spark.preparing.scoring import METRIC_NAMES
from garf_spark.preparing.search import FinalEvaluation, PipelineSearch, SearchHistory
from garf_spark.preparing.tasks.registry import REPAIR_TASK

_MAX_LISTED_COLUMNS = 8
_BASELINE_DESCRIPTION = (
    "Every pipeline ends by replacing blank or unparsable cells of numeric columns with the column mean. "
    "The baseline does only that."
)


def build_cleaning_tree(
    search: PipelineSearch, history: SearchHistory, evaluation: FinalEvaluation
) -> CleaningTree:
    """Return a node for each trial in the `history` of `search`, with `evaluation.pipeline` as the chosen.

    A node's quality is its cross-validated score, because the agent never sees the test score.
    """
    baseline_problem_count = history.trials[()].quality_metrics["problem_count"]
    nodes = []
    for pipeline, trial in history.trials.items():
        metrics = trial.quality_metrics
        unsolved_fraction = (
            metrics["problem_count"] / baseline_problem_count if baseline_problem_count else 1.0
        )
        nodes.append(
            Node(
                id=_format_node_id(pipeline),
                parent=_format_node_id(pipeline[:-1]) if pipeline else None,
                task=pipeline[-1] if pipeline else "",
                quality=round(trial.score, 6),
                features={
                    "cost": round(search.trial_runner.get_pipeline_seconds(pipeline), 3),
                    "dq_imp": max(1 - unsolved_fraction, 0.0),
                    "distortion": metrics["distortion"],
                    "satisfaction": metrics["satisfaction"],
                },
            )
        )
    return CleaningTree(
        nodes,
        chosen=_format_node_id(evaluation.pipeline),
        metric=f"cross-validated {METRIC_NAMES[search.problem.goal]}",
        reason=_describe_selection(evaluation),
        labels={"cost": "the running time"},
        units={"cost": "s"},
        baseline=_BASELINE_DESCRIPTION,
    )


def summarize_search(
    search: PipelineSearch, history: SearchHistory, evaluation: FinalEvaluation
) -> dict[str, Any]:
    """Return the summary keys for `search`, from its trials in `history` and its test `evaluation`."""
    options = search.options
    rejected = None
    if evaluation.rejected:
        rejected_pipeline, rejected_gain = evaluation.rejected
        rejected = {"pipeline": list(rejected_pipeline), "test_gain": rejected_gain.value}
    return {
        **summarize_pipeline(evaluation.fitted_pipeline),
        "test_score": evaluation.score.value,
        "baseline_test_score": evaluation.baseline_score.value,
        "gain_standard_error": evaluation.gain.standard_error,
        "metric": METRIC_NAMES[search.problem.goal],
        "reason": _describe_selection(evaluation),
        "rejected": rejected,
        "search_score": history.trials[evaluation.pipeline].score,
        "baseline_search_score": history.trials[()].score,
        "trials": len(history.trials) - 1,
        "out_of_time": history.timed_out,
        "target": options.target,
        "model": search.model.name,
        "clusters": search.model.cluster_count,
        "rows": search.problem.table_row_count,
        "search_rows": len(search.test_split.training),
        "test_rows": len(search.test_split.held_out),
        "notes": _list_notes(search, history),
        # The field names of SearchOptions are public, so they are also the stored keys.
        "settings": {option.name: getattr(options, option.name) for option in fields(options)}
        | {"model": search.model.name, "seed": search.problem.seed},
    }


def summarize_pipeline(pipeline: FittedPipeline) -> dict[str, Any]:
    """Return the summary keys that describe `pipeline`."""
    tasks = [REPAIR_TASK] * (pipeline.repair_model is not None) + [step.task for step in pipeline.steps]
    return {
        "pipeline": pipeline.task_names,
        "steps": [{"task": task.name, "description": task.description} for task in tasks],
        "goal": pipeline.goal,
        "columns": pipeline.schema.kinds,
        "dropped_columns": pipeline.dropped_columns,
    }


def summarize_written_rows(table_name: str, row_count: int, dropped_counts: dict[str, int]) -> dict[str, Any]:
    """Return the summary keys for `table_name`, from the input's `row_count` and `dropped_counts` by task."""
    return {
        "prepared": table_name,
        "rows": row_count,
        "prepared_rows": row_count - sum(dropped_counts.values()),
        "dropped_rows": dropped_counts,
    }


def _list_notes(search: PipelineSearch, history: SearchHistory) -> list[str]:
    notes = [*search.sample.notes, *search.notes]
    if unused_columns := search.problem.schema.get_columns(IDENTIFIER, TEXT, OTHER):
        names = ", ".join(map(repr, unused_columns[:_MAX_LISTED_COLUMNS]))
        if len(unused_columns) > _MAX_LISTED_COLUMNS:
            names += f" and {len(unused_columns) - _MAX_LISTED_COLUMNS} more"
        notes.append(f"These columns are not features and are copied unchanged: {names}.")
    if history.timed_out:
        notes.append(
            f"The search reached its timeout of {search.options.seconds:g} s, "
            "so another run may select a different pipeline."
        )
    return notes


def _describe_selection(evaluation: FinalEvaluation) -> str:
    if evaluation.rejected:
        pipeline, gain = evaluation.rejected
        return (
            f"The baseline is kept: the best pipeline in cross-validation, {' → '.join(pipeline)}, scored "
            f"{-gain.value:.3g} lower on the test split, which is statistically significant."
        )
    if not evaluation.pipeline:
        return "The baseline is kept: no pipeline scored significantly higher in cross-validation."
    return (
        "Among the pipelines that scored significantly higher than the baseline in cross-validation, "
        "this one has the best score after a small penalty for each step."
    )


def _format_node_id(pipeline: Sequence[str]) -> str:
    return "/".join(["root", *pipeline])
