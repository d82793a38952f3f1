"""Coordinates of the dependency diagram and of the loss curves. `model.html` renders them as SVG."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from garf_spark.report.rule_summary import DependencySummary

MAX_ARROWS = 80
MAX_POINTS = 200
_ROW_HEIGHT = 28
_LAYOUT_ITERATIONS = 8
_TITLE_BY_PHASE = {
    "pretraining": "Generator, pretraining",
    "generator": "Generator, adversarial",
    "discriminator": "Discriminator",
    "second discriminator": "Second discriminator",
    "refinement": "Generator, refinement",
}


@dataclass(frozen=True)
class DependencyDiagram:
    """A bipartite graph of left-hand sides and the columns that they determine. Coordinates are pixels."""

    height: int
    y_by_lhs: dict[tuple[str, ...], float]
    y_by_rhs: dict[str, float]
    arrows_by_lhs: dict[tuple[str, ...], list[DependencySummary]]
    arrow_count: int


def build_dependency_diagram(
    dependencies: Sequence[DependencySummary], changed_count_by_column: Mapping[str, int]
) -> DependencyDiagram:
    """Lay out up to MAX_ARROWS `dependencies`, preferring those with a high `changed_count_by_column`."""
    arrows = sorted(dependencies, key=lambda arrow: -changed_count_by_column.get(arrow.rhs, 0))[:MAX_ARROWS]
    arrows_by_lhs = defaultdict(list)
    lhs_by_rhs = defaultdict(list)
    for arrow in arrows:
        arrows_by_lhs[arrow.lhs].append(arrow)
        lhs_by_rhs[arrow.rhs].append(arrow.lhs)
    height = _ROW_HEIGHT * max(len(arrows_by_lhs), len(lhs_by_rhs))
    y_by_lhs = _distribute_nodes(list(arrows_by_lhs), height)
    y_by_rhs = {}
    # The barycenter heuristic: sorting the nodes by the mean y of their neighbors removes most crossings.
    for _ in range(_LAYOUT_ITERATIONS):
        rhs_order = sorted(lhs_by_rhs, key=lambda rhs: fmean(y_by_lhs[lhs] for lhs in lhs_by_rhs[rhs]))
        y_by_rhs = _distribute_nodes(rhs_order, height)
        lhs_order = sorted(
            arrows_by_lhs, key=lambda lhs: fmean(y_by_rhs[arrow.rhs] for arrow in arrows_by_lhs[lhs])
        )
        y_by_lhs = _distribute_nodes(lhs_order, height)
    return DependencyDiagram(height, y_by_lhs, y_by_rhs, dict(arrows_by_lhs), len(arrows))


def _distribute_nodes(nodes: list, height: int) -> dict:
    """Return the y of each of `nodes`, evenly spaced over `height`."""
    return {node: round(height * (index + 0.5) / len(nodes), 1) for index, node in enumerate(nodes)}


@dataclass(frozen=True)
class LossCurve:
    title: str
    losses: list[float]
    # (x, y) in [0, 1]. As in SVG, y points down: 0 is the maximum loss, and 1 is a loss of zero.
    points: list[tuple[float, float]]


def build_loss_curves(losses_by_phase: Mapping[str, Sequence[float]]) -> list[LossCurve]:
    """Build a curve of about MAX_POINTS points for each phase of `losses_by_phase` with a finite loss."""
    curves = []
    for phase, recorded_losses in losses_by_phase.items():
        if losses := [loss for loss in recorded_losses if math.isfinite(loss)]:
            max_loss = max(losses) or 1
            last_epoch = len(losses) - 1
            epochs = [*range(0, last_epoch, last_epoch // MAX_POINTS + 1), last_epoch]
            points = [
                (epoch / last_epoch if last_epoch else 0.5, 1 - losses[epoch] / max_loss) for epoch in epochs
            ]
            curves.append(LossCurve(_TITLE_BY_PHASE.get(phase, phase), losses, points))
    return curves
