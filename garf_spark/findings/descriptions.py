"""The sentence that describes a finding, with and without cell values."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from garf_spark.core.formatting import format_value_pair
from garf_spark.findings.finding import FindingExample
from garf_spark.normalization.aliases.rules import AbbreviationRule
from garf_spark.normalization.value_formats.dates import DateFormatRule
from garf_spark.repair.finding_ids import ALIAS_SUBJECT, FLAGGED_LABEL, TRUST_SUBJECT, FindingClassifier, Rule
from garf_spark.rules.change_types import ChangeType
from garf_spark.rules.finding_types import FindingType
from garf_spark.rules.rule_text import RuleTextParser
from garf_spark.value_rules.misplaced_rules import MergedColumnsRule, SwappedColumnsRule
from garf_spark.value_rules.sources import SourceRule

MAX_NAMED_DETERMINANTS = 3
# What a column has, by rule name. `{detail}` is the rule's text after its name, which has no cell value.
DEFECT_BY_RULE_NAME = {
    "mojibake": "text that was decoded with the wrong encoding",
    "encoding": "text that was decoded with the wrong code page",
    "entity": "HTML entities",
    "invisible": "invisible characters",
    "unicode": "letters with separate combining marks",
    "padding": "leading or trailing whitespace",
    "nbsp": "non-breaking spaces",
    "spacing": "repeated spaces",
    "typography": "inconsistent quotes or dashes",
    "case": "inconsistent letter case",
    "punctuation": "inconsistent punctuation",
    "date": "dates in another format",
    "digits": "digits of another script",
    "integer": "integers with a zero fraction",
    "number": "numbers with other separators",
    "boolean": "other spellings of true and false",
    "layout": "codes in another layout",
    "phone": "phone numbers in another layout",
    "zeros": "codes that have lost their leading zeros",
    "alias": "rare other names for its values",
    "abbreviation": "an inconsistently abbreviated word",
    "spelling": "rare values that look like misspellings of common ones",
    "variants": "rare values that differ from common ones in case or spacing",
    "words": "rare words that look like misspellings of common ones",
    "format": "values that do not fit its format",
    "stray": "stray characters around its values",
    "escapes": "escaped apostrophes",
    "calendar": "impossible or implausible dates",
    "checksum": "codes with a wrong check digit",
    "standard": "codes that its standard does not define",
    "domain": "misspelled host names",
    "spreadsheet": "values that a spreadsheet has converted",
    "scale": "amounts that are 100 or 1,000 times too large or too small",
    "arithmetic": "values that violate {detail}",
    "order": "values that violate {detail}",
    "part": "values that violate the rule that {detail}",
    "rewrite": "other names for its values",
    "vote": "values that its most accurate sources contradict",
    "example": "values in a form that your corrections rewrite",
}
_DEFECT_BY_LABEL: dict[str, str] = {
    ChangeType.NORMALIZE: "values that differ from their usual form in case, spacing or punctuation",
    ChangeType.CORRECT: "misspelled or invalid values",
    ChangeType.FILL: "blanks that related rows can fill",
    ChangeType.REPLACE: "values that other rows contradict",
    FLAGGED_LABEL: "values that other rows contradict",
}


class Description(NamedTuple):
    """A sentence, and the same sentence without cell values."""

    text: str
    redacted_text: str

    @classmethod
    def from_text(cls, text: str) -> Description:
        """Return the description of a `text` that has no cell value."""
        return cls(text, text)


class FindingDescriber:
    """Describes the findings that `classifier` defines."""

    def __init__(self, classifier: FindingClassifier) -> None:
        self.column_names = classifier.column_names
        self._rule_parser = RuleTextParser(classifier.plan)
        self._tenant_names = {self.column_names[column] for column in classifier.plan.tenant_columns}
        self._rule_by_subject = {source.subject: source.rule for source in classifier.source_by_text.values()}

    def describe_finding(
        self, finding_type: FindingType, subject: str, label: str, examples: Sequence[FindingExample]
    ) -> Description:
        """Return the sentence of a finding.

        Args:
            finding_type: Its type.
            subject: Its `finding_subject`.
            label: Its `finding_label`.
            examples: Its examples, by descending size.
        """
        # The sentence illustrates the cells that need a decision, if there are any, and a value if possible.
        example = min(examples, key=lambda example: (example.applied, not example.old_value))
        column = example.column
        if finding_type is FindingType.REWRITE:
            return _describe_rewrite(subject, examples)
        if finding_type is FindingType.USER_INPUT:
            clause = Description.from_text(_describe_user_input(column, subject))
        elif finding_type is FindingType.SCATTERED:
            clause = Description.from_text(self._describe_scattered_errors(label, examples))
        else:
            rule = self._rule_by_subject[subject]
            assert rule
            clause = self._describe_rule(rule, column)
        old_text, new_text = format_value_pair(example.old_value, example.new_value)
        if example.new_value is None:
            suffix = ", with no known replacement."
            return Description(f"{clause.text}, such as {old_text}{suffix}", clause.redacted_text + suffix)
        return Description(
            f"{clause.text}, such as {old_text} instead of {new_text}.", f"{clause.redacted_text}."
        )

    def _describe_scattered_errors(self, label: str, examples: Sequence[FindingExample]) -> str:
        column = examples[0].column
        # The audit table's `rule` is the only record of a proposal's dependency, and an edit replaces it.
        determinants = dict.fromkeys(filter(None, map(self._find_determinant, examples)))
        if determinants and label in (ChangeType.REPLACE, FLAGGED_LABEL):
            names = " or ".join(list(determinants)[:MAX_NAMED_DETERMINANTS])
            return f"{column} disagrees with the other rows of the same {names}"
        return f"{column} has {_DEFECT_BY_LABEL[label]}"

    def _find_determinant(self, example: FindingExample) -> str:
        """Return the left-hand columns of the dependency whose rule `example` cites, or the empty string."""
        lhs_names = self._rule_parser.parse_lhs(example.rule, example.column) or ()
        return " and ".join(name for name in lhs_names if name not in self._tenant_names)

    def _describe_rule(self, rule: Rule, column: str) -> Description:
        names = self.column_names
        if isinstance(rule, SourceRule):
            lhs = " and ".join(names[index] for index in rule.lhs_columns)
            clause = (
                f"{column} disagrees with the other rows of the same {lhs} where {names[rule.source_column]}"
            )
            return Description(f'{clause} is "{rule.source_value}"', f"{clause} has one particular value")
        if isinstance(rule, MergedColumnsRule):
            clause = f"{names[rule.merged_column]} ends with the value that {names[rule.blank_column]} lacks"
        elif isinstance(rule, SwappedColumnsRule):
            clause = f"{names[rule.left_column]} and {names[rule.right_column]} hold each other's values"
        else:
            detail = rule.describe_rule(names).partition(": ")[2]
            clause = f"{column} has {DEFECT_BY_RULE_NAME[rule.name].format(detail=detail)}"
        if isinstance(rule, AbbreviationRule):
            old_token = rule.old_token.rstrip(".")
            return Description(f'{column} has "{old_token}" for "{rule.new_token.rstrip(".")}"', clause)
        if isinstance(rule, DateFormatRule):
            clause += f" ({rule.source_layout})"
        return Description.from_text(clause)


def _describe_rewrite(subject: str, examples: Sequence[FindingExample]) -> Description:
    column = examples[0].column
    old_text, new_text = format_value_pair(examples[0].old_value, examples[0].new_value)
    if subject == ALIAS_SUBJECT:
        verb = "is" if all(example.applied for example in examples) else "may be"
        return Description(
            f"{old_text} in {column} {verb} another name for {new_text}.",
            f"A value of {column} {verb} another name for a more frequent one.",
        )
    has_reverse = any(example.old_value == examples[0].new_value for example in examples)
    suffix = ", or the reverse." if has_reverse else "."
    return Description(
        f"{column} is {old_text} where related rows have {new_text}{suffix}",
        f"{column} has one value where related rows have another{suffix}",
    )


def _describe_user_input(column: str, subject: str) -> str:
    """`subject` is TRUST_SUBJECT, or a rule text of the form `SOURCE: DETAIL`."""
    if subject == TRUST_SUBJECT:
        return f"{column} disagrees with a trusted entry of the rules file"
    source, _, detail = subject.partition(": ")
    return f"{column} disagrees with the {source} ({detail})"
