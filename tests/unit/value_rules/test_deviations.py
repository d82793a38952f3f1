from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from garf_spark.core.arrays import to_string_array
from garf_spark.value_rules.deviation_types import DeviationType
from garf_spark.value_rules.deviations import classify_deviations
from garf_spark.value_rules.dictionary import classify_words, detect_languages
from garf_spark.value_rules.equivalence import is_degradation, is_equivalent
from garf_spark.value_rules.vocabulary import ColumnVocabulary
from tests.support.value_rules import TEXT_COLUMN


def create_vocabulary(*values):
    return ColumnVocabulary(0, list(values), [1 / len(values)] * len(values), [True] * len(values), [])


def classify_pair(observed, new, column=TEXT_COLUMN):
    deviations = classify_deviations(
        to_string_array([observed]), to_string_array([new]), np.zeros(1, bool), column, create_vocabulary(new)
    )
    return DeviationType(deviations.deviation_type[0])


PAIRS_BY_TYPE = {
    DeviationType.VARIANT: [
        ("OAK  LANE", "Oak Lane"),
        ("KÃ¶ln", "Köln"),
        ("Ko\u0308ln\u200b", "Köln"),
        ("(212) 555-0187", "212-555-0187"),
        ("+12125550187", "212-555-0187"),
        ("4109.0", "04109"),
    ],
    DeviationType.TYPO: [
        ("Protugal", "Portugal"),
        ("12 Mapel Avenue", "12 Maple Avenue"),
        ("3x205", "35205"),
        ("3505", "35205"),
        ("Northern Termin", "Northern Terminal"),
        ("lee@example.con", "lee@example.com"),
    ],
    DeviationType.INVALID: [("#REF!", "Leeds"), ("#DIV/0!", "12"), ("#WERT!", "Bonn")],
    DeviationType.CODE_TYPO: [("85205", "35205"), ("xk", "ak")],
    DeviationType.NEARBY_CODE: [
        ("555-0134", "555-0187"),
        ("98 Oak Lane", "108 Oak Lane"),
        ("1/12", "11/2"),
        ("12a Oak Lane", "12 Oak Lane"),
    ],
    DeviationType.NEW_VALUE: [("Lisbon", "Tallinn"), ("zuko.bell@example.org", "pafi.bell@example.org")],
    DeviationType.LOOKALIKE: [
        ("Austria", "Australia"),
        ("Hyperglycemia", "Hypoglycemia"),
        ("Gate B", "Gate C"),
        ("Nordlicht AB", "Nordlicht AG"),
        ("R204117", "204117"),
        ("7731b", "7731B"),
        ("Tim", "Tom"),
        ("hypovorkelism", "hypervorkelism"),
        ("Eva Dubrovska", "Eva Dubrovski"),
        ("东京第二大学", "东京第一大学"),
        ("HD-2210-GRN", "HD-2210-GRY"),
        ("unvorkelized", "vorkelized"),
        ("5 mW", "5 MW"),
        ("C#", "C"),
        ("PO-40117-A", "PO-40117"),
        ("lee2@example.org", "lee@example.org"),
        ("jroe@example.org", "kroe@example.org"),
    ],
    DeviationType.QUANTITY: [
        ("-45", "45"),
        ("(45.10)", "45.10"),
        ("<5", "5"),
        ("12.5", "1.25"),
        ("$19", "$190"),
        ("free", "4.99"),
        ("-12,50 CHF", "12,50 CHF"),
        ("USD -50", "USD 50"),
        ("250 g", "250 mg"),
        ("18.20CR", "18.20"),
        ("AB-", "AB+"),
        ("INV-20418", "INV-20417"),
    ],
}


@pytest.mark.parametrize(
    ("observed", "new", "expected"),
    [(*pair, expected) for expected, pairs in PAIRS_BY_TYPE.items() for pair in pairs],
)
def test_pair_has_the_expected_deviation_type(observed, new, expected):
    assert classify_pair(observed, new) is expected


def test_other_date_is_a_quantity_and_malformed_date_is_a_typo():
    date_column = replace(TEXT_COLUMN, is_temporal=True)
    assert classify_pair("1/5/2024", "1/15/2024", date_column) is DeviationType.QUANTITY
    assert classify_pair("2024-0x-15", "2024-01-15", date_column) is DeviationType.TYPO


@pytest.mark.parametrize(
    ("original", "degraded"),
    [
        ("Oak Lane", "Oak  Lane "),
        ("Köln", "KÃ¶ln"),
        ("Köln", "Koln"),
        ("04109", "4109"),
        ("4109", "4109.0"),
        ("100023456789", "1.00023E+11"),
    ],
)
def test_degradation_is_asymmetric(original, degraded):
    result = is_degradation(to_string_array([original, degraded]), to_string_array([degraded, original]))
    assert result.tolist() == [True, False]


@pytest.mark.parametrize(
    ("column_values", "placeholders", "expected_missing"),
    [
        (["ZA", "BW"], ["NA", "N/A", "", "Nil"], [False, True, True, True]),
        (["Ann", "Maria"], ["NA", "N/A", "", "Nil"], [True, True, True, False]),
        (["nuts", "soy"], ["none", "unknown", "NULL"], [False, False, True]),
    ],
)
def test_placeholder_in_the_style_of_its_column_is_not_missing(column_values, placeholders, expected_missing):
    vocabulary = create_vocabulary(*column_values)
    assert vocabulary.is_missing(to_string_array(placeholders)).tolist() == expected_missing


def test_languages_are_detected_per_column():
    values_by_column = {
        0: to_string_array(["Rechnung bezahlt", "Mahnung gesendet", "Lieferung offen"]),
        1: to_string_array(["Vuzokipa"]),
    }
    assert detect_languages(values_by_column) == {0: ["de"], 1: []}


def test_word_is_a_non_word_only_if_the_dictionary_has_the_intended_word():
    observed = to_string_array(["Wohnung", "Mahnugn", "Vuzokipo"])
    intended = to_string_array(["Mahnung", "Mahnung", "Vuzokipa"])
    is_real, is_non_word = classify_words(observed, intended, ["de"])
    assert is_real.tolist() == [True, False, False]
    assert is_non_word.tolist() == [False, True, False]


@settings(derandomize=True, deadline=None, database=None, max_examples=60)
@given(
    st.lists(st.tuples(*[st.text("01 9.-+(aB@é٣\n", min_size=1, max_size=9)] * 2), min_size=1, max_size=12)
)
def test_deviation_type_is_independent_of_the_other_pairs_in_the_batch(pairs):
    observed, new = (to_string_array(side) for side in zip(*pairs, strict=True))
    vocabulary = create_vocabulary("Oak Lane")
    is_established = np.zeros(len(pairs), bool)
    batch = classify_deviations(observed, new, is_established, TEXT_COLUMN, vocabulary)
    first_pair = classify_deviations(observed[:1], new[:1], is_established[:1], TEXT_COLUMN, vocabulary)
    assert batch.deviation_type[0] == first_pair.deviation_type[0] != DeviationType.BLANK
    assert is_equivalent(observed, new)[batch.deviation_type == DeviationType.VARIANT].all()
