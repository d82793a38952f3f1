"""The explanatory features: four that the agent measures, and two that are derived from its ranking."""

from __future__ import annotations

from collections import Counter

from garf_spark.cleanex.tree import CleaningTree

RANK_RATIO_FEATURES = ("corr_ratio", "non_corr_ratio")
# Scaled values are fixed-point integers, so that equal changes and their sums compare equal.
FIXED_POINT_SCALE = 10**9

FeatureValues = dict[str, dict[str, float]]  # by node id, then by feature
Signatures = dict[str, dict[str, int]]  # the same, scaled to [0, FIXED_POINT_SCALE]


def compute_features(tree: CleaningTree) -> FeatureValues:
    """Return the unscaled features of each node of `tree`. Ratios that the agent supplies take precedence."""
    pipeline_counts: Counter[str] = Counter()
    rank_sums: Counter[str] = Counter()
    for node_id, rank in tree.ranks.items():
        for task in set(tree.get_tasks(node_id)):
            pipeline_counts[task] += 1
            rank_sums[task] += rank
    total_count = len(tree.ranks)
    total_rank_sum = sum(tree.ranks.values())
    values = {}
    for node in tree.nodes.values():
        pipeline_count = 0 if node is tree.root else pipeline_counts[node.task]
        rank_sum = 0 if node is tree.root else rank_sums[node.task]
        features = {feature: node.features[feature] for feature in tree.root.features}
        features.setdefault("corr_ratio", pipeline_count / (total_count + rank_sum))
        features.setdefault(
            "non_corr_ratio", (total_count - pipeline_count) / (total_count + total_rank_sum - rank_sum)
        )
        values[node.id] = features
    return values


def scale_features(values: FeatureValues) -> Signatures:
    """Convert `values` to fixed point. Min-max scale the cost, and each feature that leaves [0, 1]."""
    signatures: Signatures = {node_id: {} for node_id in values}
    for feature in next(iter(values.values())):
        column = [features[feature] for features in values.values()]
        minimum = min(0.0, *column)
        maximum = max(column)
        if feature != "cost" and minimum == 0 and maximum <= 1:
            maximum = 1.0
        for node_id, value in zip(values, column, strict=True):
            signatures[node_id][feature] = (
                round((value - minimum) / (maximum - minimum) * FIXED_POINT_SCALE) if maximum > minimum else 0
            )
    return signatures
