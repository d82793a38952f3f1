"""The relations between a short and a full text."""

import pytest

from garf_spark.normalization.aliases.text_relations import Relation, classify_relation

PAIRS_BY_RELATION = {
    Relation.ABBREVIATION: "Rd Road|V.le Viale|Str. Straße|ул. улица|C/ Calle|DLV delivered",
    Relation.TRUNCATION: "Ave Avenue|Jon Jonathan|M Male|Dept Department",
    Relation.ACRONYM: "NYC New York City|S.A. Sociedad Anónima|DOJ Department of Justice",
    Relation.TRANSLITERATION: "Koeln Köln|Koln Köln|Strasse Straße|Lodz Łódź|Aarhus Århus|Семен Семён",
    Relation.SPELLING: "canceled cancelled|color colour|Center Centre|authorized authorised",
    None: "L XL|A A+|A AAA|Parttime Fulltime|Manager Manager II|Niger Nigeria|active inactive|Daniel Daniela|"
    "filed filled|for four|Miler Miller|desert dessert|ROAD Road|GOOG GOOGL|Pro Pro Max|かき かぎ|A1 Area 1",
}


@pytest.mark.parametrize(
    ("pair", "expected"),
    [(pair, relation) for relation, pairs in PAIRS_BY_RELATION.items() for pair in pairs.split("|")],
)
def test_pair_has_its_relation(pair, expected):
    assert classify_relation(*pair.split(" ", 1)) is expected


def test_phrase_has_the_most_ambiguous_relation_of_its_words():
    assert classify_relation("in prog.", "In Progress") is Relation.ABBREVIATION
    assert classify_relation("Sr Dev", "Senior Developer") is Relation.TRUNCATION
    assert classify_relation("Sr Clerk", "Senior Developer") is None


def test_long_word_causes_no_backtracking():
    assert classify_relation("ab" * 2_000 + "!", "about") is None


@pytest.mark.parametrize(
    ("short", "full", "expected"),
    [
        ("M&A", "Mergers and Acquisitions", Relation.ACRONYM),
        ("R&D", "Road", None),
        ("ON_HOLD", "On hold", Relation.SPELLING),
        ("read_me", "read-me", None),
    ],
)
def test_relation_of_text_with_an_ampersand_or_underscore(short, full, expected):
    assert classify_relation(short, full) is expected
