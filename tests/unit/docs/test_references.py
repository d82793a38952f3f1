"""Links and module paths resolve, and the reference pages are complete."""

import csv
import re
from dataclasses import fields

import pytest

from garf_spark import cli
from garf_spark.core.settings import Settings
from garf_spark.preparing.options import SearchOptions
from tests.support.documentation import CODE_FENCE, PAGES, README
from tests.support.paths import REPOSITORY_ROOT

DOCS_DIRECTORY = REPOSITORY_ROOT / "docs"


def read_prose(page):
    return CODE_FENCE.sub("", page.read_text("utf-8"))


def list_local_links(page):
    targets = re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", read_prose(page)))
    return [target for target in targets if "://" not in target]


def list_anchors(page):
    headings = re.findall(r"^#+ (.*)$", read_prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def capture_help(capsys, *command):
    with pytest.raises(SystemExit):
        cli.main([*command, "--help"])
    return capsys.readouterr().out


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_anchors_resolve(page):
    broken_links = []
    for link in list_local_links(page):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in list_anchors(target)):
            broken_links.append(link)
    assert not broken_links


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_module_paths_exist(page):
    paths = re.findall(r"`((?:\w+/)+\w+\.py)`", read_prose(page))
    roots = (REPOSITORY_ROOT, REPOSITORY_ROOT / "garf_spark")
    assert not [path for path in paths if not any((root / path).exists() for root in roots)]


def test_readme_example_changes_are_in_the_golden_audit():
    examples = re.findall(
        r"^\| `(\w+)` \| `(.*?)` \| `(.*?)` \| `(.*?)` \|$", read_prose(README), re.MULTILINE
    )
    audit_lines = (
        (REPOSITORY_ROOT / "tests/integration/docs/stores_audit.csv").read_text("utf-8").splitlines()
    )
    changes = {
        (row["column"], row["old_value"], row["new_value"], row["rule"])
        for row in csv.DictReader(audit_lines)
        if row["applied"] == "True"
    }
    assert examples and set(examples) <= changes


def test_readme_lists_every_page():
    paths = re.findall(r"^\| \[.*?\]\((docs/.*?)\)", read_prose(README), re.MULTILINE)
    assert sorted(REPOSITORY_ROOT / path for path in paths) == sorted(DOCS_DIRECTORY.glob("*.md"))


def test_reference_lists_every_setting_with_its_default():
    reference = read_prose(DOCS_DIRECTORY / "running.md")
    documented_defaults = dict(re.findall(r"^\| `--([\w-]+)` \| (.*?) \|", reference, re.MULTILINE))
    defaults = {setting.name.replace("_", "-"): setting.default for setting in fields(Settings)}
    assert documented_defaults.keys() == defaults.keys()
    for name, default in defaults.items():
        if isinstance(default, bool):
            assert documented_defaults[name] == ("on" if default else "off"), name
        elif default not in (None, ()):
            assert documented_defaults[name].strip("`").replace(",", "") == str(default), name


def test_sample_config_lists_every_setting():
    names = re.findall(r"^# (\w+): ", (REPOSITORY_ROOT / "conf/garf.yaml").read_text("utf-8"), re.MULTILINE)
    assert names == [setting.name for setting in fields(Settings)]


def test_reference_lists_every_command(capsys):
    commands = re.findall(r"^    (\w+) ", capture_help(capsys), re.MULTILINE)
    assert re.findall(r"^\| `garf (\w+)", read_prose(DOCS_DIRECTORY / "running.md"), re.MULTILINE) == commands


@pytest.mark.parametrize(("command", "page"), [("why", "why"), ("rules", "report"), ("explain", "cleanex")])
def test_command_page_lists_every_option(capsys, command, page):
    flags = set(re.findall(r"^  (--[\w-]+)", capture_help(capsys, command), re.MULTILINE))
    documented_flags = set(re.findall(r"--[\w-]+", (DOCS_DIRECTORY / f"{page}.md").read_text("utf-8")))
    assert flags and flags - {"--debug"} <= documented_flags


def test_prepare_page_lists_every_option():
    text = read_prose(DOCS_DIRECTORY / "prepare.md")
    assert not [option.name for option in fields(SearchOptions) if f"`{option.name}`" not in text]
