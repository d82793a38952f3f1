"""The totals, examples, order and sentences of findings."""

import random
from collections import Counter

import pytest

from garf_spark.findings.aggregation import MAX_LARGEST_EXAMPLES, MAX_LEAST_PROBABLE_EXAMPLES
from garf_spark.findings.descriptions import DEFECT_BY_RULE_NAME
from garf_spark.findings.finding import update_changed_counts
from garf_spark.normalization.aliases.rules import END, WORD, AbbreviationRule, AliasRule
from garf_spark.rules.decisions import Decision
from garf_spark.rules.rule_names import NORMALIZATION_RULE_NAMES, VALUE_RULE_NAMES
from garf_spark.value_rules.misplaced_rules import SwappedColumnsRule
from garf_spark.value_rules.rewrites import RewriteRule
from garf_spark.value_rules.sources import SourceRule
from tests.support.findings import (
    SOURCE,
    STREET,
    THRESHOLD,
    TOWN,
    ZIP,
    compute_ids,
    create_classifier,
    create_findings,
    create_rule_proposal,
    create_violation,
)


@pytest.mark.parametrize("seed", range(3))
def test_findings_partition_the_cells_whatever_the_row_partitioning(seed):
    generator = random.Random(seed)
    proposals = [
        create_violation(
            f"old{generator.randrange(15)}",
            generator.choice([None, *"abcde"]),
            probability=generator.choice([0.2, 0.55, 0.95]),
            change_type=generator.choice(["correct", "replace"]),
            copies=generator.randint(1, 3),
        )
        for _ in range(600)
    ]
    cell_counts = Counter()
    pair_counts = Counter()
    for proposal, finding_id in zip(proposals, compute_ids(proposals), strict=True):
        is_applied = bool(proposal["new"]) and proposal["probability"] >= THRESHOLD
        cell_counts[finding_id] += proposal["copies"]
        pair_counts[finding_id, proposal["old"], proposal["new"], is_applied] += proposal["copies"]
    findings = create_findings(proposals)
    assert create_findings(proposals, partition_count=7) == findings
    assert {finding.finding_id: finding.cells for finding in findings} == cell_counts
    assert sum(finding.distinct_values for finding in findings) == len(pair_counts)
    for finding in findings:
        assert len(finding.examples) <= 2 * (MAX_LARGEST_EXAMPLES + MAX_LEAST_PROBABLE_EXAMPLES)
        assert finding.examples[0].cells == max(
            count for key, count in pair_counts.items() if key[0] == finding.finding_id
        )
        for example in finding.examples:
            key = (finding.finding_id, example.old_value, example.new_value, example.applied)
            assert example.cells == pair_counts[key]
            assert proposals[int(example.row)]["old"] == example.old_value


def test_totals_separate_changes_from_suggestions():
    proposals = [create_violation(f"a{index}", "a", probability=0.99, copies=2) for index in range(50)]
    proposals += [create_violation("b", "a", probability=0.91), create_violation("c", "a", probability=0.3)]
    (finding,) = create_findings(proposals)
    assert (finding.changed, finding.suggested, finding.suggestion_probability) == (101, 1, 0.3)
    assert finding.expected_wrong == pytest.approx(1.09)
    assert {"b", "c"} <= {example.old_value for example in finding.examples}
    assert '"c" instead of "a"' in finding.description


def test_mirrored_suggestions_are_one_finding():
    proposals = [create_violation("A", "B", copies=3), create_violation("B", "A"), create_violation("C", "A")]
    (finding,) = create_findings(proposals, partition_count=3)
    assert (finding.mirrored, finding.is_mirrored) == (4, False)
    classifier = create_classifier(value_rules=[RewriteRule(TOWN, "A", "B", False, 20)])
    finding, _ = create_findings(proposals, classifier)
    assert finding.is_mirrored
    assert finding.description == 'town is "A" where related rows have "B", or the reverse.'


def test_order_is_probable_suggestions_then_improbable_ones_then_changes():
    proposals = [
        create_violation("a", "b", probability=0.99, copies=900),
        create_violation("a", "b", probability=0.05, copies=500, rule="reference: [zip] -> town"),
        create_violation("", "b", change_type="fill", copies=2),
        create_violation("a", None, copies=3),
    ]
    assert [finding.cells for finding in create_findings(proposals)] == [3, 2, 500, 900]


def test_redacted_description_has_no_cell_value():
    normalization_rules = [
        AliasRule(TOWN, "secret1", "secret2", 50),
        AbbreviationRule(TOWN, "secret3", "secret4", WORD, END),
    ]
    value_rules = [
        SourceRule(TOWN, (ZIP,), SOURCE, "secret5", True, 50),
        RewriteRule(TOWN, "secret6", "secret7", True, 50),
    ]
    proposals = [
        create_rule_proposal(rule, "secret8", "secret9") for rule in normalization_rules + value_rules
    ]
    proposals += [create_violation("secret", new, 'zip = "secret"') for new in ("secret0", None)]
    findings = create_findings(proposals, create_classifier(normalization_rules, value_rules))
    assert len(findings) == len(proposals)
    for finding in findings:
        assert "secret" in finding.description
        assert "secret" not in finding.redacted_description


def test_description_names_the_determinants_of_plausible_values():
    proposals = [
        create_violation("a", "b", 'zip = "1\n"', change_type="replace", copies=2),
        create_violation("c", "d", 'street (1) = "x", zip = "1"', change_type="replace"),
    ]
    (finding,) = create_findings(proposals)
    assert "the other rows of the same zip or street (1) and zip, such as" in finding.description


def test_edited_finding_keeps_its_id_and_its_cause():
    proposals = [create_violation("Ulmm", "Ulm")]
    (finding_id,) = compute_ids(proposals)
    classifier = create_classifier(decisions=[Decision(finding_id, True, TOWN, "Kiel")])
    (finding,) = create_findings(proposals, classifier)
    assert (finding.finding_id, finding.forced) == (finding_id, 1)
    assert finding.description == 'town has misspelled or invalid values, such as "Ulmm" instead of "Kiel".'


def test_description_shows_long_values_at_their_first_difference():
    (finding,) = create_findings([create_violation("a" * 99 + "x", "a" * 99 + "y")])
    assert 'aax" instead of "...aa' in finding.description


def test_every_rule_type_that_proposes_has_a_sentence():
    names_without_proposals = {"composite", "condition", "added", "calibration"}
    names_with_own_sentence = {"source", "merged", "exchanged"}
    rule_names = {*VALUE_RULE_NAMES, *NORMALIZATION_RULE_NAMES}
    assert DEFECT_BY_RULE_NAME.keys() == rule_names - names_without_proposals - names_with_own_sentence


def test_cells_that_a_merge_skipped_become_suggestions_once():
    findings = create_findings([create_violation("a", "b", probability=0.99, copies=5)])
    changed_by_id = {findings[0].finding_id: 3}
    (finding,) = update_changed_counts(findings, changed_by_id)
    assert (finding.changed, finding.suggested, finding.suggestion_probability) == (3, 2, 0.99)
    assert update_changed_counts([finding], changed_by_id) == [finding]


def test_exchange_of_two_columns_is_not_mirrored():
    rule = SwappedColumnsRule(STREET, TOWN, ["Elm"], ["Kiel"], 20)
    proposals = [
        create_rule_proposal(rule, "Kiel", "Elm", kind="misplaced", column_index=STREET),
        create_rule_proposal(rule, "Elm", "Kiel", kind="misplaced"),
    ]
    (finding,) = create_findings(proposals, create_classifier(value_rules=[rule]))
    assert (finding.suggested, finding.mirrored) == (2, 0)
