import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from garf_spark.core import field_paths
from garf_spark.core.field_paths import expand_struct_names, find_path_name, iterate_leaves, name_paths

NAMES = st.text("aAb.`_", max_size=3)
TREES = st.recursive(st.just({}), lambda children: st.dictionaries(NAMES, children, max_size=3), max_leaves=8)


def list_leaf_paths(tree):
    return [path for path, _ in iterate_leaves(tree.items(), lambda node: list(node.items()))]


@pytest.mark.parametrize(
    ("tree", "expected_names"),
    [
        ({"a": {"b": {"c": {}}}}, ["a", "a.b", "a.b.c"]),
        ({"a": {"b.c": {}, "d`": {}}}, ["a", "a.`b.c`", "a.`d```"]),
        ({"a": {"b": {}}, "A.b": {}}, ["a", "a.`b`", "A.b"]),
        ({"a.b": {"c": {}}}, ["a.b", "`a.b`.c"]),
        ({"a": {"zip": {}, "ZIP": {}}}, ["a"]),
        ({"a": {"b": {}, "c": {"${x}": {}}}}, ["a", "a.b", "a.c"]),
    ],
)
def test_names_of_columns_structs_and_fields(tree, expected_names):
    assert list(name_paths(list_leaf_paths(tree))) == expected_names


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.dictionaries(NAMES.map(str.lower), TREES, max_size=5))
def test_every_leaf_has_a_name_that_is_unique_ignoring_case(tree):
    leaf_paths = list_leaf_paths(tree)
    path_by_name = name_paths(leaf_paths)
    assert set(leaf_paths) <= set(path_by_name.values())
    assert len({name.lower() for name in path_by_name}) == len(path_by_name)
    assert all(path_by_name[name] == (name,) for name in tree)


def test_struct_beyond_the_depth_limit_is_a_leaf():
    tree = {}
    for _ in range(2 * field_paths.MAX_PATH_LENGTH):
        tree = {"a": tree}
    assert list_leaf_paths(tree) == [("a",) * field_paths.MAX_PATH_LENGTH]


def test_struct_name_expands_to_its_fields_and_not_to_a_dotted_column():
    path_by_name = name_paths([("a", "b"), ("a", "c", "d"), ("a.e",)])
    fields = {name: path_by_name[name] for name in ("a.b", "a.c.d")}
    assert expand_struct_names(["a"], path_by_name, fields) == ("a.b", "a.c.d")
    assert expand_struct_names(["a.c", "a.e", "other"], path_by_name, fields) == ("a.c.d", "a.e", "other")


def test_path_resolves_to_the_field_and_not_to_a_column_with_its_dotted_name():
    assert find_path_name(("a", "b"), ["a.b", "a.`b`"]) == "a.`b`"
    assert find_path_name(("a.b",), ["a.b", "a.`b`"]) == "a.b"
