"""A `check` entry for [City] -> State, on a table in which cities of two states have the same name."""

import random

from garf_spark.report.rule_summary import read_rule_listing, summarize_rules
from tests.support.tables.cities import build_city_rows, create_table
from tests.support.tables.words import generate_names
from tests.support.user_rules import (
    clean_with_rules,
    collect_audit_rows,
    get_applied_changes,
    write_rules_file,
)


def test_same_named_cities_keep_their_states_and_rule_is_refined(spark, tmp_path):
    rows = build_city_rows()
    counties = generate_names(random.Random(9), 3, 5)
    row_count_by_city = {rows[0]["City"]: 20, rows[40]["City"]: 3, rows[80]["City"]: 1}
    for index, (city, row_count) in enumerate(row_count_by_city.items()):
        homonym_row = {"Zip": f"0050{index}", "City": city, "County": counties[index], "State": "TX"}
        rows += [dict(homonym_row) for _ in range(row_count)]
    errors = {5: "OH", 45: None, 85: "Ga", 205: "CAA", 305: None, 405: "AL", 505: "WAx", 965: None}
    expected_changes = {(row_id, "State"): rows[row_id]["State"] for row_id in errors}
    for row_id, value in errors.items():
        rows[row_id]["State"] = value

    # A sample smaller than the table, so that the column groups are those of a large table.
    result = clean_with_rules(
        create_table(spark, rows), write_rules_file(tmp_path, "- check: '[City] -> State'"), sample_rows=400
    )
    assert get_applied_changes(collect_audit_rows(result)) == expected_changes
    rules = result.model.list_rules().where("rhs = 'State'").collect()
    assert {rule.lhs_values[0] for rule in rules if rule.lhs == ["City"] and rule.status == "refined"} == set(
        row_count_by_city
    )
    refinements = {(rule.lhs_values[0], rule.rhs_value) for rule in rules if rule.kind == "refinement"}
    assert {(rows[40]["City"], "AL"), (rows[40]["City"], "TX")} <= refinements
    listing = read_rule_listing(result.model, None)
    withdrawn_rules = summarize_rules(result.model, listing).withdrawn_rules[: len(row_count_by_city)]
    assert {(*rule["lhs_values"], rule["rhs"]) for rule in withdrawn_rules} == {
        (city, "State") for city in row_count_by_city
    }
