"""Creates findings from constructed proposals, without Spark."""

from dataclasses import replace

import pyarrow as pa

from garf_spark.cocleaning.parameters import ModelParameters
from garf_spark.cocleaning.probability.error_model import ErrorModel
from garf_spark.cocleaning.proposals import is_applied
from garf_spark.cocleaning.user_rules.decisions import apply_decisions
from garf_spark.core.arrays import to_numpy
from garf_spark.execution import columnar
from garf_spark.execution.block_types import ROW_MATCHES
from garf_spark.execution.dataset import DriverBlockDataset
from garf_spark.findings.aggregation import collect_findings
from garf_spark.normalization.normalizer import Normalizer
from garf_spark.repair.finding_counts import map_finding_counts
from garf_spark.repair.finding_ids import FindingClassifier
from garf_spark.rules.column_profile import ColumnProfile, ColumnRole
from garf_spark.rules.dependency import Dependency
from garf_spark.rules.plan import DependencyPlan
from garf_spark.rules.user_rules import UserRules
from garf_spark.value_rules.rule_set import ValueRuleSet

COLUMN_NAMES = ["source", "street (1)", "town", "zip"]
SOURCE, STREET, TOWN, ZIP = range(4)
THRESHOLD = 0.9
_MATCH_SCHEMA = pa.schema({field.name: field.data_type for field in ROW_MATCHES.fields})


def create_parameters(normalization_rules=(), value_rules=(), decisions=()):
    """Return a model with these rules, and with three dependencies into `town`."""
    columns = [
        ColumnProfile(name, "string", ColumnRole.CATEGORY, True, 9, False, False) for name in COLUMN_NAMES
    ]
    dependencies = [Dependency(lhs, TOWN) for lhs in ((ZIP,), (STREET,), (STREET, ZIP))]
    plan = DependencyPlan.from_dependencies(columns, [set(range(len(columns)))], dependencies)
    plan = replace(plan, user_rules=UserRules(decisions=tuple(decisions)))
    error_model = ErrorModel.create_empty(len(columns), len(plan.dependencies))
    return ModelParameters(
        plan, ValueRuleSet({}, value_rules), error_model, 100, normalizer=Normalizer(normalization_rules)
    )


def create_classifier(normalization_rules=(), value_rules=(), decisions=()):
    """Return the classifier of the model from `create_parameters`."""
    parameters = create_parameters(normalization_rules, value_rules, decisions)
    return FindingClassifier.from_parameters(parameters, parameters.plan)


def create_violation(old, new, lhs='zip = "1"', **fields):
    """Return the proposal of a dependency into `town`, overridden by `fields`."""
    proposal = {"column_index": TOWN, "old": old, "new": new, "rule": f'[{lhs}] -> [town = "{new}"]'}
    proposal |= {"probability": 0.5, "kind": "typo", "change_type": "correct", "support": 5}
    return proposal | {"copies": 1, "changed_over_time": False} | fields


def create_rule_proposal(rule, old, new, **fields):
    """Return a proposal of the value rule or normalization `rule`, overridden by `fields`."""
    return create_violation(old, new, rule=rule.describe_rule(COLUMN_NAMES), **fields)


def classify_proposals(proposals, classifier):
    """Return `proposals` as ROW_MATCHES of one row each, with their finding columns."""
    rows = [proposal | {"row": str(index), "content_high": index} for index, proposal in enumerate(proposals)]
    matches = columnar.from_record_batch(pa.RecordBatch.from_pylist(rows, _MATCH_SCHEMA))
    return matches | classifier.classify_proposals(matches)


def compute_ids(proposals, classifier=None):
    return classify_proposals(proposals, classifier or create_classifier())["finding_id"].to_pylist()


def create_findings(proposals, classifier=None, partition_count=1):
    """Return the findings of `proposals`, which are distributed over `partition_count` row partitions."""
    classifier = classifier or create_classifier()
    matches = classify_proposals(proposals, classifier)
    if decisions := classifier.plan.user_rules.decisions:
        matches, _ = apply_decisions(matches, to_numpy(matches["content_high"]), decisions, THRESHOLD)
    blocks = []
    for start in range(min(partition_count, len(proposals))):
        partition = columnar.take_rows(matches, list(range(start, len(proposals), partition_count)))
        blocks += map_finding_counts(partition, is_applied(partition, THRESHOLD), partition_count)
    for block in blocks:
        block.block_type.validate_table(block.table)
    return collect_findings(DriverBlockDataset(None, blocks), partition_count, classifier)
