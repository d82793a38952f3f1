"""Parsing a rules file, and formatting entries for one."""

import json
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from garf_spark import GarfError
from garf_spark.model.user_rule_serialization import deserialize_user_rules, serialize_user_rules
from garf_spark.rules.dependency import Dependency, Rule
from garf_spark.rules.user_rules import ANY_COLUMN, ProtectedValue, UserRules, ValueRuleSelector
from garf_spark.user_rules import snippets
from garf_spark.user_rules.binding import bind_rules_file
from garf_spark.user_rules.parsing import parse_rules_file
from tests.support.paths import REPOSITORY_ROOT
from tests.support.user_rules import write_rules_file

COLUMNS = ["City", "County", "Name", "State", "Zip", "Zone"]
CITY, COUNTY, NAME, STATE, ZIP = range(5)


def parse_entries(directory, text, columns=COLUMNS):
    return [
        (statement.action, statement.entry)
        for statement in parse_rules_file(write_rules_file(directory, text), columns)
    ]


ALL_ENTRY_FORMS = """
- trust: '[Zip, City] -> State'
- check: {if: City, then: State}
- trust: {if: {Zip: 00501}, then: {State: NO}}
- reject: '[Name = "a, b", City = ""] -> [State = "null"]'
- trust: '[Zip = "1"] -> [City = "B"]'
  old: A
- reject: spelling
  column: Name
- keep: [Name, Zip]
- keep: [1.50, null, ~]
  column: City
- keep: {values: N/A}
"""


def test_every_entry_form_is_parsed_with_literal_values(tmp_path):
    assert parse_entries(tmp_path, ALL_ENTRY_FORMS) == [
        ("trust", Dependency((CITY, ZIP), STATE)),
        ("check", Dependency((CITY,), STATE)),
        ("trust", Rule(Dependency((ZIP,), STATE), ("00501",), "NO")),
        ("reject", Rule(Dependency((CITY, NAME), STATE), ("", "a, b"), "null")),
        ("trust", Rule(Dependency((CITY, ZIP), CITY), ("A", "1"), "B")),
        ("reject", ValueRuleSelector("spelling", NAME)),
        *(("keep", ProtectedValue(column)) for column in (NAME, ZIP)),
        *(("keep", ProtectedValue(CITY, value)) for value in ("1.50", "null", "~")),
        ("keep", ProtectedValue(ANY_COLUMN, "N/A")),
    ]
    assert parse_entries(tmp_path, "# nothing yet\n") == []


def test_user_rules_round_trip_and_newer_version_is_rejected(tmp_path):
    refinement = Dependency((CITY,), STATE), Dependency((CITY, ZIP), STATE)
    user_rules = UserRules.from_entries(parse_entries(tmp_path, ALL_ENTRY_FORMS)) | UserRules(
        refinements=(refinement,)
    )
    stored = json.loads(json.dumps(serialize_user_rules(user_rules)))
    assert deserialize_user_rules(stored) == user_rules
    assert not deserialize_user_rules(None)
    with pytest.raises(GarfError, match="Upgrade"):
        deserialize_user_rules({**stored, "version": 2})


def test_example_rules_file_parses_for_example_table():
    header = (REPOSITORY_ROOT / "examples/stores.csv").read_text().split("\n")[0].split(",")
    actions = {
        statement.action
        for statement in parse_rules_file(str(REPOSITORY_ROOT / "examples/rules.yaml"), header)
    }
    assert actions == {"trust", "check", "reject", "keep"}


@pytest.mark.parametrize(
    ("entry", "line_number", "message"),
    [
        ("- check: [City] -> State", 2, "rules in quotes"),
        ("- check: '[City] -> State\n- keep: Zip", 2, "not valid YAML"),
        ("- keep: \x01", 2, "control character"),
        ("- trusst: x", 2, "Did you mean 'trust'"),
        ("- trust:\n    if: {Zip: 1}\n    then: {Citty: A}", 4, "Did you mean 'City'"),
        ("""- trust: '[Zip = "1", Citty = "A"] -> [State = "B"]'""", 2, "Did you mean 'City'"),
        ("- keep: City\n  keep: Zip", 3, "already on line 2"),
        ("- keep: City\n  trust: '[Zip] -> City'", 3, "exactly one"),
        ("- trust: '[Zip, City, Name, County, Zone] -> State'", 2, "limit is 4"),
        ("- trust: '[Zip] -> Zip'", 2, "itself"),
        ("- trust: {if: {Zip: 1}, then: {City: }}", 2, "cannot empty"),
        ("- trust: {if: {Zip: [1, 2]}, then: {City: A}}", 2, "a single value"),
        ("- check: {if: {Zip: 1}, then: {City: A}}", 2, "takes a dependency"),
        ("- reject: speling\n  column: City", 2, "Did you mean 'spelling'"),
        ("- reject: spelling", 2, "needs a column"),
        ("- reject: '[Zip] -> City'\n  old: A", 3, "is not allowed with"),
        ("- trust: '[Zip] -> City'\n- reject: '[Zip] -> City'", 3, "contradicts line 2"),
        ("- trust: {if: {Zip: 1}, then: {City: A}}\n- trust: {if: {Zip: 1}, then: {City: B}}", 3, "line 2"),
        ("- trust: {if: {Zip: 1}, then: {City: A}}\n- reject: {if: {Zip: 1}, then: {City: A}}", 3, "line 2"),
    ],
)
def test_invalid_entry_is_reported_with_line_number(tmp_path, entry, line_number, message):
    path = write_rules_file(tmp_path, f"- keep: Name\n{entry}\n")
    with pytest.raises(GarfError, match=f"rules.yaml, line {line_number}: .*{message}") as error_info:
        bind_rules_file(None, path, dict.fromkeys(COLUMNS, "string"))
    assert "\n" not in str(error_info.value)


