"""Recover left-hand values from a rule's text, the only form in which the audit table stores the rule."""

from __future__ import annotations

from collections import defaultdict

from garf_spark.rules.plan import DependencyPlan


class RuleTextParser:
    """Parses the rule texts of the active dependencies of `plan`."""

    def __init__(self, plan: DependencyPlan) -> None:
        column_names = [column.name for column in plan.columns]
        # For each dependency: its left-hand column names, and the literal text around its values.
        self._templates_by_rhs: dict[str, list[tuple[list[str], list[str]]]] = defaultdict(list)
        dependencies = map(plan.get_tenant_dependency, plan.get_active_dependency_indices())
        # Longest first, because the template of [a] -> c also matches a rule of [a, b] -> c.
        for dependency in sorted(dependencies, key=lambda dependency: -len(dependency.lhs)):
            lhs_names = [column_names[column_index] for column_index in dependency.lhs]
            template = plan.get_rule_template(dependency)
            self._templates_by_rhs[column_names[dependency.rhs]].append((lhs_names, template))

    def parse_lhs(self, rule_text: str | None, rhs_name: str) -> dict[str, str] | None:
        """Return the left-hand cells of `rule_text`, or None if no dependency of `rhs_name` matches it."""
        for lhs_names, (prefix, *separators, _) in self._templates_by_rhs[rhs_name]:
            if not rule_text or not rule_text.startswith(prefix):
                continue
            remainder = rule_text[len(prefix) :]
            cells = {}
            for name, separator in zip(lhs_names, separators, strict=True):
                cells[name], matched_separator, remainder = remainder.partition(separator)
                if not matched_separator:
                    break
            else:
                return cells
        return None
