"""Which proposals share a finding id."""

import yaml

from garf_spark.normalization.aliases.rules import END, WORD, AbbreviationRule, AliasRule
from garf_spark.normalization.variants.case_rules import CaseRewrite
from garf_spark.rules.decisions import FINDING_ID_PATTERN, Decision
from garf_spark.value_rules.misplaced_rules import MergedColumnsRule
from garf_spark.value_rules.rewrites import RewriteRule
from garf_spark.value_rules.sources import SourceRule
from garf_spark.value_rules.validity.hosts import HostRule
from tests.support.findings import (
    SOURCE,
    STREET,
    TOWN,
    ZIP,
    compute_ids,
    create_classifier,
    create_rule_proposal,
    create_violation,
)

ALIAS_RULE = AliasRule(TOWN, "NYC", "New York", 50)
SOURCE_RULE = SourceRule(TOWN, (ZIP,), SOURCE, "edi", True, 50)


def test_ids_equal_those_that_rules_files_have_stored():
    proposals = [
        create_violation("Bremmen", "Bremen"),
        create_violation("Kiel", "Bremen", change_type="replace"),
        create_violation("Kiel", None),
        create_rule_proposal(ALIAS_RULE, "NYC", "New York"),
        create_rule_proposal(SOURCE_RULE, "Kiel", "Bremen"),
    ]
    finding_ids = compute_ids(proposals, create_classifier([ALIAS_RULE], [SOURCE_RULE]))
    assert finding_ids == ["fe4760e0ba17", "fbd4973c0def", "f1e90d5c0efd", "f1e7032cf994", "fb95c875544f"]
    assert all(FINDING_ID_PATTERN.fullmatch(text) and yaml.safe_load(text) == text for text in finding_ids)


def test_id_depends_neither_on_other_proposals_nor_on_being_applied():
    (expected,) = compute_ids([create_violation("Bremmen", "Bremen", probability=0.2)])
    proposals = [
        create_violation("", "Kiel", change_type="fill"),
        create_violation("Kiell", "Kiel", probability=0.99),
    ]
    assert compute_ids(proposals)[1] == expected


def test_id_does_not_depend_on_which_of_the_agreeing_rules_is_cited():
    host_rule = HostRule(TOWN, 20, (), (), True, 0.1, ())
    proposals = [create_violation("a", "b", lhs) for lhs in ('zip = "1"', 'street (1) = "a", zip = "1"')]
    proposals.append(create_rule_proposal(host_rule, "a", "b"))
    classifier = create_classifier(value_rules=[host_rule])
    assert len(set(compute_ids(proposals, classifier))) == 1
    first_id, second_id, rule_id = compute_ids(
        [proposal | {"change_type": "replace"} for proposal in proposals], classifier
    )
    assert first_id == second_id != rule_id


def test_rewrite_is_one_finding_for_every_rule_and_direction():
    listed_rule = RewriteRule(TOWN, "NYC", "New York", True, 20)
    violations = [
        create_violation("NYC", "New York", change_type="replace"),
        create_violation("New York", "NYC", 'street (1) = "a"'),
        create_rule_proposal(SOURCE_RULE, "NYC", "New York"),
    ]
    applied_ids = compute_ids(
        [*violations, create_rule_proposal(ALIAS_RULE, " NYC", "New York")],
        create_classifier([ALIAS_RULE], [SOURCE_RULE]),
    )
    listed_ids = compute_ids(
        [*violations, create_rule_proposal(listed_rule, "NYC", "New York")],
        create_classifier(value_rules=[SOURCE_RULE, listed_rule]),
    )
    assert len({*applied_ids, *listed_ids}) == 1


def test_wrong_source_precedes_a_pair_of_valid_values():
    proposals = [create_rule_proposal(SOURCE_RULE, "Kiel", "Ulm"), create_violation("Kiel", "Ulm")]
    pair_rule = RewriteRule(TOWN, "Kiel", "Ulm", False, 20)
    with_pair = compute_ids(proposals, create_classifier(value_rules=[SOURCE_RULE, pair_rule]))
    without_pair = compute_ids(proposals, create_classifier(value_rules=[SOURCE_RULE]))
    assert with_pair[0] == without_pair[0]
    assert with_pair[1] != without_pair[1]


def test_decided_rewrite_keeps_its_id_under_a_model_without_its_rule():
    proposals = [create_violation("NYC", "New York")]
    (finding_id,) = compute_ids(proposals, create_classifier([ALIAS_RULE]))
    assert compute_ids(proposals) != [finding_id]
    assert compute_ids(proposals, create_classifier(decisions=[Decision(finding_id, True)])) == [finding_id]


def test_similar_normalization_rules_share_a_finding():
    for rules in (
        [CaseRewrite(TOWN, "KIEL", "Kiel", 50), CaseRewrite(TOWN, "ULM", "Ulm", 50)],
        [AliasRule(TOWN, "HH", "Hamburg", 2), AliasRule(TOWN, "HB", "Bremen", 3)],
        [AbbreviationRule(TOWN, token, "Street", WORD, END) for token in ("St", "St.")],
    ):
        proposals = [create_rule_proposal(rule, f"a{index}", "b") for index, rule in enumerate(rules)]
        assert len(set(compute_ids(proposals, create_classifier(rules)))) == 1


def test_both_cells_of_a_move_share_a_finding():
    rule = MergedColumnsRule(STREET, TOWN, ["Kiel"], 20, 0.01)
    proposals = [
        create_rule_proposal(rule, "Elm Kiel", "Elm", column_index=STREET),
        create_rule_proposal(rule, "", "Kiel", change_type="fill"),
    ]
    assert len(set(compute_ids(proposals, create_classifier(value_rules=[rule])))) == 1


def test_user_input_has_findings_of_its_own():
    proposals = [
        create_violation("NYC", "New York"),
        create_violation("NYC", "New York", probability=1.0),
        create_violation("NYC", "New York", rule="reference: [zip] -> town"),
        create_violation("NYC", "New York", rule="reference: [zip] -> town, changed over time"),
    ]
    assert len(set(compute_ids(proposals, create_classifier([ALIAS_RULE])))) == len(proposals)
