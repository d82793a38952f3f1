"""The keys and values of manifest.json and lexicon.json survive deserialization and serialization."""

import json

import pytest

from garf_spark.model import serialization
from garf_spark.model.lexicon_serialization import deserialize_lexicon, serialize_lexicon
from garf_spark.model.user_rule_serialization import deserialize_user_rules, serialize_user_rules
from garf_spark.normalization.normalizer import Normalizer
from garf_spark.rules.user_rules import NO_USER_RULES
from tests.support.paths import REPOSITORY_ROOT

FIXTURES = REPOSITORY_ROOT / "tests/stored_formats/fixtures"
MODEL_NAMES = sorted(str(path.parent.relative_to(FIXTURES)) for path in FIXTURES.rglob("lexicon.json"))


def read_model_files(name):
    return [json.loads((FIXTURES / name / file).read_text()) for file in ("manifest.json", "lexicon.json")]


def reserialize_model(manifest, lexicon):
    parameters = serialization.deserialize_parameters(manifest, lexicon)
    new_manifest = serialization.serialize_manifest(
        serialization.deserialize_settings(manifest),
        parameters,
        serialization.deserialize_batches(manifest),
        serialization.deserialize_key_columns(manifest) or None,
        serialization.deserialize_partition_counts(manifest),
        serialization.deserialize_training_summary(manifest),
    )
    return json.loads(
        json.dumps([new_manifest, serialize_lexicon(parameters.value_rules, parameters.normalizer)])
    )


def project_onto(actual, expected):
    """Return `actual` without the keys, at any depth, that `expected` lacks."""
    if isinstance(expected, dict):
        return {key: project_onto(actual[key], value) for key, value in expected.items()}
    if isinstance(expected, list):
        return [project_onto(*pair) for pair in zip(actual, expected, strict=True)]
    return actual


@pytest.mark.parametrize("name", MODEL_NAMES)
def test_stored_model_keeps_its_keys_and_values(name):
    manifest, lexicon = read_model_files(name)
    actual = reserialize_model(manifest, lexicon)
    # Serialization adds the optional keys, and migration replaces `rates` with `error_model`.
    del manifest["version"]
    manifest.pop("rates", None)
    assert project_onto(actual, [manifest, lexicon]) == [manifest, lexicon]
    assert reserialize_model(*actual) == actual


def test_entries_that_act_after_scoring_keep_their_keys_and_values():
    decision = {"finding_id": "f00000000001", "accepted": True, "column": 1, "new": None}
    stored = serialize_user_rules(NO_USER_RULES) | {
        "decisions": [decision | {"new_by_old": [["a", "b"]], "old": ["a"], "except": [""]}],
        "cell_rules": [{"shape": {"lhs": [0], "rhs": 1}, "lhs_values": ["7"], "rhs_value": "b"}],
        "row_checks": ["fee > 0"],
    }
    actual = serialize_user_rules(deserialize_user_rules(stored))
    assert json.loads(json.dumps(actual)) == stored


def test_every_value_rule_type_keeps_its_keys_and_values():
    stored = json.loads((FIXTURES / "lexicon-all-types.json").read_text())
    value_rules = deserialize_lexicon(stored)
    assert serialize_lexicon(value_rules, Normalizer()) == stored | {"normalization": []}
