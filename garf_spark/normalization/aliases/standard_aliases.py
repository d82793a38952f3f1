"""Learns the aliases of a column whose values are the entities of one standard, such as countries."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from garf_spark.core.arrays import Array, to_string_array
from garf_spark.normalization.aliases.standard_tables import (
    ENGLISH,
    NAME_STYLE,
    RENAMED_COUNTRIES,
    Notation,
    StandardTable,
    create_key,
    load_standard_tables,
    load_subdivision_countries,
    load_subdivision_rows,
)
from garf_spark.value_rules.equivalence import is_degradation
from garf_spark.value_rules.text import is_placeholder, matches_pattern

# The minimum fraction of a column's non-placeholder cells that the standard must list.
MIN_COVERAGE = 0.9
# The number of a column's most frequent values that are looked up.
MAX_VALUES = 1_500
# The number of countries whose subdivisions one column can mix.
MAX_COUNTRIES = 5
# The minimum entity count for replacing a name by a code that the column lacks. Fewer match by chance.
MIN_ENTITY_COUNT = 5
# Above this count ratio to the entity's name, a form such as `USA` is canonical and not an alias.
MAX_ALIAS_RATIO = 5

_NAME_PATTERN = r"^[^0-9@_]{1,60}$|^[0-9]{1,2}[月월]$"


@dataclass(frozen=True)
class Interpretation:
    """A column's values as entities of `table`, of which most cells have `notation`.

    Attributes:
        table: The standard.
        notation: The notation of the most cells.
        entity_by_value: The entity of each value that has exactly one, by descending count.
        count_by_value: The number of cells of each value.
        coverage: The number of cells whose values the standard lists.
        is_subdivision: Whether `table` has subdivisions. Their codes match most short strings.
    """

    table: StandardTable
    notation: Notation
    entity_by_value: dict[str, str]
    count_by_value: Mapping[str, int]
    coverage: int
    is_subdivision: bool

    def get_notations(self, value: str) -> set[Notation]:
        """Return the notations in which `value` is a form of its entity."""
        entities = self.table.entities_by_key[create_key(value)]
        return {notation for notation in entities if self.entity_by_value[value] in entities[notation]}


def interpret_column(values: pa.Array, counts: Array) -> list[Interpretation]:
    """Return the standards that cover most cells, for distinct `values` with descending `counts`."""
    # `NA` is Namibia or a missing value, so it is neither evidence nor an alias.
    is_value = ~is_placeholder(values)
    min_coverage = MIN_COVERAGE * counts[is_value].sum()
    is_name = (is_value & matches_pattern(values, _NAME_PATTERN))[:MAX_VALUES]
    names = pc.filter(values[:MAX_VALUES], is_name).to_pylist()
    count_by_value = dict(zip(names, counts[:MAX_VALUES][is_name].tolist(), strict=True))
    if len(names) < 2 or sum(count_by_value.values()) < min_coverage:
        return []
    keys = {value: create_key(value) for value in names}
    tables = [(table, False) for table in load_standard_tables().values()]
    tables.append((_select_subdivisions(keys, count_by_value), True))
    interpretations = []
    for table, is_subdivision in tables:
        entities_by_value = {
            value: table.entities_by_key[key] for value, key in keys.items() if key in table.entities_by_key
        }
        coverage = sum(count_by_value[value] for value in entities_by_value)
        if coverage >= min_coverage:
            notation, entity_by_value = _resolve_values(entities_by_value, count_by_value)
            interpretations.append(
                Interpretation(table, notation, entity_by_value, count_by_value, coverage, is_subdivision)
            )
    # The entity count breaks ties: with `GA` in the column, `Georgia` resolves to the state.
    ranks = [(-item.coverage, _count_entities(item)) for item in interpretations]
    return [item for item, rank in zip(interpretations, ranks, strict=True) if rank == min(ranks)]


def find_standard_aliases(interpretations: list[Interpretation]) -> dict[str, str]:
    """Return the new value of each alias on which all `interpretations` of a column agree."""
    first_aliases, *other_aliases = map(_find_aliases, interpretations)
    aliases = {
        old: new
        for old, new in first_aliases.items()
        if all(mapping.get(old) == new for mapping in other_aliases)
    }
    degradation_mask = is_degradation(to_string_array(list(aliases)), to_string_array(list(aliases.values())))
    return {
        old: new
        for (old, new), is_degraded in zip(aliases.items(), degradation_mask, strict=True)
        if not is_degraded
    }


def _count_entities(interpretation: Interpretation) -> int:
    return len(set(interpretation.entity_by_value.values()))


def _select_subdivisions(keys: Mapping[str, str], count_by_value: Mapping[str, int]) -> StandardTable:
    """Return the subdivisions of a greedy set cover of `keys` by countries, weighted by `count_by_value`."""
    countries_by_key = load_subdivision_countries()
    remaining = {value: countries_by_key[key] for value, key in keys.items() if key in countries_by_key}
    rows = []
    for _ in range(MAX_COUNTRIES):
        scores: Counter[str] = Counter()
        for value, countries in remaining.items():
            # The length weights names above codes, which occur in many countries.
            scores.update(dict.fromkeys(countries, len(value) * count_by_value[value] ** 0.5))
        if not scores:
            break
        country = max(sorted(scores), key=scores.__getitem__)
        rows += load_subdivision_rows()[country]
        remaining = {value: countries for value, countries in remaining.items() if country not in countries}
    return StandardTable(rows)


def _resolve_values(
    entities_by_value: Mapping[str, Mapping[Notation, set[str]]], count_by_value: Mapping[str, int]
) -> tuple[Notation, dict[str, str]]:
    """Return the majority notation, and the entity of each unambiguous key of `entities_by_value`."""
    cell_counts: Counter[Notation] = Counter()
    for value, entities in entities_by_value.items():
        cell_counts.update(dict.fromkeys(entities, count_by_value[value]))
    notation = min(cell_counts, key=lambda key: (-cell_counts[key], key.language not in ("", ENGLISH), key))
    canonical_entities = set().union(*(entities.get(notation, ()) for entities in entities_by_value.values()))
    entity_by_value = {}
    for value, entities in entities_by_value.items():
        # The column's notation and language take precedence: `Di` is Tuesday in German and Sunday in French.
        same_language_entities = [
            entities[key] for key in entities if key.language in ("", notation.language or ENGLISH)
        ]
        candidates = entities.get(notation) or set().union(*(same_language_entities or entities.values()))
        if len(candidates) > 1 and notation not in entities:
            candidates = candidates & canonical_entities
        # `Ch` and `Ind` are truncated names rather than codes.
        is_truncated = value.istitle() and value.isalpha() and not any(key.language for key in entities)
        if len(candidates) == 1 and (notation in entities or not is_truncated):
            entity_by_value[value] = min(candidates)
    return notation, entity_by_value


def _find_aliases(interpretation: Interpretation) -> dict[str, str]:
    """Map each value of `interpretation` to its entity's text in `interpretation.notation`."""
    count_by_value = interpretation.count_by_value
    notation = interpretation.notation
    notations = {value: interpretation.get_notations(value) for value in interpretation.entity_by_value}
    values_by_entity = defaultdict(list)
    for value, entity in interpretation.entity_by_value.items():
        values_by_entity[entity].append(value)
    aliases: dict[str, str] = {}
    entity_by_unmatched_value: dict[str, str] = {}
    for entity, values in values_by_entity.items():
        canonical_values = [value for value in values if notation in notations[value]]
        if not canonical_values:
            entity_by_unmatched_value |= dict.fromkeys(values, entity)
            continue
        is_alias_dominant = notation.style == NAME_STYLE and (
            count_by_value[values[0]] > MAX_ALIAS_RATIO * count_by_value[canonical_values[0]]
        )
        target = values[0] if is_alias_dominant else canonical_values[0]
        aliases |= {value: target for value in values if value.lower() != target.lower()}
    alias_notations = set().union(*(notations[value] for value in aliases)) - {notation}
    has_min_entities = not interpretation.is_subdivision and len(values_by_entity) >= MIN_ENTITY_COUNT
    example = next((value for value in notations if notation in notations[value]), "")
    for value, entity in entity_by_unmatched_value.items():
        # A code may be a typo or an unrelated word, so it requires another alias in its notation.
        is_name = has_min_entities and all(key.language for key in notations[value]) and not notation.language
        has_alias_notation = not alias_notations.isdisjoint(notations[value])
        is_canonical = notation.style == NAME_STYLE and count_by_value[value] > MAX_ALIAS_RATIO
        text = interpretation.table.texts.get((entity, notation))
        if text and (is_name or has_alias_notation) and not is_canonical:
            aliases[value] = _copy_style(text, example)
    return {
        old: new
        for old, new in aliases.items()
        if not (notation.language and _is_renamed(interpretation, old, notations[old]))
    }


def _is_renamed(interpretation: Interpretation, value: str, notations: set[Notation]) -> bool:
    return interpretation.entity_by_value[value] in RENAMED_COUNTRIES and all(
        key.language for key in notations
    )


def _copy_style(text: str, example: str) -> str:
    """Return `text` in the case of `example`."""
    if example.isupper():
        return text.upper()
    if example.islower():
        return text.lower()
    return text[0].upper() + text[1:]
