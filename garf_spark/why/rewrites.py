"""Explain the normalization of a cell: each rewrite, and why the run did not make it."""

from __future__ import annotations

from garf_spark.normalization.row_normalizer import ColumnRewrites, RowNormalizer
from garf_spark.why.explanation import Outcome, Relation, RuleEvidence

NORMALIZATION_REASON = (
    "A normalization rule rewrites every cell of this form. Its probability is a constant, and its support "
    "is the number of sampled cells that it rewrites."
)


def list_rewrites(row_normalizer: RowNormalizer, rewrites: ColumnRewrites) -> list[RuleEvidence]:
    """Return each step of `row_normalizer` in `rewrites`, which are those of a single cell."""
    steps = rewrites.cells.steps
    normalizer = row_normalizer.normalizer
    evidence = []
    for index, old_value, new_value in zip(
        steps.rule_indices.tolist(), steps.old_values.to_pylist(), steps.new_values.to_pylist(), strict=True
    ):
        rule = normalizer.rules[index]
        column = row_normalizer.column_names[rule.column]
        evidence.append(
            RuleEvidence(
                rule=normalizer.describe_rule(index, row_normalizer.column_names),
                column=column,
                relation=Relation.CONTRADICTS,
                kind=rule.name,
                value=new_value,
                support=rule.support,
                conditions={column: old_value},
                note=rule.name,
            )
        )
    return evidence


def explain_omitted_rewrite(rewrites: ColumnRewrites, is_enabled: bool) -> tuple[Outcome, list[str]]:
    """Return why the single cell of `rewrites` has no audit row. `is_enabled` is the setting `normalize`."""
    if rewrites.is_forbidden.any():
        return Outcome.USER_RULE, ["Your rules file names this value, so it is not rewritten."]
    if not is_enabled:
        return Outcome.VIOLATES_RULE, ["The run had --no-normalize, so the rewrite was only evidence."]
    return Outcome.VIOLATES_RULE, [
        "The rewrite was not made: the cell is too long, the column's declared length does not allow the new "
        "value, or another rule restored the input value."
    ]