def test_aliases_are_expanded_up_to_size_limit(tmp_path):
    path = tmp_path / "rules.yaml"
    entry = f"- &entry {{keep: [{'x' * 5_000}, y], column: a}}\n"
    path.write_text(entry + "- *entry\n" * 10)
    assert len(parse_rules_file(str(path), ["a"])) == 22
    path.write_text(entry + "- *entry\n" * 10_000)
    with pytest.raises(GarfError, match=r"line \d+: with its aliases expanded, the file takes over 20 MB"):
        parse_rules_file(str(path), ["a"])


def test_nesting_depth_and_statement_count_are_limited(tmp_path):
    path = tmp_path / "rules.yaml"
    path.write_text("[" * 1_000 + "]" * 1_000)
    with pytest.raises(GarfError, match="nested over 20 deep"):
        parse_rules_file(str(path), ["a"])
    path.write_text(f"- keep: {{columns: {['a'] * 1_001}, values: {list(range(1_000))}}}")
    with pytest.raises(GarfError, match="expand to over 1,000,000"):
        parse_rules_file(str(path), ["a"])


def test_missing_file_and_non_list_file_raise(tmp_path):
    with pytest.raises(GarfError, match="Cannot read the rules"):
        parse_rules_file(str(tmp_path / "none.yaml"), COLUMNS)
    with pytest.raises(GarfError, match="line 1: the file is not a list"):
        parse_entries(tmp_path, "trust: '[Zip] -> City'")


SPECIAL_TOKENS = [
    '"',
    "'",
    '", x = "',
    "]",
    " ",
    "\n",
    "\x85",
    "\x1f",
    "\0",
    "#",
    ": ",
    "- ",
    "null",
    "\\",
    "é",
    "😀",
]
TEXT = st.lists(st.sampled_from(SPECIAL_TOKENS) | st.text(max_size=2), max_size=4).map("".join)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(TEXT, min_size=3, max_size=3, unique=True), TEXT, TEXT, TEXT, TEXT.filter(bool))
def test_formatted_entries_round_trip_for_any_text(
    tmp_path_factory, names, first_value, second_value, old_value, new_value
):
    names = sorted(f"{index}{name}" for index, name in enumerate(names))
    text = f'[{names[0]} = "{first_value}", {names[1]} = "{second_value}"] -> [{names[2]} = "{new_value}"]'
    audit_row = {
        "column": names[2],
        "old_value": old_value,
        "new_value": new_value,
        "kind": "typo",
        "rule": text,
    }
    listed_rule = {
        "kind": "dependency",
        "lhs": names[:2],
        "lhs_values": [first_value, second_value],
        "rhs": names[2],
        "rhs_value": new_value,
    }
    spelling_audit_row = {
        **audit_row,
        "rule": "[x is rare, and a typo away from a common value] -> that value",
    }
    entries = [
        format_entry(record)
        for record in (audit_row, listed_rule, spelling_audit_row)
        for format_entry in (snippets.format_reject_entry, snippets.format_trust_entry)
    ]
    entries += [
        snippets.format_reject_dependency_entry(names[:2], names[2]),
        snippets.format_reject_entry({**audit_row, "new_value": None}),
    ]
    rule = Rule(Dependency((0, 1), 2), (first_value, second_value), new_value)
    assert parse_entries(tmp_path_factory.getbasetemp(), "".join(entries), names) == [
        ("reject", rule),
        ("trust", Rule(Dependency((0, 1, 2), 2), (first_value, second_value, old_value), new_value)),
        ("reject", rule),
        ("trust", rule),
        ("reject", Rule(Dependency((2,), 2), (old_value,), new_value)),
        ("trust", ValueRuleSelector("spelling", 2, old_value, new_value)),
        ("reject", rule.dependency),
        ("keep", ProtectedValue(2, old_value)),
    ]


def test_snippets_and_parsing_do_not_import_spark():
    code = (
        "import sys; from garf_spark.user_rules import parsing, snippets; sys.exit('pyspark' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], cwd=REPOSITORY_ROOT, check=False).returncode == 0
