"""Measures the CPU seconds to explain random cleaning trees, with at most three rules and alpha 1.1.

python -m benchmarks.cleanex [--seeds 3]

The target is one second for 100 nodes, and ten for 1,000. The exit status is 1 if a case misses it.
"""

from __future__ import annotations

import argparse
import random
import sys
import time
from collections.abc import Callable
from typing import Any

from garf_spark.cleanex import CleaningTree, Node, explain

FEATURES = ("cost", "dq_imp", "distortion", "satisfaction")
MAX_SECONDS_BY_NODE_COUNT = {100: 1.0, 1_000: 10.0}
# The node count, the depth, and the Beta distribution of the nodes over the levels.
TREE_SHAPES: dict[str, list[tuple[int, int, tuple[float, float]]]] = {
    "paper": [(100, 5, (2, 2.35)), (1_000, 5, (2, 2.35))],
    "wide": [(100, 5, (6, 1)), (1_000, 5, (6, 1))],
    "deep": [(100, 10, (1, 1)), (1_000, 20, (1, 1))],
}
OBJECTIVES = {
    "all maximized": None,
    "diversity alone": {"diversity": "max"},
    "small changes": {"polarity": "min", "distancing": "min", "surprise": "min", "diversity": "max"},
    # The worst cases for pruning: no sum of changes dominates another.
    "far, unsurprising": {"polarity": "max", "distancing": "max", "surprise": "min", "diversity": "max"},
    "near, surprising": {"polarity": "min", "distancing": "min", "surprise": "max", "diversity": "max"},
}
# Indexed by seed, cyclically: the name, whether higher is better, and the distribution of the scores.
METRICS: list[tuple[str, bool, Callable[[random.Random], float]]] = [
    ("accuracy", True, lambda rng: round(rng.uniform(0.6, 0.9), 2)),
    ("MSE", False, lambda rng: rng.lognormvariate(10, 3)),
    ("silhouette", True, lambda rng: rng.uniform(-1, 1)),
]


def generate_random_tree(
    node_count: int,
    depth: int,
    seed: int,
    level_distribution: tuple[float, float] = (2, 2.35),
    is_discrete: bool = False,
) -> CleaningTree:
    """Generate a tree whose chosen pipeline has the full depth.

    Args:
        node_count: The number of nodes, including the root.
        depth: The length of the longest pipeline.
        seed: The random seed, which also selects the metric.
        level_distribution: The parameters of the Beta distribution of the nodes over the levels.
        is_discrete: Whether features have three values and often tie, instead of being uniform.
    """
    rng = random.Random(seed)
    metric, higher_is_better, draw_score = METRICS[seed % len(METRICS)]

    def create_node(node_id: str, parent: Node | None) -> Node:
        features = {name: rng.randrange(3) / 2 if is_discrete else rng.random() for name in FEATURES}
        if is_discrete and parent:
            features = {name: rng.choice([value, parent.features[name]]) for name, value in features.items()}
        task = f"task {rng.randrange(3 if is_discrete else 15)}" if parent else ""
        return Node(node_id, parent.id if parent else None, task, draw_score(rng), features)

    nodes_by_level = [[create_node("root", None)]]
    for level in range(depth):
        nodes_by_level.append([create_node(f"path{level + 1}", nodes_by_level[-1][0])])
    parent_levels = sorted(
        min(int(rng.betavariate(*level_distribution) * depth), depth - 1)
        for _ in range(node_count - depth - 1)
    )
    for index, level in enumerate(parent_levels):
        nodes_by_level[level + 1].append(create_node(f"n{index}", rng.choice(nodes_by_level[level])))
    nodes = [node for level_nodes in nodes_by_level for node in level_nodes]
    return CleaningTree(nodes, nodes_by_level[-1][0].id, metric, higher_is_better)


def _time_explanation(document: Any, objectives: dict[str, str] | None) -> float:
    start_time = time.process_time()
    explain(CleaningTree.from_json(document), objectives=objectives, max_rules=3, alpha=1.1)
    return time.process_time() - start_time


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seeds", type=int, default=3, help="trees of each shape; the slowest is reported")
    seeds = range(max(parser.parse_args().seeds, 1))
    print(f"| Tree | Nodes | Depth | {' | '.join(OBJECTIVES)} |\n{'|---' * (3 + len(OBJECTIVES))}|")
    is_target_missed = False
    for shape_name, cases in TREE_SHAPES.items():
        for node_count, depth, level_distribution in cases:
            documents = [
                generate_random_tree(
                    node_count, depth, seed, level_distribution, is_discrete=seed % 3 == 2
                ).to_json()
                for seed in seeds
            ]
            durations = [
                max(_time_explanation(document, objectives) for document in documents)
                for objectives in OBJECTIVES.values()
            ]
            is_target_missed |= max(durations) >= MAX_SECONDS_BY_NODE_COUNT[node_count]
            cells = " | ".join(f"{seconds:.2f}" for seconds in durations)
            print(f"| {shape_name} | {node_count:,} | {depth} | {cells} |", flush=True)
    return int(is_target_missed)


if __name__ == "__main__":
    sys.exit(main())
