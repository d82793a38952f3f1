"""Validation, ranking and serialization of a cleaning tree."""

import json

import pytest

from garf_spark.cleanex import CleaningTree, Node
from garf_spark.core.errors import GarfError
from tests.support.paths import REPOSITORY_ROOT

EXAMPLE_PATH = REPOSITORY_ROOT / "examples" / "tree.json"
ROOT_NODE = {"id": "r", "quality": 0.5}


def build_document(*nodes, **options):
    return {"format": "garf-cleaning-tree", "version": 1, "nodes": list(nodes), **options}


def build_node(node_id="a", parent="r", **fields):
    return {"id": node_id, "parent": parent, "task": "t", **fields}


def test_tree_round_trips_through_json():
    tree = CleaningTree.load(EXAMPLE_PATH)
    restored = CleaningTree.from_json(json.loads(json.dumps(tree.to_json())))
    assert (restored.nodes, restored.chosen, restored.metric) == (tree.nodes, "repair-knn-dedup", "accuracy")
    assert (restored.labels, restored.units) == ({"cost": "the running time"}, {"cost": "s"})


def test_tied_pipelines_share_rank_and_shortest_is_chosen():
    nodes = [Node("b", "a", "y", 1), Node("a", "r", "x", 1), Node("c", "r", "z", 2), Node("r")]
    tree = CleaningTree(nodes, higher_is_better=False)
    assert (tree.chosen, tree.ranks) == ("a", {"a": 1, "b": 1, "c": 3})
    assert CleaningTree(nodes).chosen == "c"


@pytest.mark.parametrize(
    ("document", "message"),
    [
        ([], "not a cleaning tree"),
        (build_document(ROOT_NODE, version=2), "version 2"),
        (build_document(), "0 nodes have no parent"),
        (build_document(ROOT_NODE, {"id": "s"}), "2 nodes have no parent"),
        (build_document(ROOT_NODE, 7), "number 2 has no id"),
        (build_document({"id": 1}), "non-empty string"),
        (build_document(ROOT_NODE, build_node("r")), "Two nodes have the id 'r'"),
        (build_document(ROOT_NODE, build_node(parent="x")), "unknown parent 'x'"),
        (build_document(ROOT_NODE, build_node(parent=["r"])), "has the parent"),
        (build_document(ROOT_NODE, build_node("a", "b"), build_node("b", "a")), "form a cycle"),
        (build_document(ROOT_NODE, build_node(task=" ")), "has no task"),
        (build_document(ROOT_NODE, build_node(qualty=1)), "Did you mean 'quality'"),
        (build_document(ROOT_NODE, build_node(quality=float("nan"))), "finite number"),
        (build_document(ROOT_NODE, build_node(quality=10**400)), "finite number"),
        (build_document(ROOT_NODE, build_node(features={"cost": "3"})), "finite number"),
        (build_document(ROOT_NODE, build_node(features=[1])), "invalid features"),
        (build_document(ROOT_NODE, build_node(features={"cost": 1})), "'r' lacks the feature 'cost'"),
        (build_document({"id": "r"}), "No node has a quality"),
        (build_document(ROOT_NODE, chosen="x"), "no node 'x'"),
        (build_document(ROOT_NODE, higher_is_better="no"), "true or false"),
        (build_document(ROOT_NODE, labels={"cost": 1}), "to a string"),
        (build_document(ROOT_NODE, *[build_node()] * 10_000), "at most 10,000"),
        (
            build_document({"id": "0"}, *(build_node(str(depth + 1), str(depth)) for depth in range(101))),
            "more than 100 steps",
        ),
        (build_document({**ROOT_NODE, "features": dict.fromkeys("abcdefghijklmnopq", 0)}), "at most 16"),
    ],
)
def test_invalid_tree_is_rejected_with_one_line_message(document, message):
    with pytest.raises(GarfError, match=message) as error_info:
        CleaningTree.from_json(document)
    assert "\n" not in str(error_info.value)


@pytest.mark.parametrize(
    "content", [None, b"", b"{nodes", b"\xff\x00\x81", pytest.param(b"[" * 100_000, id="nested")]
)
def test_missing_or_malformed_file_is_rejected(tmp_path, content):
    if content is not None:
        (tmp_path / "tree.json").write_bytes(content)
    with pytest.raises(GarfError, match="Cannot read the tree"):
        CleaningTree.load(tmp_path / "tree.json")
