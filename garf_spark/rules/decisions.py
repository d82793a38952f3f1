"""The entry of a rules file that accepts, rejects or edits a finding."""

from __future__ import annotations

import re
from dataclasses import dataclass

# The action of every decision in a `RuleStatement`. The file has `accept` or `reject`.
DECISION_ACTION = "decide"
# No name of a rule type has this form.
FINDING_ID_PATTERN = re.compile(r"[0-9a-f]{12}")
# The `rule` of an audit row whose new value comes from a decision starts with this.
EDIT_RULE_PREFIX = "edit of finding "


@dataclass(frozen=True)
class Decision:
    """A decision on the proposals with one finding id. All values are in the audit table's text form.

    Attributes:
        finding_id: The finding.
        is_accepted: Whether the proposals are applied. Otherwise they are discarded.
        column: The column to which `new_value` and `new_by_old` are written, or None.
        new_value: Replaces each proposed value. The empty string empties the cell.
        new_by_old: Pairs of an old value and its replacement, for the proposals with that old value.
        old_values: If not empty, the decision covers only the cells with these values.
        excluded_values: The cells with these values stay as they are if `is_accepted`, and are otherwise
            not covered.
    """

    finding_id: str
    is_accepted: bool
    column: int | None = None
    new_value: str | None = None
    new_by_old: tuple[tuple[str, str], ...] = ()
    old_values: tuple[str, ...] = ()
    excluded_values: tuple[str, ...] = ()

    @property
    def action(self) -> str:
        """The key of the entry in the rules file."""
        return "accept" if self.is_accepted else "reject"
