"""The decision model's formulas, on features that are set explicitly."""

from dataclasses import fields, replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from garf_spark.cocleaning.probability import hypotheses, rates
from garf_spark.cocleaning.probability.cross_rules import SecondDeterminant
from garf_spark.cocleaning.probability.features import ViolationFeatures
from garf_spark.cocleaning.probability.priors import DEFAULT_PRIORS
from garf_spark.cocleaning.probability.replacement import compute_wrong_replacement_odds
from garf_spark.cocleaning.probability.requirements import has_required_evidence
from garf_spark.core.settings import Settings
from garf_spark.value_rules.deviation_types import FIRST_PLAUSIBLE_TYPE, DeviationType

# One row differs from the nine others of its group, in a table of 1,000 rows with no other deviation.
ISOLATED_DEVIATION = {
    field.name: field.name.endswith("probability") * 1.0
    if not field.name.startswith(("is_", "has_"))
    else False
    for field in fields(ViolationFeatures)
} | {
    "kind": DeviationType.TYPO,
    "emission_probability": 0.01,
    "observed_value_odds": 1.0,
    "is_new_value_supported": True,
    "group_size": 10.0,
    "observed_count": 1.0,
    "alternative_count": 9.0,
    "column_rows": 1000.0,
    "same_kind_count": 1.0,
    "lhs_size": 1,
    "tested_rows": 1000.0,
    "consistent_rows": 1000.0,
    "exposure": 250.0,
    "isolated_count": 1.0,
    "condition_lift": 1.0,
    "expected_joint_blanks": np.inf,
}
TWO_DETERMINANTS = {"has_two_determinants": True, "second_determinant": SecondDeterminant.INDEPENDENT}
MANY_ERRORS = {
    "letter_typo_count": 30.0,
    "digit_typo_count": 30.0,
    "same_kind_count": 15.0,
    "isolated_count": 15.0,
}


def create_features(**overrides):
    return ViolationFeatures(
        **{name: np.array([value]) for name, value in (ISOLATED_DEVIATION | overrides).items()}
    )


def compute_probability(**overrides):
    odds = hypotheses.compute_odds(create_features(**overrides))
    return float((1 / (1 + odds.correct) / (1 + odds.wrong_replacement))[0])


def is_applied(**overrides):
    return compute_probability(**overrides) >= Settings().min_probability


@pytest.mark.parametrize("kind", DeviationType)
def test_only_evident_errors_are_repaired_in_clean_column(kind):
    assert is_applied(kind=kind) == (kind < DeviationType.MALFORMED)


@pytest.mark.parametrize("kind", [kind for kind in DeviationType if kind >= DeviationType.MALFORMED])
def test_column_errors_corroborate_only_related_types(kind):
    assert is_applied(kind=kind, **MANY_ERRORS) == (
        kind <= DeviationType.OTHER_VALUE and kind != DeviationType.NEARBY_CODE
    )


@pytest.mark.parametrize("kind", [DeviationType.CODE_TYPO, DeviationType.NEARBY_CODE])
def test_letter_typos_do_not_corroborate_digit_errors(kind):
    assert not has_required_evidence(
        create_features(kind=kind, has_other_digits=True, letter_typo_count=100.0)
    )


def test_two_determinants_replace_other_value_but_not_quantity():
    assert is_applied(kind=DeviationType.OTHER_VALUE, **TWO_DETERMINANTS)
    assert not is_applied(kind=DeviationType.QUANTITY, **TWO_DETERMINANTS, **MANY_ERRORS)


@pytest.mark.parametrize(
    "overrides",
    [
        {"condition_lift": 50.0},
        {"expected_joint_blanks": 0.01},
        {"blank_rate": 0.6},
        {"blank_clustering": 0.5},
        {"has_joint_deviation": True},
        {"max_foreign_rate": 0.01, "lhs_conflict_probability": 0.01},
        {"condition_exception_rate": 0.9},
        {"alternative_count": 1.0, "is_new_value_supported": False},
        {"is_circular": True},
        {"has_unexamined_blanks": True},
    ],
    ids=lambda overrides: next(iter(overrides)),
)
def test_blank_is_not_filled_if_explained_or_weakly_supported(overrides):
    assert not is_applied(kind=DeviationType.BLANK, **overrides)


@pytest.mark.parametrize(
    "overrides",
    [
        {"is_time_disjoint": True},
        {"condition_lift": 50.0},
        {"confirmation_probability": 0.01},
        {"observed_count": 3.0},
        {"alternative_count": 1.0},
        {"lhs_size": 0},
        {"is_circular": True},
        {"max_foreign_rate": 0.03},
    ],
    ids=lambda overrides: next(iter(overrides)),
)
def test_each_hypothesis_prevents_replacement_in_column_with_errors(overrides):
    assert not is_applied(kind=DeviationType.OTHER_VALUE, **MANY_ERRORS, **overrides)


def test_leading_digit_typos_corroborate_nearby_numbers():
    assert is_applied(kind=DeviationType.NEARBY_CODE, digit_substitution_count=12.0, **MANY_ERRORS)


def test_nearby_number_in_new_row_is_not_replaced():
    assert not is_applied(kind=DeviationType.NEARBY_CODE, is_unseen=True, **TWO_DETERMINANTS)
    assert is_applied(kind=DeviationType.NEARBY_CODE, **TWO_DETERMINANTS)


