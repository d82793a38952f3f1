"""Findings of each form that the report treats differently, in the columns of the markup table."""

from garf_spark.findings.finding import Finding, FindingExample
from garf_spark.rules.finding_types import FindingType
from tests.support.tables.markup_shops import MARKUP_VALUES, OWNER_COLUMN

# HTML, YAML or JavaScript would alter each of these unless it is escaped.
SPECIAL_VALUES = [
    *MARKUP_VALUES,
    "",
    "__proto__",
    "no",
    "007",
    " a: b #\r\n- accept: 0\t",
    "é\0\x7f\x85\xa0\u2028\u202e\ufeff\U000e0001😀",
    "x" * 1_500,
]


def build_example(old_value, new_value, column="town", applied=False, cells=5, probability=0.6):
    """Build the example of `cells` cells of `column` that a rule on the shop changes or lists."""
    rule = f'[shop = "zq1"] -> [{column} = "{new_value}"]'
    return FindingExample(
        column, old_value, new_value, applied, cells, probability, rule, "swap", 7, "zq0", 0
    )


def build_finding(index, examples, finding_type=FindingType.SCATTERED, change_type="replace"):
    """Build the finding whose id is `index` in hexadecimal, and whose cells are those of `examples`."""
    changed = sum(example.cells for example in examples if example.applied)
    suggested = sum(example.cells for example in examples if not example.applied)
    probability = min(example.probability for example in examples)
    return Finding(
        finding_id=f"{index:012x}",
        column=examples[0].column,
        description=f"{examples[0].column} has {examples[0].old_value}.",
        cells=changed + suggested,
        changed=changed,
        suggested=suggested,
        probability=probability,
        suggestion_probability=probability if suggested else None,
        min_probability=probability,
        finding_type=finding_type,
        change_type=change_type,
        kind="swap",
        flagged=sum(example.cells for example in examples if example.new_value is None),
        forced=0,
        changed_over_time=0,
        mirrored=0,
        expected_wrong=changed * (1 - probability),
        distinct_values=len(examples),
        redacted_description=f"{examples[0].column} has a defect.",
        examples=tuple(examples),
    )


def build_rewrites(count):
    """Build `count` findings that each suggest one rewrite."""
    return [
        build_finding(index, [build_example(f"zqold{index}", f"zqnew{index}")], FindingType.REWRITE)
        for index in range(count)
    ]


REWRITE = build_finding(1, [build_example("zqUSA", "zqUS")], FindingType.REWRITE)
MIRRORED = build_finding(2, [build_example("zqA", "zqB"), build_example("zqB", "zqA")], FindingType.REWRITE)
SCATTERED = build_finding(3, [build_example(value, "zqnew", OWNER_COLUMN) for value in SPECIAL_VALUES])
FLAGGED = build_finding(4, [build_example("zq???", None, "region")], FindingType.RULE, "correct")
APPLIED = build_finding(
    5,
    [build_example(f"zqtypo{index}", "zqtown", applied=True, probability=0.99) for index in range(3)],
    change_type="correct",
)
APPLIED_MIRRORED = build_finding(
    6,
    [build_example(*pair, applied=True, probability=0.92) for pair in [("zqC", "zqD"), ("zqD", "zqC")]],
    FindingType.REWRITE,
)
FINDINGS = [REWRITE, MIRRORED, SCATTERED, FLAGGED, APPLIED, APPLIED_MIRRORED]
