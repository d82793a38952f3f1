"""Every rule class has a codec, and a name that the rules file accepts."""

import inspect
import pkgutil
from importlib import import_module

import pytest

import garf_spark
from garf_spark.model.lexicon_serialization import _CODECS
from garf_spark.model.rule_codecs import NORMALIZATION_RULE_CODECS, STORED_TYPE_BY_CLASS
from garf_spark.rules.change_types import DEFAULT_CHANGE_TYPES
from garf_spark.rules.rule_names import IMPLIED_RULE_NAMES, NORMALIZATION_RULE_NAMES, VALUE_RULE_NAMES


@pytest.fixture(scope="module")
def rule_classes():
    modules = [
        import_module(module.name)
        for module in pkgutil.walk_packages(garf_spark.__path__, "garf_spark.")
        if module.name.split(".")[1] in ("normalization", "value_rules", "row_rules")
    ]
    return {
        member
        for module in modules
        for _, member in inspect.getmembers(module, inspect.isclass)
        if hasattr(member, "describe_rule") and hasattr(member, "name")
    }


def test_every_normalization_rule_has_a_codec_and_a_name(rule_classes):
    classes = {rule_class for rule_class in rule_classes if hasattr(rule_class, "rewrite_values")}
    assert classes == {codec.rule_type for codec in NORMALIZATION_RULE_CODECS.values()}
    assert {rule_class.name for rule_class in classes} == set(NORMALIZATION_RULE_NAMES)


def test_every_value_rule_has_a_codec_and_a_name(rule_classes):
    classes = {rule_class for rule_class in rule_classes if hasattr(rule_class, "propose_candidates")}
    assert {STORED_TYPE_BY_CLASS.get(rule_class, rule_class.name) for rule_class in classes} == set(_CODECS)
    assert {rule_class.name for rule_class in classes} == set(VALUE_RULE_NAMES)


def test_a_normalization_rule_shares_no_name_with_a_value_rule_or_a_kind():
    assert set(NORMALIZATION_RULE_NAMES).isdisjoint([*VALUE_RULE_NAMES, *DEFAULT_CHANGE_TYPES])


def test_every_implied_rule_name_is_that_of_a_normalization_rule():
    assert set().union(*IMPLIED_RULE_NAMES.values()) <= set(NORMALIZATION_RULE_NAMES)
