"""Every example parses, including those that need the user's own storage."""

import ast
import inspect
import re
import shlex
from dataclasses import fields
from functools import reduce
from importlib.util import find_spec

import pytest

import garf_spark
from garf_spark.commands.parser import parse_arguments
from garf_spark.core.settings import Settings
from garf_spark.preparing.options import SearchOptions
from garf_spark.user_rules.parsing import parse_rules_file
from tests.support.documentation import PAGES, README, Example, parse_examples
from tests.support.paths import REPOSITORY_ROOT

RULE_COLUMNS = ["Zip", "City", "County", "State", "Country", "Licence", "Risk", "Name", "Notes", "Date"]


def check_command(example):
    for token in shlex.split(example.text, comments=True):
        if re.match(r"(\./|@)?(jobs|conf|scripts|examples)/|\./\w", token):
            assert (REPOSITORY_ROOT / token.lstrip("@")).exists(), example.text
        if re.fullmatch(r"(benchmarks|garf_spark)(\.\w+)+", token):
            assert find_spec(token), example.text
    if example.garf_arguments:
        assert parse_arguments(example.garf_arguments).command == example.garf_arguments[0]


def check_python_calls(source):
    """Assert that each `garf_spark` function called in `source` accepts the arguments of the call."""
    for call in ast.walk(ast.parse(source)):
        if isinstance(call, ast.Call) and re.fullmatch(r"garf_spark(\.\w+)+", name := ast.unparse(call.func)):
            signature = inspect.signature(reduce(getattr, name.split(".")[1:], garf_spark))
            keywords = {keyword.arg: keyword.value for keyword in call.keywords}
            signature.bind(*call.args, **keywords)
            settings = fields(Settings) + (fields(SearchOptions) if name.endswith("prepare") else ())
            assert keywords.keys() <= {*signature.parameters, *(setting.name for setting in settings)}, name


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_parse(page, tmp_path):
    table_commands = re.findall(r"^\| `(garf \w+ [^`]+)`", page.read_text("utf-8"), re.MULTILINE)
    for example in parse_examples(page) + [Example("bash", text) for text in table_commands]:
        if example.language == "bash":
            check_command(example)
        elif example.language == "python":
            check_python_calls(example.text)
        elif example.language == "yaml" and page != README:
            (tmp_path / "rules.yaml").write_text(example.text, "utf-8")
            assert parse_rules_file(str(tmp_path / "rules.yaml"), RULE_COLUMNS)
