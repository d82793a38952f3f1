"""The sentences and HTML of an explanation, and the command `garf explain`."""

import json
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from benchmarks.cleanex import generate_random_tree
from garf_spark.cleanex import CleaningTree, Node, explain, explanation_html, tree_html
from garf_spark.cli import run_command
from garf_spark.core.errors import GarfError
from tests.support.paths import REPOSITORY_ROOT

EXAMPLE_PATH = REPOSITORY_ROOT / "examples" / "tree.json"
UNSAFE_TEXT = '<img src=x>"\x1b[2J\n\ud800'


def run_explain(tree_path, *flags):
    return run_command(["explain", "--tree", str(tree_path), *flags])


def build_tree_with_unsafe_labels():
    nodes = [Node("r", None, "", 0, {UNSAFE_TEXT: 0})]
    nodes += [
        Node(f"{UNSAFE_TEXT}{value}", "r", UNSAFE_TEXT, value, {UNSAFE_TEXT: value}) for value in (1, 2)
    ]
    return CleaningTree(nodes, metric=UNSAFE_TEXT, reason=UNSAFE_TEXT, units={UNSAFE_TEXT: UNSAFE_TEXT})


def test_each_rule_type_has_sentence_with_unscaled_values():
    rules = explain(CleaningTree.load(EXAMPLE_PATH), "repair")["rules"]
    sentences = {rule["logic"]: rule["sentence"] for rule in rules}
    assert sentences["succ(raw, repair)"] == 'The pipeline runs "repair with rules".'
    assert sentences["increase(cost, raw, repair) ∧ δ(cost, raw, repair, 0.6458)"] == (
        'Step "repair with rules" increases the running time from 0 s to 6.2 s.'
    )
    assert sentences["stable(satisfaction, raw, repair)"] == (
        'Step "repair with rules" leaves the fraction of model requirements met (0) unchanged.'
    )
    assert sentences["less(dq_imp, repair, 0.8) ∧ more(dq_imp, repair, 0.2)"] == (
        'After "repair with rules", the fraction of data quality problems solved (38%) is lower than in 8 of '
        "the 10 other pipelines, and higher than in 2."
    )
    assert sentences["least(non_corr_ratio, repair)"].endswith("is lower than in any other pipeline.")


def test_summary_names_better_pipeline_than_chosen_one():
    nodes = [Node("r", quality=0.80001), Node("a", "r", "scale", 0.80004)]
    assert explain(CleaningTree(nodes, "r", "accuracy", reason="The gain is noise."))["summary"] == [
        "The pipeline runs none of the candidate steps.",
        "Its accuracy is 0.80001 (higher is better), which is rank 2 of 2 evaluated pipelines.",
        'The best is "scale", which scores 0.80004.',
        "The gain is noise.",
    ]


def test_single_node_tree_has_only_a_summary():
    tree = CleaningTree([Node("r", quality=1)])
    result = explain(tree)
    assert result["summary"][1] == "It is the only evaluated pipeline. Its quality is 1."
    assert result["explanations"] == result["alternatives"] == result["brief"] == []
    assert "chosen" in tree_html(tree)


@pytest.mark.parametrize("seed", range(3))
def test_brief_of_large_tree_is_short_and_covers_shown_explanations(seed):
    result = json.loads(json.dumps(explain(generate_random_tree(200, 5, seed)), allow_nan=False))
    shown_entries = [entry for entry in result["explanations"] + result["alternatives"] if entry["shown"]]
    sentences = [sentence for section in result["brief"] for sentence in section["sentences"]]
    assert 2 <= len(shown_entries) <= 5
    assert len(sentences) <= 15
    assert set(sentences) == {rule["sentence"] for entry in shown_entries for rule in entry["rules"]}


def test_large_tree_html_contains_every_node_and_collapses_other_branches():
    tree = generate_random_tree(300, 5, seed=0)
    figure = ElementTree.fromstring(tree_html(tree))
    assert len(figure.findall(".//bdi")) == 300
    path_rows = figure.findall(".//div[@class='gt-row gt-path']")
    assert [row.findtext(".//bdi") for row in path_rows] == [
        "The unprocessed data",
        *tree.get_tasks(tree.chosen),
    ]
    assert path_rows[-1].findtext(".//mark") == "chosen"
    collapsed_labels = set(figure.findall(".//details/ul//bdi"))
    assert 300 - len(collapsed_labels) <= 30
    assert not collapsed_labels & {row.find(".//bdi") for row in path_rows}


def test_html_escapes_labels_and_has_no_inline_style():
    tree = build_tree_with_unsafe_labels()
    page = ElementTree.fromstring(f"<div>{tree_html(tree)}{explanation_html(explain(tree))}</div>".encode())
    assert page.find(".//img") is None
    assert "<img src=x>" in page.findall(".//bdi")[1].text
    # A report's content security policy blocks inline styles.
    assert page.find(".//style") is None
    assert page.find(".//*[@style]") is None


@pytest.mark.parametrize("flags", [[], ["--all"], ["--json"]])
def test_command_escapes_control_characters(tmp_path, flags):
    (tmp_path / "tree.json").write_text(json.dumps(build_tree_with_unsafe_labels().to_json()))
    assert all(line.isprintable() for line in run_explain(tmp_path, *flags).split("\n"))


def test_command_forwards_its_options():
    flags = (
        "--pipeline median --maximize diversity --minimize surprise --max-rules 2 --alpha 1 --top 1 --json"
    )
    objectives = {"diversity": "max", "surprise": "min"}
    expected = explain(
        CleaningTree.load(EXAMPLE_PATH), "median", objectives=objectives, max_rules=2, alpha=1, top=1
    )
    assert json.loads(run_explain(EXAMPLE_PATH, *flags.split())) == expected
    assert expected["pipeline"]["tasks"] == ["fill blanks with the median"]
    assert "B: increase(cost, raw, repair) ∧ δ(" in run_explain(EXAMPLE_PATH, "--all")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--pipeline medain", "Did you mean 'median'"),
        ("--maximize suprise", "Did you mean 'surprise'"),
        ("--minimize diversity", "cannot be minimized"),
        ("--minimize surprise --maximize surprise", "Name it once"),
        ("--alpha 0.9", "alpha is 0.9"),
        ("--alpha nan", "alpha is nan"),
        ("--max-rules 7", "from 1 to 6"),
        ("--top 0", "positive integer"),
        ("--top many", "garf explain --help"),
    ],
)
def test_command_rejects_invalid_option(flags, message):
    with pytest.raises(GarfError, match=message):
        run_explain(EXAMPLE_PATH, *flags.split())


def test_command_prints_documented_output_without_importing_spark():
    script = (
        "import sys, garf_spark.cleanex.thresholds; from garf_spark.cli import main; main(sys.argv[1:]); "
        "assert not {'pyspark', 'torch'} & set(sys.modules)"
    )
    command = [sys.executable, "-X", "utf8", "-c", script, "explain", "--tree", EXAMPLE_PATH]
    stdout = subprocess.run(command, capture_output=True, check=True, cwd=REPOSITORY_ROOT).stdout.decode()
    documented_prefix = stdout[: stdout.index("\n\nAlternative")]
    assert documented_prefix in (REPOSITORY_ROOT / "docs" / "cleanex.md").read_text("utf-8")
