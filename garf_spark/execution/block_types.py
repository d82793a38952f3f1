"""The schema of every type of block, in the order in which a job produces them.

Terms:
    distinct tuple: a distinct combination of the values of one column group, with its row count.
    LHS group: the rows that have one left-hand side key under one dependency. Its majority value is its rule.
    value count: the number of rows of an LHS group that have one right-hand side value.

Blocks are partitioned in one of three ways. "By tuple" is by `hash_high` within a column group. "By key" is
by the hash of the LHS key within a column group, with one block for each dependency. "By row" is by a hash of
the row, across column groups.
"""

from __future__ import annotations

from dataclasses import replace

import pyarrow as pa

from garf_spark.execution.block_schema import BlockType, Field

_BOOL = pa.bool_()
_INT32 = pa.int32()
_INT64 = pa.int64()
_UINT64 = pa.uint64()
_FLOAT32 = pa.float32()
_FLOAT64 = pa.float64()
_STRING = pa.string()
# The narrowest type that holds the maximum of the column.
_UNSIGNED = (pa.uint8(), pa.uint16(), pa.uint32(), pa.uint64())
APPLIED_CHANGE = pa.struct({"column_index": _INT32, "old": _STRING, "donor_count": _INT64})
_CELL_CHANGE = pa.struct({"column": _STRING, "old": _STRING, "new": _STRING})

_HASH_HIGH = Field("hash_high", _INT64, "The first half of the 128-bit hash of the tuple's values")
_HASH_LOW = Field("hash_low", _INT64, "The second half of that hash")
_ROW_COUNT = Field("n", _INT64, "The number of table rows")
_TIME_RANGES = (
    Field("first_<index>", _INT64, "The earliest time of those rows, for each time column of the plan"),
    Field("last_<index>", _INT64, "The latest time of those rows"),
)
_KEY = Field("key", _STRING, "The tenant and left-hand side values, as encoded by counting.lhs_keys")
_VALUE = Field("value", _STRING, "The right-hand side value; empty for a blank")
_GROUP_INDEX = Field("group_index", _INT32, "The index of the LHS group in its VALUE_COUNTS block")
_KEY_HASH = Field("lhs_hash", _UINT64, "The hash of `key` by partitioning.hash_strings")
_SUM = Field("sum", (_INT64, _UINT64), "A partial sum, modulo 2 ** 64")

# Stage: aggregate_distinct_tuples.

_TUPLE = (
    Field("<index>", _STRING, "The value of the group or tenant column with this index; empty for a blank"),
    _HASH_HIGH,
    _HASH_LOW,
    _ROW_COUNT,
    *_TIME_RANGES,
)
_APPLIED = Field("applied_changes", pa.list_(APPLIED_CHANGE), "Changes of earlier rounds", is_optional=True)
UNRESOLVED_TUPLES = BlockType("unresolved_tuples", "A distinct tuple to score, by tuple", *_TUPLE, _APPLIED)
RESOLVED_TUPLES = BlockType("resolved_tuples", "A distinct tuple that is only counted, by tuple", *_TUPLE)
VALUE_CHECKSUMS = BlockType("value_checksums", "The checksum of a partition's distinct tuples", _SUM)
ID_CHECKSUMS = BlockType("id_checksums", "The checksum of the identifier columns of a chunk of rows", _SUM)
KEY_HASHES = BlockType(
    "key_hashes",
    "A non-blank row key, partitioned by its hash",
    Field("key_hash", _INT64, "The hash of the row's key columns"),
)
KEY_COUNTS = BlockType("key_counts", "The number of distinct row keys in a partition", _SUM)

# Stage: verify_row_rules.

ROW_RULE_TOTALS = BlockType(
    "row_rule_totals",
    "The rows of one tuple partition that a row rule does not exempt",
    Field("rule_index", _INT64, "The rule's index among the value rules"),
    Field("tested_count", _INT64, "The rows to which the rule applies"),
    Field("violation_count", _INT64, "Those that violate it"),
)

# Stage: map_partial_counts.

