"""Generates dirty tables of any size in Spark. Each cell is a function of `id`, so the truth is known."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from string import ascii_lowercase, digits

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

# The fraction of the rows that have an error, in one cell each.
ERROR_RATE = 0.1
# For a table of ten columns.
ROWS_PER_TASK = 2_000_000
_TYPO_CHARACTERS = ascii_lowercase + digits
_SYLLABLES = " ".join(consonant + vowel for consonant in "bcdfghjklmnprstvwxyz" for vowel in "aeiou")
# The equally probable error types.
_BLANK, _SUBSTITUTION, _DELETION, _OTHER_VALUE = _ERROR_TYPES = range(4)
# By column, the fraction of the rows that have another form of their value, and the rewrite to that form.
_VARIANTS: dict[str, tuple[float, Callable[[Column], Column]]] = {
    "customer_name": (0.02, lambda text: F.concat(text, F.lit(" "))),
    "zip": (0.05, lambda text: F.regexp_replace(text, "^0+", "")),
    "city": (0.05, F.upper),
    "state": (0.05, lambda text: F.concat(text, F.lit("."))),
    "tax_class": (0.05, F.initcap),
}


@dataclass(frozen=True)
class TextField:
    """A string column that can have errors."""

    name: str
    # The index of the row's true value, below `distinct_count`.
    value_index: Column
    distinct_count: int
    # Converts a value index to its text.
    format_value: Callable[[Column], Column]
    # The left-hand sides of the dependencies that determine this column.
    determinants: tuple[tuple[str, ...], ...] = ()


class TableGenerator:
    """The columns and dependencies of a table of orders. Requires an active Spark session.

    Args:
        row_count: The number of rows, which also scales the number of entities.
        column_count: 10, or at least 30.
        seed: The random seed.
        has_skewed_customer: Whether one customer has half of the rows.
        has_variants: Whether the table also has errors that repeat; see `_VARIANTS`.
    """

    def __init__(
        self,
        row_count: int,
        column_count: int = 10,
        seed: int = 0,
        has_skewed_customer: bool = False,
        has_variants: bool = False,
    ) -> None:
        if column_count != 10 and column_count < 30:
            raise ValueError(f"column_count must be 10 or at least 30, not {column_count}")
        self.row_count = row_count
        self.seed = seed
        self.has_variants = has_variants
        self.fields = self._create_order_fields(has_skewed_customer)
        self.measures = {name: self._draw_measure(name) for name in ("amount", "weight")}
        for index in range(column_count // 20):
            entity_count = max(row_count // (8 * 3 ** (index % 5)), 20)
            self.fields += self._create_entity_fields(f"party{index}", entity_count)
        for index in range(column_count - 1 - len(self.fields) - len(self.measures)):
            name = f"extra{index}"
            distinct_count = (3, 12, 60, 400, 5_000)[index % 5]
            if index % 3 == 2:
                self.measures[name] = self._draw_measure(name)
            else:
                value_index = self._draw_skewed_index(name, distinct_count, 2)
                self.fields.append(
                    TextField(name, value_index, distinct_count, partial(_format_word, name, 3))
                )

    def generate_ids(self, spark: SparkSession, is_new_batch: bool = False) -> DataFrame:
        """Return the column `id` of the table, or with `is_new_batch` that of as many further rows."""
        start = self.row_count if is_new_batch else 0
        cell_count = self.row_count * (len(self.fields) + len(self.measures))
        partition_count = max(2, cell_count // (9 * ROWS_PER_TASK))
        return spark.range(start, start + self.row_count, numPartitions=partition_count)

    def generate_table(self, ids: DataFrame) -> DataFrame:
        """Return the dirty rows for `ids`, the result of `generate_ids`."""
        fields = [
            F.when(F.col("error_field") == index, F.col("error_value"))
            .otherwise(F.col("truth")[index])
            .alias(field.name)
            for index, field in enumerate(self.fields)
        ]
        measures = [measure.alias(name) for name, measure in self.measures.items()]
        rows = self.add_ground_truth(ids).select("id", *fields, *measures)
        if not self.has_variants:
            return rows
        return rows.withColumns(
            {
                name: F.when(self._draw_fraction(f"variant {name}") < rate, rewrite(F.col(name))).otherwise(
                    F.col(name)
                )
                for name, (rate, rewrite) in _VARIANTS.items()
            }
        )

    def draw_error_field(self) -> Column:
        """Return the index of the row's field with an error, or null."""
        has_error = self._draw_fraction("damaged") < ERROR_RATE
        return F.when(has_error, self._draw_index("victim", len(self.fields)).cast("int"))

    def add_ground_truth(self, rows: DataFrame) -> DataFrame:
        """Add to `rows` the array `truth` of all fields, the index `error_field`, and its `error_value`."""
        error_field = F.col("error_field")
        error_type = self._draw_index("kind", len(_ERROR_TYPES))
        true_value = F.col("truth")[error_field]
        position = (self._draw_index("place", 1_000) % F.length(true_value) + 1).cast("int")
        character_position = (self._draw_index("key", len(_TYPO_CHARACTERS)) + 1).cast("int")
        # The replacement is empty for _DELETION.
        replacement = F.lit(_TYPO_CHARACTERS).substr(
            character_position, (error_type == _SUBSTITUTION).cast("int")
        )
        other_values = F.array(
            *(field.format_value(F.col("other_index") % field.distinct_count) for field in self.fields)
        )
        error_value = (
            F.when(error_field.isNull() | (error_type == _BLANK), None)
            .when(error_type == _OTHER_VALUE, other_values[error_field])
            .otherwise(F.overlay(true_value, replacement, position, F.lit(1)))
        )
        random_columns = {
            "value_indices": F.array(*(field.value_index for field in self.fields)),
            "error_field": self.draw_error_field(),
            "other_index": self._draw_index("other", 2**40),
        }
        true_values = F.array(
            *(field.format_value(F.col("value_indices")[index]) for index, field in enumerate(self.fields))
        )
        # Separate projections avoid repeated subexpressions, which make the plan of a wide table very large.
        return (
            rows.withColumns(random_columns)
            .withColumn("truth", true_values)
            .withColumn("error_value", error_value)
        )

    def _create_order_fields(self, has_skewed_customer: bool) -> list[TextField]:
        customer_count = max(self.row_count // 10, 20)
        zip_count = min(max(customer_count // 8, 10), 40_000)
        city_count = max(zip_count // 4, 5)
        state_count = min(max(city_count // 4, 3), 50)
        product_count = min(self.row_count // 2_000 + 8, 5_000)

        customer = self._draw_skewed_index("customer", customer_count, 3)
        if has_skewed_customer:
            customer = F.when(self._draw_index("half", 2) == 0, 0).otherwise(customer)
        zip_code = self._draw_index("zip", zip_count, customer)
        # Valid exceptions: some zip codes span two cities, and some city names occur in two states.
        is_in_second_city = (zip_code % 100 == 7) & (self._draw_index("side", 3, customer) == 0)
        city = self._draw_index("city", city_count, zip_code) + is_in_second_city.cast("long") * state_count
        state = city % state_count
        city_name = city - (city % 30 == 1).cast("long")
        product = self._draw_skewed_index("product", product_count, 2)
        tax_class = self._draw_index("tax", 12, state, product)
        location_determinants = (("customer",), ("zip",))
        return [
            *_create_identifier_fields("customer", customer, customer_count),
            TextField("zip", zip_code, zip_count, _format_zip_code, (("customer",),)),
            TextField("city", city_name, city_count, partial(_format_word, "city", 4), location_determinants),
            TextField("state", state, state_count, partial(_format_word, "state", 3), location_determinants),
            TextField("product", product, product_count, partial(_format_word, "product", 4)),
            TextField("tax_class", tax_class, 12, partial(_format_word, "tax", 2), (("state", "product"),)),
        ]

    def _create_entity_fields(self, name: str, entity_count: int) -> list[TextField]:
        entity = self._draw_skewed_index(name, entity_count, 2)
        fields = _create_identifier_fields(name, entity, entity_count)
        for attribute, distinct_count in ((f"{name}_kind", 20), (f"{name}_group", 600)):
            value_index = self._draw_index(attribute, distinct_count, entity)
            format_value = partial(_format_word, attribute, 3)
            fields.append(TextField(attribute, value_index, distinct_count, format_value, ((name,),)))
        return fields

    def _draw_index(self, salt: str, bound: int, *keys: Column) -> Column:
        """Return a uniform integer below `bound`: a hash of `salt`, the seed and `keys`, by default `id`."""
        return F.pmod(F.xxhash64(F.lit(f"{salt} {self.seed}"), *(keys or [F.col("id")])), F.lit(bound))

    def _draw_fraction(self, salt: str) -> Column:
        return self._draw_index(salt, 2**40) / 2**40

    def _draw_skewed_index(self, salt: str, bound: int, exponent: int) -> Column:
        return F.floor(F.pow(self._draw_fraction(salt), exponent) * bound)

    def _draw_measure(self, salt: str) -> Column:
        return F.floor(F.exp(self._draw_fraction(salt) * 7) * 100) / 100


def _create_identifier_fields(name: str, entity: Column, entity_count: int) -> list[TextField]:
    return [
        TextField(name, entity, entity_count, _format_account_number, ((f"{name}_name",),)),
        TextField(f"{name}_name", entity, entity_count, partial(_format_word, name, 5), ((name,),)),
    ]


def _permute_index(index: Column, modulus: int, offset: int = 0) -> Column:
    """Permute the integers below `modulus`, a power of ten, to which the multiplier is coprime."""
    return (index * 6_180_339_887 + offset) % modulus


def _format_word(salt: str, syllable_count: int, index: Column) -> Column:
    number = _permute_index(index, 100**syllable_count, int.from_bytes(salt.encode(), "big") % 9_999_999_967)
    syllables = F.split(F.lit(_SYLLABLES), " ")
    base_100_digits = (F.floor(number / 100**position) % 100 for position in range(syllable_count))
    return F.concat(*(syllables[digit.cast("int")] for digit in base_100_digits))


def _format_account_number(index: Column) -> Column:
    return F.concat(F.lit("A"), (_permute_index(index, 10**9) + 10**9).cast("string"))


def _format_zip_code(index: Column) -> Column:
    return F.lpad(_permute_index(index, 10**5).cast("string"), 5, "0")
