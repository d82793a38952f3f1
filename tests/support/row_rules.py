"""Learns the row rules of a table of strings without Spark, and returns the repairs that they propose."""

from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np
import pandas as pd

from garf_spark.cocleaning.probability.selection import RepairCandidates, select_repairs
from garf_spark.core.arrays import concatenate_records, to_string_array
from garf_spark.core.settings import Settings
from garf_spark.profiling.dates import detect_date_formats
from garf_spark.profiling.numbers import profile_numbers
from garf_spark.profiling.profiles import TableProfile, TableSample
from garf_spark.row_rules.learning import learn_row_rules
from garf_spark.rules.column_profile import ColumnProfile, ColumnRole
from garf_spark.rules.dependency import Dependency
from garf_spark.rules.strength import MeasuredDependency
from garf_spark.value_rules.protocol import GroupPrediction, TupleBatch


@dataclass
class RowRuleRun:
    rules: list
    texts: list
    # Both map (row index, column name) to the new value.
    applied: dict
    listed: dict


def build_order_lines(row_count=400, seed=0):
    """Return columns in which `total = quantity * price`, and the product determines the price."""
    generator = np.random.default_rng(seed)
    products = generator.integers(0, 30, row_count)
    cents = generator.integers(500, 20_000, 30)[products]
    quantities = generator.choice([1, 1, 1, 2, 2, 3, 4, 5, 6], row_count)
    return {
        "product": [f"item {chr(97 + index % 26)}{chr(97 + index // 26)}" for index in products],
        "quantity": list(map(str, quantities)),
        "price": format_cents(cents),
        "total": format_cents(cents * quantities),
    }


def format_cents(cents):
    return [f"{value / 100:.2f}" for value in cents]


def profile_table(columns, data_types=None):
    profiles = []
    for name, cells in columns.items():
        values = pd.Series([cell for cell in cells if cell], dtype=object)
        data_type = (data_types or {}).get(name, "string")
        numeric_profile = profile_numbers(values.value_counts(), data_type != "string")
        date_formats = detect_date_formats(values)
        profile = ColumnProfile(
            name=name,
            data_type=data_type,
            role=ColumnRole.MEASURE if numeric_profile.is_fractional else ColumnRole.CATEGORY,
            is_repairable=True,
            distinct_count=values.nunique(),
            is_numeric=numeric_profile.is_numeric,
            is_temporal=bool(date_formats),
            date_formats=date_formats,
        )
        profiles.append(profile)
    return TableProfile(len(cells), tuple(profiles))


def run_row_rules(columns, dependencies=(), data_types=None, rules=None):
    """Learn rules from `columns`, lists by name, unless `rules` is given. A dependency is two names."""
    names = list(columns)
    pairs = [Dependency((names.index(lhs),), names.index(rhs)) for lhs, rhs in dependencies]
    rows = pd.DataFrame(dict(enumerate(columns.values())), dtype=object)
    if rules is None:
        sample = rows.sort_values(list(rows.columns)).reset_index(drop=True)
        measurements = [MeasuredDependency(pair, 1.0, np.ones(len(rows), bool)) for pair in pairs]
        rules = learn_row_rules(profile_table(columns, data_types), TableSample(sample, sample), measurements)
    predictions = defaultdict(list)
    for pair in pairs:
        predictions[pair.rhs].append(_count_groups(pair.lhs, rows[pair.lhs[0]], rows[pair.rhs]))
    values = {index: to_string_array(cells) for index, cells in enumerate(columns.values())}
    batch = TupleBatch(values, dict.fromkeys(values, np.ones(len(rows), bool)), 0.0, predictions)
    records = [
        RepairCandidates.from_value_rule(candidates, rule_index)
        for rule_index, rule in enumerate(rules)
        for candidates in rule.propose_candidates(batch)
    ]
    run = RowRuleRun(rules, [rule.describe_rule(names) for rule in rules], {}, {})
    if records:
        candidates = concatenate_records(records)
        is_allowed = np.ones(len(candidates.tuple_index), bool)
        selected = select_repairs(candidates, is_allowed, [Dependency((), len(names))])
        for index, is_applied in enumerate(selected.is_applied(Settings().min_probability)):
            cell = int(selected.candidates.tuple_index[index]), names[selected.candidates.column_index[index]]
            (run.applied if is_applied else run.listed)[cell] = selected.new_value[index].as_py()
    return run


def _count_groups(lhs, keys, values):
    groups = defaultdict(Counter)
    for key, value in zip(keys, values, strict=True):
        groups[key][value] += bool(value)
    alternatives = [
        next((entry for entry in groups[key].most_common(2) if entry[0] != value), ("", 0))
        for key, value in zip(keys, values, strict=True)
    ]
    return GroupPrediction(
        lhs=lhs,
        non_blank_count=np.array([groups[key].total() for key in keys]),
        observed_count=np.array([groups[key][value] for key, value in zip(keys, values, strict=True)]),
        alternative_count=np.array([count for _, count in alternatives]),
        alternative_values=to_string_array([value for value, _ in alternatives]),
    )
