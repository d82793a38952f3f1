"""Renders a cleaning tree and its explanation as HTML fragments, without scripts or external resources.

The tree is a nested list with a row for each step, so that labels wrap on a narrow screen and subtrees can be
collapsed. A report's content security policy forbids inline styles, so the page must add TREE_STYLE to its
style sheet.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
from importlib.resources import files
from typing import TYPE_CHECKING, Any

from garf_spark.cleanex.node import Node
from garf_spark.cleanex.sentences import choose_precision, format_significant
from garf_spark.cleanex.tree import CleaningTree

if TYPE_CHECKING:
    import jinja2

TREE_STYLE = files(__package__).joinpath("templates", "tree.css").read_text("utf-8")
_MAX_EXPANDED_NODES = 25  # in a larger tree, the branches off the selected path are collapsed
_MAX_VISIBLE_CHILDREN = 4  # of each node on the selected path of such a tree


def tree_html(tree: CleaningTree, pipeline: str | None = None) -> str:
    """Render `tree`, and highlight the path to the node `pipeline`, which defaults to `tree.chosen`."""
    builder = _OutlineBuilder(tree, tree.chosen if pipeline is None else pipeline)
    return render_fragment(
        "tree.html",
        tree=tree,
        root_item=builder.build_item(tree.root),
        level_count=max(len(tree.get_path(node_id)) for node_id in tree.nodes),
    )


def explanation_html(explanation: Mapping[str, Any]) -> str:
    """Render the summary, brief and notes of `explanation`, a result of `explain`."""
    return render_fragment("explanation.html", explanation=explanation)


def render_fragment(template_name: str, **context: Any) -> str:
    """Render this package's template `template_name` with the variables in `context`."""
    return _get_environment().get_template(template_name).render(context).strip()


@cache
def _get_environment() -> jinja2.Environment:
    # Deferred, because `garf --help` imports this package and does not need Jinja.
    from garf_spark.core.templates import create_environment

    return create_environment(__package__)


@dataclass(frozen=True)
class _OutlineItem:
    """One row of `tree.html`."""

    children: list[_OutlineItem]
    label: str | None = None  # None for the row that collects the remaining children of a node
    score: str | None = None
    score_fraction: float = 0.0  # 0 for the worst score and 1 for the best
    is_on_path: bool = False
    is_selected: bool = False
    is_chosen: bool = False
    collapsed_count: int = 0  # the descendants that are hidden until the row is expanded
    best_collapsed_score: str | None = None


class _OutlineBuilder:
    """Orders and collapses the nodes of `tree` around the path to `selected_id`."""

    def __init__(self, tree: CleaningTree, selected_id: str) -> None:
        self._tree = tree
        self._selected_id = selected_id
        self._path_ids = {node.id for node in tree.get_path(selected_id)}
        self._scores = {node_id: tree.nodes[node_id].quality or 0.0 for node_id in tree.ranks}
        ranked_scores = list(self._scores.values())
        self._best_score = ranked_scores[0]
        self._worst_score = ranked_scores[-1]
        precision = choose_precision([*ranked_scores[:2], self._scores.get(selected_id, self._best_score)])
        self._score_texts = {
            node_id: format_significant(score, precision) for node_id, score in self._scores.items()
        }
        self._best_descendants = tree.find_best_descendants()
        self._subtree_sizes = dict.fromkeys(tree.nodes, 1)
        for node in reversed(tree.nodes.values()):
            if node.parent is not None:
                self._subtree_sizes[node.parent] += self._subtree_sizes[node.id]

    def build_item(self, node: Node) -> _OutlineItem:
        """Return the row of `node`, with the rows of its subtree."""
        item = _OutlineItem(
            children=[],
            label=self._tree.root_name.capitalize() if node is self._tree.root else node.task,
            score=self._score_texts.get(node.id),
            score_fraction=self._compute_score_fraction(node.id),
            is_on_path=node.id in self._path_ids,
            is_selected=node.id == self._selected_id,
            is_chosen=node.id == self._tree.chosen,
        )
        children = sorted(self._tree.children[node.id], key=self._get_sort_key)
        is_large_tree = len(self._tree.nodes) > _MAX_EXPANDED_NODES
        if is_large_tree and children and not item.is_on_path:
            return self._add_collapsed_children(item, children)
        has_excess_children = is_large_tree and len(children) > _MAX_VISIBLE_CHILDREN + 1
        visible_count = _MAX_VISIBLE_CHILDREN if has_excess_children else len(children)
        item.children.extend(self.build_item(child) for child in children[:visible_count])
        if has_excess_children:
            item.children.append(self._add_collapsed_children(_OutlineItem([]), children[visible_count:]))
        return item

    def _get_sort_key(self, node: Node) -> tuple[bool, int]:
        """Sort the selected path first, so that its rows are adjacent, and then by best rank."""
        best_rank = self._tree.ranks.get(self._best_descendants.get(node.id, ""), len(self._tree.nodes) + 1)
        return node.id not in self._path_ids, best_rank

    def _add_collapsed_children(self, item: _OutlineItem, children: list[Node]) -> _OutlineItem:
        return replace(
            item,
            children=[self.build_item(child) for child in children],
            collapsed_count=sum(self._subtree_sizes[child.id] for child in children),
            best_collapsed_score=self._score_texts.get(self._best_descendants.get(children[0].id, "")),
        )

    def _compute_score_fraction(self, node_id: str) -> float:
        score_range = self._best_score - self._worst_score
        if node_id not in self._scores or not score_range:
            return 1.0
        return (self._scores[node_id] - self._worst_score) / score_range
