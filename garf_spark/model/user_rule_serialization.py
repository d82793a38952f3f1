"""The stored form of the entries of a rules file, which is the manifest's `layout.knowledge`."""

from __future__ import annotations

from garf_spark.core.errors import GarfError
from garf_spark.model.rule_codecs import JsonObject, RuleCodec
from garf_spark.rules.decisions import Decision
from garf_spark.rules.dependency import Dependency, Rule
from garf_spark.rules.references import ReferenceMapping
from garf_spark.rules.row_checks import RowCheck
from garf_spark.rules.user_rules import ProtectedValue, UserRules, ValueRuleSelector

USER_RULES_VERSION = 1
_DECISION_CODEC = RuleCodec(
    Decision, "finding_id", "accepted", "column", "new", "new_by_old", "old", "except"
)
_REFERENCE_CODEC = RuleCodec(ReferenceMapping, "table", "key", "columns", "date", "valid_from", "valid_to")


def serialize_dependency(dependency: Dependency) -> JsonObject:
    """Return the stored form of `dependency`."""
    return {"lhs": dependency.lhs, "rhs": dependency.rhs}


def deserialize_dependency(stored: JsonObject) -> Dependency:
    """Return the dependency in `stored`."""
    return Dependency(lhs=tuple(stored["lhs"]), rhs=stored["rhs"])


def serialize_user_rules(user_rules: UserRules) -> JsonObject:
    """Return the stored form of `user_rules`."""
    return {
        "trusted_rules": list(map(_serialize_rule, user_rules.trusted_rules)),
        "trusted_shapes": list(map(serialize_dependency, user_rules.trusted_dependencies)),
        "trusted_changes": list(map(_serialize_selector, user_rules.trusted_value_rules)),
        "rejected_rules": list(map(_serialize_rule, user_rules.rejected_rules)),
        "rejected_shapes": list(map(serialize_dependency, user_rules.rejected_dependencies)),
        "rejected_changes": list(map(_serialize_selector, user_rules.rejected_value_rules)),
        "kept": list(map(_serialize_protected_value, user_rules.protected_values)),
        "checked": list(map(serialize_dependency, user_rules.checked_dependencies)),
        "splits": [list(map(serialize_dependency, pair)) for pair in user_rules.refinements],
        "cell_rules": list(map(_serialize_rule, user_rules.cell_rules)),
        "decisions": list(map(_DECISION_CODEC.serialize, user_rules.decisions)),
        "row_checks": [check.condition for check in user_rules.row_checks],
        "references": list(map(_REFERENCE_CODEC.serialize, user_rules.references)),
        "version": USER_RULES_VERSION,
    }


def deserialize_user_rules(stored: JsonObject | None) -> UserRules:
    """Return the user rules in `stored`, which is None in a model of format version 1."""
    if stored is None:
        return UserRules()
    if stored["version"] > USER_RULES_VERSION:
        raise GarfError(
            f"The model's user rules have format version {stored['version']}, and this garf-spark "
            f"reads up to {USER_RULES_VERSION}. Upgrade garf-spark."
        )
    return UserRules(
        trusted_rules=tuple(map(_deserialize_rule, stored["trusted_rules"])),
        trusted_dependencies=tuple(map(deserialize_dependency, stored["trusted_shapes"])),
        trusted_value_rules=tuple(map(_deserialize_selector, stored["trusted_changes"])),
        rejected_rules=tuple(map(_deserialize_rule, stored["rejected_rules"])),
        rejected_dependencies=tuple(map(deserialize_dependency, stored["rejected_shapes"])),
        rejected_value_rules=tuple(map(_deserialize_selector, stored["rejected_changes"])),
        protected_values=tuple(map(_deserialize_protected_value, stored["kept"])),
        checked_dependencies=tuple(map(deserialize_dependency, stored["checked"])),
        refinements=tuple(
            (deserialize_dependency(parent), deserialize_dependency(child))
            for parent, child in stored["splits"]
        ),
        cell_rules=tuple(map(_deserialize_rule, stored.get("cell_rules", ()))),
        decisions=tuple(map(_DECISION_CODEC.deserialize, stored.get("decisions", ()))),
        row_checks=tuple(map(RowCheck, stored.get("row_checks", ()))),
        references=tuple(map(_REFERENCE_CODEC.deserialize, stored.get("references", ()))),
    )


def _serialize_rule(rule: Rule) -> JsonObject:
    return {
        "shape": serialize_dependency(rule.dependency),
        "lhs_values": rule.lhs_values,
        "rhs_value": rule.rhs_value,
    }


def _deserialize_rule(stored: JsonObject) -> Rule:
    return Rule(
        dependency=deserialize_dependency(stored["shape"]),
        lhs_values=tuple(stored["lhs_values"]),
        rhs_value=stored["rhs_value"],
    )


def _serialize_selector(selector: ValueRuleSelector) -> JsonObject:
    return {
        "name": selector.rule_name,
        "column": selector.column,
        "old": selector.old_value,
        "new": selector.new_value,
        "text": selector.rule_text,
    }


def _deserialize_selector(stored: JsonObject) -> ValueRuleSelector:
    return ValueRuleSelector(
        rule_name=stored["name"],
        column=stored["column"],
        old_value=stored["old"],
        new_value=stored["new"],
        rule_text=stored.get("text"),
    )


def _serialize_protected_value(protected: ProtectedValue) -> JsonObject:
    return {"column": protected.column, "value": protected.value}


def _deserialize_protected_value(stored: JsonObject) -> ProtectedValue:
    return ProtectedValue(column=stored["column"], value=stored["value"])