def test_plausible_error_rate_is_bounded_by_evident_errors():
    priors = replace(DEFAULT_PRIORS, other_values_per_typo=2.0, plausible_error_count=1.0)
    features = create_features(
        kind=DeviationType.OTHER_VALUE, same_kind_count=41.0, isolated_count=41.0, letter_typo_count=2.0
    )
    error_rate = rates.compute_error_rate(features, priors)
    assert error_rate == pytest.approx(5 / 1000)
    assert hypotheses.compute_variation_odds(features, error_rate, priors) == pytest.approx(40 / 5 - 1)


def test_repeat_probability_follows_expected_count():
    features = create_features(group_size=1000.0, emission_probability=0.1)
    assert rates.compute_repeat_probability(features, np.array([0.03]), DEFAULT_PRIORS) == pytest.approx(
        3 / 4
    )


def test_wrong_majority_odds_decay_with_majority_margin():
    features = create_features(observed_count=2.0, alternative_count=5.0, observed_value_odds=0.5)
    assert hypotheses.compute_wrong_majority_odds(features, np.array([0.1])) == pytest.approx(0.5 * 0.1**3)


def test_mixed_group_raises_wrong_replacement_odds_unless_text_is_similar():
    mixed = {"remainder_count": 5.0, "remainder_squares": 25.0, "violation_rate": 0.2}
    unanimous, unrelated, similar = (
        compute_wrong_replacement_odds(create_features(**overrides), np.zeros(1), DEFAULT_PRIORS)[0]
        for overrides in ({}, mixed, mixed | {"is_similar": True})
    )
    assert unanimous < 0.01 and unrelated > 0.5
    assert similar == pytest.approx(unrelated * DEFAULT_PRIORS.similarity_factor)


def test_majority_replaces_repeated_minority_only_in_noisy_column():
    minority = {
        "kind": DeviationType.NEW_VALUE,
        "observed_count": 3.0,
        "alternative_count": 18.0,
        "violation_rate": 0.15,
    }
    assert not is_applied(**minority)
    assert is_applied(**minority, noise_weight=1.0)
    assert not is_applied(**minority, noise_weight=1.0, lhs_noise_weight=1.0)


@settings(derandomize=True, deadline=None, database=None)
@given(
    kind=st.sampled_from(DeviationType),
    observed_count=st.integers(1, 10**6),
    margin=st.integers(0, 10**8),
    same_kind_count=st.floats(0, 500),
    violation_rate=st.floats(0, 1),
    blank_rate=st.floats(0, 1),
)
def test_probability_is_bounded_and_one_determinant_never_replaces_without_evident_errors(
    kind, observed_count, margin, same_kind_count, violation_rate, blank_rate
):
    statistics = {
        "same_kind_count": same_kind_count,
        "violation_rate": violation_rate,
        "blank_rate": blank_rate,
    }
    counts = {"observed_count": float(observed_count), "alternative_count": float(observed_count + margin)}
    probability = compute_probability(kind=kind, group_size=sum(counts.values()), **counts, **statistics)
    assert 0 <= probability <= (0.5 if kind >= FIRST_PLAUSIBLE_TYPE else 1)


def test_large_unanimous_group_fills_blank_under_approximate_dependency():
    blank = {"kind": DeviationType.BLANK, "violation_rate": 0.3, "max_foreign_rate": 0.25}
    assert is_applied(**blank, alternative_count=30.0)
    assert not is_applied(**blank, alternative_count=4.0)
    assert not is_applied(**blank, alternative_count=30.0, remainder_count=5.0)
    assert not is_applied(**blank, alternative_count=30.0, lhs_conflict_probability=0.05)


def test_added_column_is_filled_only_under_key_and_without_condition():
    blank = {"kind": DeviationType.BLANK, "is_added_column": True, "observed_value_odds": 0.0}
    old_blank = blank | {"is_identified": True, "blank_rate": 0.8, "observed_count": 40.0}
    assert is_applied(**old_blank, alternative_count=1.0, is_new_value_supported=False)
    assert not is_applied(**old_blank, condition_lift=50.0)
    assert not is_applied(**blank)


@pytest.mark.parametrize("source_rule_index", [-1, 0])
def test_source_is_never_more_likely_wrong_than_correct(source_rule_index):
    source = {"source_odds": 1.0, "source_rule_index": source_rule_index}
    assert compute_probability(kind=DeviationType.OTHER_VALUE, **TWO_DETERMINANTS, **source) <= 0.5


@pytest.mark.parametrize(
    "deviation",
    [
        {"kind": DeviationType.LOOKALIKE, "is_possible_typo": True},
        {"kind": DeviationType.QUANTITY, "is_adjacent_code": True},
    ],
)
def test_valid_value_is_typo_only_as_small_part_of_many_typos(deviation):
    counts = {"same_kind_count": 4.0, "isolated_count": 4.0}
    many_typos = {"letter_typo_count": 60.0, "digit_typo_count": 60.0}
    assert is_applied(**deviation, **counts, **many_typos)
    assert not is_applied(**deviation, **counts, letter_typo_count=12.0, digit_typo_count=12.0)
    assert not is_applied(**deviation, **many_typos, same_kind_count=20.0, isolated_count=20.0)