PARTIAL_COUNTS = BlockType(
    "partial_counts",
    "The contribution of one tuple partition to a value count, by key",
    _KEY,
    _VALUE,
    _ROW_COUNT,
    Field("sampled", _BOOL, "Whether a contributing tuple is in SAMPLED_TUPLES"),
    *_TIME_RANGES,
)
STATISTICS_INDICES = BlockType(
    "statistics_indices",
    "The join index of one row of UNRESOLVED_TUPLES, by tuple",
    Field("<index>", _INT32, "The tuple's row in the GROUP_STATISTICS of this dependency, or -1"),
)
SAMPLED_TUPLES = BlockType("sampled_tuples", "A tuple that was sampled for the error model", *_TUPLE)

# Stage: reduce_counts.

_STATISTICS = (
    Field("observed_count", _UNSIGNED, "The rows of the LHS group with this value"),
    Field("non_blank_count", _UNSIGNED, "The rows of the group with a non-blank value"),
    Field("blank_count", _UNSIGNED, "The rows of the group with a blank"),
    Field("singleton_count", _UNSIGNED, "The non-blank values that occur once in the group"),
    Field("repeated_value_count", _UNSIGNED, "The non-blank values that occur more than once"),
    Field("squared_count_sum", _UNSIGNED, "The sum of the squared counts of the repeated values"),
    Field("top_alternative_count", _UNSIGNED, "The rows with the most frequent other non-blank value"),
    Field("top_alternative", _STRING, "That value; null if it is rarer than this non-blank value"),
    Field("is_time_disjoint", _BOOL, "Whether the time ranges of this value and that one do not overlap"),
    Field("has_drifted", _BOOL, "Whether the group's new rows deviate from the model's rule"),
    Field("is_unseen", _BOOL, "Whether a model was applied and has no row of the group with this value"),
    Field("novelty", (_FLOAT32, _BOOL), "The result of DriftBaseline.compute_novelty, or False without one"),
    _GROUP_INDEX,
)
GROUP_STATISTICS = BlockType(
    "group_statistics", "The statistics for one row of PARTIAL_COUNTS, returned by tuple", *_STATISTICS
)
SAMPLED_STATISTICS = BlockType(
    "sampled_statistics", "The statistics of a value count with a sampled tuple", _KEY, _VALUE, *_STATISTICS
)
# A model's classes.parquet stores RULE_COUNTS blocks, so these names and the tag "rules" are a file format.
_RULE = (
    _KEY,
    _VALUE,
    _ROW_COUNT,
    Field("total", _INT64, "The rows of the LHS group with a non-blank value"),
    Field("leads", _BOOL, "Whether this is the majority value, and so the group's rule"),
    Field("confidence", _FLOAT64, "T_r of the group's rule after equation 5; NaN before any update"),
    Field("objection", _FLOAT32, "The highest confidence T_t+r of a tuple that violates the rule"),
)
VALUE_COUNTS = BlockType("value_counts", "A value count, by key", *_RULE, *_TIME_RANGES, _GROUP_INDEX)
DRIFT_TOTALS = BlockType(
    "drift_totals",
    "Totals over the LHS groups of a partition that have both new rows and a rule in the model",
    Field("group_count", _INT64, "The number of those groups"),
    Field("drifted_group_count", _INT64, "The groups with a drifted value"),
    Field("row_count", _INT64, "Their new rows with a non-blank value"),
    Field("violation_count", _INT64, "The new rows that violate the model's rule"),
    Field("expected_violation_count", _INT64, "The same at each group's violation rate in the model"),
)
DRIFTED_RULES = BlockType(
    "drifted_rules",
    "A rule of the model with a value that has drifted in",
    _KEY,
    _VALUE,
    Field("new_value", _STRING, "The value that has drifted in"),
    Field("row_count", _INT64, "The new rows with `new_value`"),
)

# Stage: join_and_score.

