"""Learns a `Normalizer` from the samples of a table."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pandas as pd

from garf_spark.core.arrays import Array
from garf_spark.normalization.aliases.learning import learn_alias_rules
from garf_spark.normalization.characters.learning import learn_character_rules
from garf_spark.normalization.normalizer import Normalizer, Tenant
from garf_spark.normalization.protocol import NormalizationRule
from garf_spark.normalization.sample import NormalizationSample
from garf_spark.normalization.value_formats.learning import learn_format_rules
from garf_spark.normalization.variants.learning import learn_variant_rules
from garf_spark.profiling.profiles import TableProfile, TableSample
from garf_spark.rules.column_profile import ColumnRole

Learner = Callable[[NormalizationSample, int], Sequence[NormalizationRule]]
# Each learner reads the output of the earlier ones. The rules of TABLE_LEARNERS hold for all tenants,
# since they copy no value from another row and infer no format.
TABLE_LEARNERS: tuple[Learner, ...] = (learn_character_rules,)
TENANT_LEARNERS: tuple[Learner, ...] = (learn_format_rules, learn_variant_rules, learn_alias_rules)
# With fewer sampled rows, a tenant's majority form is unreliable.
MIN_TENANT_ROWS = 20
# The learners have a fixed cost for each column of each tenant. The largest tenants are learned first.
MAX_TENANT_COLUMNS = 2_000


def learn_normalizer(profile: TableProfile, sample: TableSample) -> Normalizer:
    """Learn the rules for the repairable string columns of `profile` from `sample`."""
    # A typed column has one text for each value.
    columns = [
        index
        for index, column in enumerate(profile.columns)
        if column.role is not ColumnRole.PASSED_THROUGH
        and column.is_repairable
        and column.data_type == "string"
    ]
    if not columns:
        return Normalizer()
    cells = NormalizationSample.from_table_sample(profile, sample)
    if not sample.tenant_columns:
        return Normalizer(tuple(_run_learners(cells, columns, (*TABLE_LEARNERS, *TENANT_LEARNERS))))
    rules = _run_learners(cells, columns, TABLE_LEARNERS)
    tenant_by_rule = {}
    for tenant, uniform_rows, grouped_rows in _select_tenants(sample, MAX_TENANT_COLUMNS // len(columns)):
        for rule in _run_learners(cells.take_rows(uniform_rows, grouped_rows), columns, TENANT_LEARNERS):
            tenant_by_rule[len(rules)] = tenant
            rules.append(rule)
    return Normalizer(tuple(rules), tenant_by_rule)


def _run_learners(
    sample: NormalizationSample, columns: Sequence[int], learners: Sequence[Learner]
) -> list[NormalizationRule]:
    """Return the rules of `learners` for `columns`, and apply them to `sample`."""
    rules_by_column: dict[int, list[NormalizationRule]] = {column: [] for column in columns}
    for learner in learners:
        for column, rules in rules_by_column.items():
            new_rules = learner(sample, column) if len(sample.count_values(column)[0]) else ()
            rules.extend(new_rules)
            if any(rule.support for rule in new_rules):
                sample.apply_rules(column, rules)
    return [rule for rules in rules_by_column.values() for rule in rules]


def _select_tenants(sample: TableSample, limit: int) -> Iterator[tuple[Tenant, Array, Array]]:
    """Yield the `limit` largest tenants, each with its row indices in the uniform and the grouped sample."""
    uniform_rows = _group_by_tenant(sample.uniform, sample.tenant_columns)
    grouped_rows = _group_by_tenant(sample.grouped, sample.tenant_columns)
    for tenant in sorted(uniform_rows, key=lambda tenant: (-len(uniform_rows[tenant]), tenant))[:limit]:
        if len(uniform_rows[tenant]) >= MIN_TENANT_ROWS:
            yield tenant, uniform_rows[tenant], np.array(grouped_rows.get(tenant, ()), np.intp)


def _group_by_tenant(rows: pd.DataFrame, tenant_columns: Sequence[int]) -> dict[Tenant, Array]:
    indices = rows.groupby([rows[column].to_numpy(object) for column in tenant_columns]).indices
    return {key if isinstance(key, tuple) else (key,): row_indices for key, row_indices in indices.items()}
