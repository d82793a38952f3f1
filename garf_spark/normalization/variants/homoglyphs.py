"""Learns the rewrites for words that mix Latin letters with Cyrillic or Greek ones of the same shape."""

from __future__ import annotations

import pyarrow as pa
import pyarrow.compute as pc

from garf_spark.core.arrays import Array
from garf_spark.normalization.characters.mojibake import CodePageRewrite
from garf_spark.normalization.rewriting import matches_non_ascii, rewrite_selected
from garf_spark.normalization.variants.form_pairs import FormPair, group_forms, select_largest_pairs

_OTHER_SCRIPT = r"[\p{Cyrillic}\p{Greek}]"
_MIXED_WORD = f"[A-Za-z]{_OTHER_SCRIPT}|{_OTHER_SCRIPT}[A-Za-z]"
_LATIN_BY_CYRILLIC = str.maketrans("АВЕКМНОРСТХІаеорсухі", "ABEKMHOPCTXIaeopcyxi")
_LATIN_BY_GREEK = str.maketrans("ΑΒΕΖΗΙΚΜΝΟΡΤΥΧο", "ABEZHIKMNOPTYXo")
_LATIN_BY_HOMOGLYPH = _LATIN_BY_CYRILLIC | _LATIN_BY_GREEK


def learn_homoglyph_rewrites(column: int, values: pa.Array, counts: Array) -> list[CodePageRewrite]:
    """Return a rewrite for each value with a mixed word, if its most frequent form has none.

    Args:
        column: The index of the column.
        values: Its distinct sampled values.
        counts: Their row counts.
    """
    is_mixed = matches_non_ascii(values, _MIXED_WORD)
    if not is_mixed.any():
        return []
    mixed_values = set(pc.filter(values, is_mixed).to_pylist())
    keys = rewrite_selected(
        values, matches_non_ascii(values, _OTHER_SCRIPT), lambda value: value.translate(_LATIN_BY_HOMOGLYPH)
    )
    pairs = [
        FormPair(form, group[0])
        for group in group_forms(values, counts, keys)
        if group[0].text not in mixed_values
        for form in group
        if form.text in mixed_values and form.count < group[0].count
    ]
    return [
        CodePageRewrite(column, pair.source.text, pair.target.text, pair.source.count)
        for pair in select_largest_pairs(pairs)
    ]