ACTIVE_TUPLES = BlockType(
    "active_tuples",
    "A distinct tuple that has a proposal or stays unresolved, by tuple",
    *_TUPLE,
    _APPLIED,
    Field("is_unresolved", _BOOL, "Whether another round could decide the tuple differently"),
)
_CLASSIFICATION = (
    Field("change_type", _STRING, "A value of ChangeType"),
    Field("changed_over_time", _BOOL, "Whether the old and the new value have disjoint time ranges"),
)
_PROBABILITY = Field("probability", _FLOAT64, "The probability that the change is correct")
_JUSTIFICATION = (
    Field("kind", _STRING, "The error type"),
    Field("rule", _STRING, "The text of the rule that proposes the change"),
    Field("support", _INT64, "The rows that support the rule"),
)
_PROPOSAL = (
    Field("column_index", _INT32, "The column to change"),
    Field("old", _STRING, "The observed value"),
    Field("new", _STRING, "The proposed value; null if the cell is wrong and no replacement is known"),
    _PROBABILITY,
    *_JUSTIFICATION,
    *_CLASSIFICATION,
)
PROPOSALS = BlockType(
    "proposals",
    "The best repair candidate for one cell of ACTIVE_TUPLES, by tuple",
    *_PROPOSAL,
    Field("donor_count", _INT64, "The rows from which a fill or a replacement is copied, else 0"),
    Field("tuple_index", _INT64, "The tuple's row in the partition's ACTIVE_TUPLES"),
)
CONFIDENCE_UPDATES = BlockType(
    "confidence_updates",
    "A partial sum of equation 5 for one rule, by key",
    Field("update", _INT64, "The sum, in fixed point"),
    _GROUP_INDEX,
)
_PROPOSAL_INDEX = Field("proposal_index", _INT32, "The row in the tuple partition's PROPOSALS, or -1")
VIOLATIONS = BlockType(
    "violations",
    "A tuple with positive confidence that violates a rule, by key",
    Field("violator_confidence", _FLOAT32, "T_t+r of equation 4"),
    _PROPOSAL_INDEX,
    _GROUP_INDEX,
)

# Stage: aggregate_confidences.

RULE_COUNTS = BlockType("rules", "A value count with its rule's confidence, by key", *_RULE, *_TIME_RANGES)
WITHDRAWN_PROPOSALS = BlockType(
    "withdrawn_proposals", "A proposal whose tuple is more confident than its rule, by tuple", _PROPOSAL_INDEX
)
GROUP_HASHES = BlockType("group_hashes", "An LHS group to count in a later stage", _KEY_HASH)
DISTRUSTED_RULES = BlockType(
    "distrusted_rules", "A sampled rule that is less confident than a violator", _KEY, _VALUE, _KEY_HASH
)

# Stage: apply_proposals.

_TUPLE_PROPOSAL = (*_PROPOSAL, _HASH_HIGH, _HASH_LOW)
FINAL_PROPOSALS = BlockType(
    "final_proposals", "An applied proposal, or a suggestion for a resolved tuple, by tuple", *_TUPLE_PROPOSAL
)
PENDING_PROPOSALS = BlockType(
    "pending_proposals", "A suggestion that is final only if no round follows, by tuple", *_TUPLE_PROPOSAL
)
NORMALIZATIONS = BlockType(
    "normalizations", "A rewrite that `aggregate_distinct_tuples` has applied, by tuple", *_TUPLE_PROPOSAL
)
SKEWED_TUPLES = BlockType("skewed_tuples", "An active tuple with too many rows for one task", _HASH_HIGH)
ROUND_TOTALS = BlockType(
    "round_totals",
    "The totals of one tuple partition",
    Field("proposal_count", _INT64, "The proposals that were not withdrawn"),
    Field("row_match_count", _INT64, "The same, each weighted by the rows of its tuple"),
    Field("changed_cell_count", _INT64, "The table cells that the applied proposals change"),
    Field("unresolved_count", _INT64, "The tuples that stay unresolved"),
)

# Stage: match_rows.

