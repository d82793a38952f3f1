"""Pipeline searches over pandas tables, without Spark."""

import numpy as np

from garf_spark.core.settings import Settings
from garf_spark.preparing.agent import QLearningAgent
from garf_spark.preparing.columns import TARGET, ColumnSchema, infer_column_kind
from garf_spark.preparing.options import SearchOptions
from garf_spark.preparing.sample import build_sample
from garf_spark.preparing.search import PipelineSearch
from garf_spark.preparing.task import Task
from garf_spark.preparing.tasks.registry import build_task_registry, select_tasks


class SquareTask(Task):
    """A user-defined task that adds a column. Its state has both JSON data and an array."""

    name = "square"

    def fit(self, training):
        return {"centre": training.features["a"].mean(), "powers": np.array([2.0])}

    def apply(self, state, features):
        return features.assign(squared=(features["a"] - state["centre"]) ** state["powers"][0])


def build_search_sample(table, options, seed=0):
    """Return a sample of all rows of `table`, with column kinds inferred as for a CSV file."""
    texts = table.astype(object).where(table.notna(), "").astype(str)
    kinds = {
        name: TARGET if name == options.target else infer_column_kind(name, texts[name], False, len(texts))
        for name in texts
    }
    return build_sample(texts, ColumnSchema(kinds), options, seed, len(texts))


def create_search(table, target="y", tasks=(), seed=0, spark=None, **keywords):
    """Return a search on `table` with the SearchOptions `keywords`. By default it skips the repair task."""
    options = SearchOptions(target, **{"skip": ["garf"], **keywords})
    candidate_tasks = select_tasks(build_task_registry(tasks), options)
    sample = build_search_sample(table, options, seed)
    return PipelineSearch(sample, candidate_tasks, options, Settings(seed=seed), spark)


def run_trials(search, *pipelines):
    """Cross-validate `pipelines` on the folds of `search` without a deadline. Return the trials."""
    return search.trial_runner.run_trials(pipelines, np.inf)


def run_full_search(search):
    """Run `search` with the Q-learning agent. Return its history and its final evaluation."""
    history = search.explore_pipelines(
        QLearningAgent(search.tasks, search.options.max_steps, search.problem.seed)
    )
    return history, search.evaluate_best_pipeline(history)
