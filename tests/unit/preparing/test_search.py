"""The Q-learning agent, and whole searches without Spark."""

import numpy as np
import pytest
from sklearn.svm import LinearSVC

from benchmarks.prepare_errors import inject_feature_errors
from benchmarks.prepare_scores import RandomAgent
from garf_spark.preparing.agent import QLearningAgent
from garf_spark.preparing.options import SearchOptions
from garf_spark.preparing.tasks.registry import build_task_registry, select_tasks
from garf_spark.preparing.trials import Trial
from tests.support.pipeline_search import build_search_sample, create_search, run_full_search, run_trials
from tests.support.tables.regression import build_regression_table

TASKS = select_tasks(build_task_registry(()), SearchOptions("y"))


def simulate_trial(pipeline):
    """Score `pipeline` synthetically: `iqr` and `lof` gain, `mice` gains after `iqr`, and all others lose."""
    gains = [
        {"iqr": 0.3, "lof": 0.1, "mice": 0.2 * ("iqr" in pipeline[:step_index])}.get(task_name, -0.02)
        for step_index, task_name in enumerate(pipeline)
    ]
    return Trial(np.array([sum(gains) + 0.001 * ("mice" in pipeline)]), {})


def simulate_search(agent, trial_count):
    trials = {(): simulate_trial(())}
    while remaining_count := trial_count + 1 - len(trials):
        pipelines = agent.propose_pipelines(trials, set(trials), min(remaining_count, 6))
        trials |= {pipeline: simulate_trial(pipeline) for pipeline in pipelines}
    return trials


def find_best_score(agent):
    return max(trial.score for trial in simulate_search(agent, 48).values())


@pytest.mark.parametrize("seed", range(3))
def test_agent_finds_optimum_and_is_no_worse_than_random_search(seed):
    best_score = find_best_score(QLearningAgent(TASKS, 5, seed))
    assert best_score == pytest.approx(0.601)
    assert best_score >= find_best_score(RandomAgent(TASKS, 5, seed))


def test_q_value_is_reward_plus_discounted_next_value():
    agent = QLearningAgent({name: TASKS[name] for name in ("iqr", "mice")}, 5, 0)
    scores = {(): 0.0, ("iqr",): 0.3, ("iqr", "mice"): 0.5}
    q_values = agent.compute_q_values(
        {pipeline: Trial(np.array([score]), {}) for pipeline, score in scores.items()}
    )
    assert q_values[("iqr",), "mice"] == pytest.approx(0.2)
    assert q_values[(), "iqr"] == pytest.approx(0.3 + 0.5 * 0.2, abs=0.001)


def test_proposals_respect_step_limit_families_and_repair_position():
    for pipeline in simulate_search(QLearningAgent(TASKS, 3, 1), 120):
        assert len({TASKS[name].family or name for name in pipeline}) == len(pipeline) <= 3
        assert "garf" not in pipeline[1:]


def test_search_recovers_most_of_score_lost_to_injected_errors():
    clean_sample = build_search_sample(build_regression_table(400), SearchOptions("y"))
    dirty_table, _ = inject_feature_errors(clean_sample.texts, clean_sample.problem.schema, 0.1, 0)
    _, evaluation = run_full_search(create_search(dirty_table, trials=18, folds=2))
    assert evaluation.baseline_score.value < 0.6
    assert evaluation.score.value > 0.85


def test_search_keeps_baseline_for_clean_table():
    history, evaluation = run_full_search(create_search(build_regression_table(150), trials=15, folds=2))
    assert len(history.trials) == 16
    assert evaluation.pipeline == ()
    assert evaluation.score == evaluation.baseline_score


@pytest.mark.parametrize("model", [None, "forest", "neighbours", LinearSVC(dual=False)])
def test_each_classifier_handles_singleton_class(model):
    table = build_regression_table(150)
    table["y"] = ["singleton", *np.where(table["y"][1:] > 0, "up", "down")]
    assert 0.8 < run_trials(create_search(table, model=model), ())[()].score <= 1


def test_expired_timeout_keeps_baseline_and_is_reported():
    history, evaluation = run_full_search(create_search(build_regression_table(100), seconds=1e-6, skip=[]))
    assert history.timed_out
    assert list(history.trials) == [()]
    assert evaluation.pipeline == ()