PROPOSAL_HASHES = BlockType("proposal_hashes", "The tuple of a proposal, for the Bloom filter", _HASH_HIGH)
JOIN_PROPOSALS = BlockType(
    "join_proposals", "A proposal, by tuple hash across column groups; replicated if skewed", *_TUPLE_PROPOSAL
)
JOIN_NORMALIZATIONS = BlockType("join_normalizations", "The same for a normalization", *_TUPLE_PROPOSAL)
_ROW = Field("row", _STRING, "The row's key or position as text; null if its hash identifies it")
_POSITION = Field("position", _INT64, "The row's index in a single input file, else null")
_COPIES = Field("copies", _INT64, "The number of indistinguishable rows")
_ROW_HASH = (
    Field("row_hash_0", _INT64, "The first half of the hash of all cells; null unless it identifies the row"),
    Field("row_hash_1", _INT64, "The second half of that hash"),
)
_CONTENT_HASH = (
    Field("content_high", _INT64, "The first half of the hash of the columns that rules read"),
    Field("content_low", _INT64, "The second half of that hash"),
)
_IDENTITY_HASH = Field("identity_hash", _INT64, "A hash of everything that distinguishes the row")
_NULL_FLAGS = Field("null_flags", _STRING, "For each used column, 1 if the cell is null and 0 otherwise")
_ROW_INDICES = Field("row_indices", pa.list_(_INT64), "Each copy's index in the input", is_optional=True)
_MERGE_GUARD = (
    Field("guard", _INT64, "The fingerprint of the row, if a MERGE will repair it"),
    Field("partition_values", _STRING, "Its partition values as a JSON array, or null"),
)
_MATCHED_ROW = (
    _ROW,
    _POSITION,
    _COPIES,
    *_ROW_HASH,
    *_CONTENT_HASH,
    _ROW_INDICES,
    *(replace(field, is_optional=True) for field in _MERGE_GUARD),
)
CANDIDATE_ROWS = BlockType(
    "candidate_rows",
    "A row with one of its tuples that passes the Bloom filter, by tuple hash; by row if skewed",
    *_MATCHED_ROW,
    _HASH_HIGH,
    _HASH_LOW,
    _NULL_FLAGS,
    _IDENTITY_HASH,
)
ROW_MATCHES = BlockType(
    "row_matches",
    "A row joined with one proposal, by row",
    *_MATCHED_ROW,
    *_PROPOSAL,
    Field("was_null", _BOOL, "Whether the cell is null, which `old` does not tell from an empty string"),
    replace(_IDENTITY_HASH, is_optional=True),
)
ROW_PROPOSALS = BlockType(
    "row_proposals",
    "A proposal for one row, by row. If `new` equals `old`, it confirms the cell",
    *ROW_MATCHES.fields,
)

# Stages of a reference table. Its key columns and attributes are numbered from 0, and "by reference key" is
# by `_key_hash`. A proposal does not inherit a column whose name starts with an underscore.

