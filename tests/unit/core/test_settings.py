"""Validation and normalization of settings."""

import re
from dataclasses import fields
from pathlib import Path

import pytest

from garf_spark.core.errors import GarfError
from garf_spark.core.settings import Settings, read_config_file

REPOSITORY_ROOT = Path(__file__).resolve().parents[3]


def test_column_name_or_list_is_normalized_to_a_tuple():
    settings = Settings.from_keywords(key="id", exclude=["a", "b", "a"])
    assert (settings.key, settings.exclude) == (("id",), ("a", "b"))


def test_unknown_setting_error_suggests_the_closest_name():
    with pytest.raises(GarfError, match="Did you mean 'min_probability'"):
        Settings.from_keywords(min_prob=0.5)


@pytest.mark.parametrize(
    "keywords",
    [
        {"min_probability": 90},
        {"min_probability": float("nan")},
        {"seed": 1.5},
        {"max_changes": 1.0},
        {"max_changes": -1},
        {"max_changes": "nan%"},
        {"trainer": "mpi"},
        {"workers": 0},
        {"trainer": "local", "workers": 2},
        {"max_rounds": True},
        {"key": [1]},
        {"overwrite": "no"},
        {"encoding": "klingon"},
        {"delimiter": "||"},
        {"delimiter": '"'},
        {"columns": "a", "exclude": "a"},
    ],
)
def test_invalid_value_error_names_the_setting(keywords):
    with pytest.raises(GarfError, match=next(iter(keywords))):
        Settings.from_keywords(**keywords)


def test_max_changes_is_normalized_to_a_count_or_a_percentage():
    values = [1000, "1000", 0, 0.07, "0.07", "2.5%", "100%"]
    limits = [Settings.from_keywords(max_changes=value).max_changes for value in values]
    assert limits == [1000, 1000, 0, "7%", "7%", "2.5%", "100%"]


def test_run_inherits_model_settings_except_per_run_settings():
    model_settings = Settings.from_keywords(
        key="id", seed=3, min_probability=0.7, overwrite=True, scratch="scratch", delimiter=";"
    )
    expected = Settings.from_keywords(key="id", seed=4, min_probability=0.7)
    assert model_settings.derive_run_settings(seed=4) == expected


def test_to_keywords_serializes_every_field():
    settings = Settings.from_keywords(key="id", seed=3)
    assert settings.to_keywords() == {field.name: getattr(settings, field.name) for field in fields(settings)}


def test_example_config_has_a_valid_value_for_every_setting(tmp_path):
    example = (REPOSITORY_ROOT / "conf/garf.yaml").read_text()
    uncommented_file = tmp_path / "all.yaml"
    uncommented_file.write_text(re.sub(r"(?m)^# (\w+:)", r"\1", example))
    keywords = read_config_file(str(uncommented_file))
    assert keywords.keys() == Settings.from_keywords(**keywords).to_keywords().keys()


@pytest.mark.parametrize("content", ["key: [", "- a"])
def test_invalid_config_file_error_is_one_line(tmp_path, content):
    (tmp_path / "invalid.yaml").write_text(content)
    with pytest.raises(GarfError, match=r"\A.*invalid.yaml.*\Z"):
        read_config_file(str(tmp_path / "invalid.yaml"))
