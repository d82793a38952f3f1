"""`garf why` names a rejected finding whose change rescoring does not reproduce."""

from types import SimpleNamespace

import pytest

from garf_spark.why.explanation import Explanation, Relation, RuleEvidence
from garf_spark.why.user_input import describe_possible_rejections
from tests.support.findings import TOWN, compute_ids, create_parameters, create_violation


@pytest.mark.parametrize(
    ("action", "new_value", "is_named"),
    [
        ("reject", "Bremen", True),
        ("reject", None, True),
        ("accept", "Bremen", False),
    ],
)
def test_rejected_finding_of_a_violated_rule_is_named(action, new_value, is_named):
    proposal = create_violation("Kiel", new_value, change_type="replace")
    finding_ids = compute_ids([proposal, proposal | {"column_index": 0}])
    totals = [{"finding_id": finding_id, "action": action, "cells": 1} for finding_id in finding_ids]
    parameters = create_parameters()
    cell = SimpleNamespace(parameters=parameters, plan=parameters.plan, column_index=TOWN)
    evidence = RuleEvidence(proposal["rule"], "town", Relation.CONTRADICTS, "dependency", "Bremen")
    explanation = Explanation("1", "town", "Kiel", True, rules=[evidence])

    reasons = describe_possible_rejections(SimpleNamespace(summary={"decisions": totals}), cell, explanation)

    assert [finding_ids[0] in reason for reason in reasons] == [True] * is_named