_REFERENCE_VALUES = Field("_reference<index>", _STRING, "The reference's value; empty for a blank")
_REFERENCE_KEY_HASH = Field("_key_hash", _UINT64, "The hash of the key, regardless of case and padding")
_VALIDITY = (
    Field("valid_from", _INT64, "The start of the validity, in microseconds"),
    Field("valid_to", _INT64, "Its end"),
)
_QUERY_HASH = Field("_query_hash", _UINT64, "The hash of the row's values in the mapped columns")
REFERENCE_ROWS = BlockType(
    "reference_rows",
    "A row of a reference table, by reference key",
    *(_REFERENCE_VALUES, _REFERENCE_KEY_HASH, *_VALIDITY, _HASH_HIGH),
)
REFERENCE_DEFECTS = BlockType(
    "reference_defects",
    "An example of a reason to refuse a reference table",
    Field(
        "column", _INT64, "The number of the column with a value of a wrong type, or -1 for a repeated key"
    ),
    Field("value", _STRING, "That value or key"),
)
REFERENCE_HASHES = BlockType(
    "reference_hashes",
    "The hash of a reference row, by that hash",
    _HASH_HIGH,
    _REFERENCE_KEY_HASH,
    *_VALIDITY,
)
INPUT_HASHES = BlockType(
    "input_hashes",
    "The hash of the mapped columns of some rows, by that hash",
    _HASH_HIGH,
    _ROW_COUNT,
    *_TIME_RANGES,
)
UNMATCHED_HASHES = BlockType("unmatched_hashes", "One of those that no reference row has", _HASH_HIGH)
MATCHED_HASHES = BlockType(
    "matched_hashes", "One of the others, by reference key", *INPUT_HASHES.fields, _REFERENCE_KEY_HASH
)
UNMATCHED_ROWS = BlockType(
    "unmatched_rows",
    "A row that may differ from the reference: by row, then by reference key",
    *(*_MATCHED_ROW, _NULL_FLAGS, _IDENTITY_HASH),
    Field("<index>", _STRING, "The input value of the column with this index in the plan"),
    Field("_<name><index>", (_STRING, _BOOL, _INT64), "The state of a mapped column; see `reference.lookup`"),
    Field("_<name>", (_INT64, _BOOL), "The row's time, and the state of its lookup"),
    replace(_REFERENCE_KEY_HASH, is_optional=True),
    replace(_QUERY_HASH, is_optional=True),
)
REFERENCE_TOTALS = BlockType(
    "reference_totals",
    "A partial sum",
    Field("name", _STRING, "The statistic"),
    Field("column", _INT64, "The number of its column, or -1"),
    Field("total", _INT64, "The sum; in fixed point if it is no count"),
)
_SIGNATURE = Field("signature", _UINT64, "The hash of some attributes, or of the key less a character")
KEY_QUERIES = BlockType(
    "key_queries",
    "A signature of a row whose key may be wrong, by signature",
    *(_SIGNATURE, _QUERY_HASH, _REFERENCE_KEY_HASH),
    Field("key", _STRING, "The row's key"),
)
FILTER_HASHES = BlockType(
    "filter_hashes", "A hash to add to a HASH_BITMAP", Field("hash", _UINT64, "A key hash or a signature")
)
HASH_BITMAP = BlockType("hash_bitmap", "A filter of hashes", Field("bits", pa.uint8(), "Eight of its bits"))
_SIGNATURE_TYPE = Field("signature_type", _INT64, "The index of the signature's type")
REFERENCE_SIGNATURES = BlockType(
    "reference_signatures",
    "A signature of a reference row that passes that filter, by signature",
    *(_SIGNATURE, _SIGNATURE_TYPE, _REFERENCE_VALUES),
)
KEY_CANDIDATES = BlockType(
    "key_candidates",
    "A reference row that shares a signature with a query, by the query's reference key",
    *(_QUERY_HASH, _REFERENCE_KEY_HASH, _SIGNATURE_TYPE, _REFERENCE_VALUES),
)

# Stage: aggregate_by_row. The first four types become DataFrames, so their column order is significant.

