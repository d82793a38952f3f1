"""Q-learning over tasks, as in Learn2Clean: the state is the last task, and the action is the next one.

The reward is the step's gain in the cross-validated score, where Learn2Clean uses a fixed matrix.
"""

from __future__ import annotations

import random
from collections.abc import Collection, Mapping
from statistics import fmean

import numpy as np

from garf_spark.preparing.folds import TaskSequence
from garf_spark.preparing.task import BaseTask
from garf_spark.preparing.tasks.registry import REPAIR_TASK
from garf_spark.preparing.trials import Trial

_LEARNING_RATE = 0.5
_DISCOUNT_FACTOR = 0.5
_EXPLORATION_RATE = 0.1
_REPLAY_COUNT = 10

StateAction = tuple[TaskSequence, str]  # the last task (empty at the start), and the next task


class QLearningAgent:
    """Proposes pipelines of up to `max_steps` of `tasks`. `seed` determines its random exploration."""

    def __init__(self, tasks: Mapping[str, BaseTask], max_steps: int, seed: int) -> None:
        self.family_by_task = {name: task.family or name for name, task in tasks.items()}
        self.max_steps = max_steps
        self.rng = random.Random(seed)

    def list_actions(self, pipeline: TaskSequence) -> list[str]:
        """Return the tasks that may extend `pipeline`."""
        used_families = {self.family_by_task[name] for name in pipeline}
        return [
            name
            for name, family in self.family_by_task.items()
            if family not in used_families
            and len(pipeline) < self.max_steps
            and not (pipeline and name == REPAIR_TASK.name)
        ]

    def propose_pipelines(
        self, trials: Mapping[TaskSequence, Trial], proposed: Collection[TaskSequence], count: int
    ) -> list[TaskSequence]:
        """Return up to `count` one-step extensions of `trials`, except those in `proposed`."""
        # Optimistic initialization: every task is first tried alone.
        untried: list[TaskSequence] = [(name,) for name in self.list_actions(()) if (name,) not in proposed]
        if untried:
            return untried[:count]
        q_values = self.compute_q_values(trials)
        expected_scores = {
            (*pipeline, name): trial.score + q_values[pipeline[-1:], name]
            for pipeline, trial in trials.items()
            if pipeline and not _has_same_row_scores(trial, trials[pipeline[:-1]])
            for name in self.list_actions(pipeline)
            if (*pipeline, name) not in proposed
        }
        # Rounding keeps floating-point error from deciding the order.
        candidates = sorted(
            expected_scores, key=lambda pipeline: (-round(expected_scores[pipeline], 9), len(pipeline))
        )
        selected: list[TaskSequence] = []
        while candidates and len(selected) < count:
            should_explore = self.rng.random() < _EXPLORATION_RATE
            selected.append(candidates[self.rng.randrange(len(candidates)) if should_explore else 0])
            # A round tries each task once, because a second trial could not use the result of the first.
            candidates = [pipeline for pipeline in candidates if pipeline[-1] != selected[-1][-1]]
        return selected

    def compute_q_values(self, trials: Mapping[TaskSequence, Trial]) -> dict[StateAction, float]:
        """Replay every step in `trials`. Each Q-value starts at the mean reward of its action."""
        rewards = {
            pipeline: trial.score - trials[pipeline[:-1]].score
            for pipeline, trial in trials.items()
            if pipeline
        }
        states: list[TaskSequence] = [(), *((name,) for name in self.family_by_task)]
        q_values: dict[StateAction, float] = {}
        for name in self.family_by_task:
            mean_reward = fmean(
                [reward for pipeline, reward in rewards.items() if pipeline[-1] == name] or [0.0]
            )
            q_values |= {(state, name): mean_reward for state in states}
        for _ in range(_REPLAY_COUNT):
            for pipeline, reward in rewards.items():
                # Ending the pipeline is always allowed, and has the value 0.
                next_value = max(
                    [0.0, *(q_values[pipeline[-1:], name] for name in self.list_actions(pipeline))]
                )
                state_action = (pipeline[-2:-1], pipeline[-1])
                td_error = reward + _DISCOUNT_FACTOR * next_value - q_values[state_action]
                q_values[state_action] += _LEARNING_RATE * td_error
        return q_values


def _has_same_row_scores(trial: Trial, parent: Trial) -> bool:
    return bool(np.allclose(trial.row_scores, parent.row_scores, rtol=1e-6, atol=1e-6))