_COLUMN_NAME = Field("column", _STRING, "The name of the column to change")
_NEW = Field("new", _STRING, "The new value")
_FINDING_ID = Field("finding_id", _STRING, "The finding to which the proposal belongs")
AUDIT_ROWS = BlockType(
    "audit_rows",
    "A row of the audit table, before its row hashes are formatted",
    _ROW,
    _COLUMN_NAME,
    Field("old_value", _STRING, "The observed value"),
    Field("new_value", _STRING, "The proposed value"),
    _PROBABILITY,
    Field("applied", _BOOL, "Whether the cell is changed"),
    *_JUSTIFICATION,
    _POSITION,
    _COPIES,
    *_CLASSIFICATION,
    _FINDING_ID,
    *_ROW_HASH,
    Field("other_changes", pa.list_(_CELL_CHANGE), "The row's other changes, if its hash identifies it"),
)
CELL_UPDATES = BlockType(
    "cell_updates",
    "A changed cell, for the writers that patch a copy of the input",
    Field("row_index", _INT64, "The row's index in the input"),
    _COLUMN_NAME,
    _NEW,
)
ROW_UPDATES = BlockType(
    "row_updates",
    "All changes to the rows with one content hash, partitioned by that hash",
    *_CONTENT_HASH,
    Field("column_index", _INT32, "The column of the first change"),
    _NEW,
    Field("further_changes", pa.map_(_INT32, _STRING), "The other new values by column index, or null"),
)
ROW_CHANGES = BlockType(
    "row_changes",
    "All changes to one row, for a MERGE",
    _ROW,
    *_MERGE_GUARD,
    Field("old_values", pa.map_(_STRING, _STRING), "The observed values by column name"),
    Field("new_values", pa.map_(_STRING, _STRING), "The new values"),
)
_TOTALS_COLUMN = Field("column_index", _INT32, "The column that this row describes")
COLUMN_TOTALS = BlockType(
    "column_totals",
    "The cell counts of one column in one row partition",
    _TOTALS_COLUMN,
    Field("changed", _INT64, "The changed cells"),
    Field("suggested", _INT64, "The cells with a proposal that is not applied"),
    Field("defects", _INT64, "Those of them that are defects"),
    Field("forced", _INT64, "The cells that a user rule changed"),
    Field("forced_over_time", _INT64, "The forced changes with `changed_over_time`"),
    Field("scaled_expected_wrong", _INT64, "The expected number of wrong changes, in fixed point"),
    Field("<name>_changed", _INT64, "The changed cells of each change type"),
    Field("<name>_suggested", _INT64, "The suggestions of each change type"),
)
DECISION_TOTALS = BlockType(
    "decision_totals",
    "The cells of one row partition that a decision covers",
    _FINDING_ID,
    Field("cells", _INT64, "The number of cells"),
    Field("valueless_cells", _INT64, "The accepted cells that have no new value"),
)
_FINDING_MEASURES = (
    Field("forced", _INT64, "The cells that the user's input changed"),
    Field("changed_over_time", _INT64, "The cells whose old and new value have disjoint time ranges"),
    Field("min_probability", _FLOAT64, "The lowest probability of a cell"),
)
FINDING_COUNTS = BlockType(
    "finding_counts",
    "The cells of a finding with one pair of values, by the hash of the unordered pair",
    _FINDING_ID,
    Field("finding_type", _STRING, "A value of FindingType"),
    Field("finding_subject", _STRING, "What distinguishes the findings of one type and column"),
    Field("finding_label", _STRING, "The change type before any edit, or `flagged` without a new value"),
    Field("applied", _BOOL, "Whether the cells are changed"),
    Field("cells", _INT64, "The number of cells"),
    Field("scaled_probability", _INT64, "The sum of their probabilities, in fixed point"),
    *_FINDING_MEASURES,
    Field("row_order", _INT64, "Selects the cell that the remaining columns describe: the lowest"),
    *(field for field in _PROPOSAL if field.name not in ("probability", "changed_over_time")),
    _ROW,
    _POSITION,
)

# Stage: reduce_finding_counts. It also yields the FINDING_COUNTS that are examples.

FINDING_TOTALS = BlockType(
    "finding_totals",
    "The totals of one finding in one partition of FINDING_COUNTS",
    _FINDING_ID,
    *_FINDING_MEASURES,
    Field("changed", _INT64, "The changed cells"),
    Field("suggested", _INT64, "The cells with a proposal that is not applied"),
    Field("flagged", _INT64, "Those without a new value"),
    Field("mirrored", _INT64, "Those whose reverse is also suggested"),
    Field("distinct_values", _INT64, "The rows of FINDING_COUNTS"),
    Field("scaled_<name>_probability", _INT64, "The sum over the changed, and the suggested, cells"),
)

# Listing a model's rules.

LISTED_RULES = BlockType(
    "listed_rules",
    "A rule that at least two rows match; all dependencies share partition 0",
    *_RULE,
    Field("dependency_index", _INT32, "The rule's dependency"),
)

BLOCK_TYPES_BY_NAME = {
    value.name: value for value in tuple(globals().values()) if isinstance(value, BlockType)
}
