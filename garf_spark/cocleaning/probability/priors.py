"""Every prior of the decision model.

`python -m benchmarks.fit_priors` refits the fields of Priors. The constants define what is counted,
or are a policy, so they are not fitted.
"""

from __future__ import annotations

from dataclasses import dataclass, field

# Real exceptions grow with a group's size to this power, where errors grow in proportion to it.
EXCEPTION_GROWTH = 0.4
# A group is consistent if the rows with a third value are at most this fraction of those with the rule's.
MAX_CONSISTENT_REMAINDER = 1 / 3
# In a large group, a deviation is isolated up to this fraction of the rows.
MAX_ISOLATED_FRACTION = 0.02
# A value without groups of its own can be a typo up to this ratio to the frequency of the proposed value.
MAX_TYPO_FREQUENCY_RATIO = 0.2
# From this many rows, a value is established in a column, and so malformed in another that lacks it.
MIN_COMMON_COUNT = 5
# Up to this violation rate, a left-hand side is taken to determine a column.
MAX_DETERMINING_VIOLATION_RATE = 0.3
# Up to this violation rate, a dependency can be one of two determinants that agree.
MAX_EXACT_VIOLATION_RATE = 0.06
# Determinants that agree are evidence only for a value with at most this fraction of its column's rows.
MAX_INFORMATIVE_FRACTION = 0.5
# A deviation is surprising if the rows of its group show one with less than this probability.
MAX_SURPRISING_PROBABILITY = 0.1
# The distinct near codes that a column may show before they are evidence of typos.
CHANCE_CODE_TYPOS = 1
# The same in a column of bare numbers, which may be amounts.
CHANCE_NUMBER_TYPOS = 5
# And how many more for each unrelated new value.
CHANCE_CODE_TYPOS_PER_NEW_VALUE = 0.1

# Errors exceed their expected number in a group by at most this many standard deviations, plus one.
MAX_ERROR_DEVIATIONS = 3
# Further rows add nothing to the odds of a change over time.
MAX_TIME_CHANGE_ROWS = 10

# Pseudo-counts: rows without deviations, isolated blanks, and conflicts of a dependency.
PSEUDO_ROWS = 50
PSEUDO_BLANKS = 3
PSEUDO_CONFLICTS = 0.5
# The weight of a dependency's conflict rate, in rows, beside the rows of one group.
GROUP_PRIOR_ROWS = 10
FREQUENCY_SMOOTHING = 0.1

# The distinct likely typos per character, and the chance that two variants of one value are the same.
TYPOS_PER_CHARACTER = 3
VARIANT_EMISSION_PROBABILITY = 0.5
# Variants are systematic, so they repeat. Labels cannot fit this, as they do not count a variant as wrong.
VARIANT_REPEAT_PROBABILITY = 0.8
# The chance that each further row of a majority has its form though another is the right one.
VARIANT_MAJORITY_PROBABILITY = 0.15
# The odds that a non-word or a malformed value is the real one of a pair.
INVALID_VALUE_ODDS = 0.05

# In a column with faulty sources, errors repeat as values do from this fraction of blank or malformed cells.
NOISY_RATE = 0.15
# From this noise weight, a clear majority may replace a plausible value.
MIN_NOISE_WEIGHT = 0.5
NOISE_STEEPNESS = 6

# The odds that a cell of a source rule is correct. No count tells a wrong source from a real exception, so
# they are even where the source maps valid values to valid ones, and favor an exception otherwise.
SYSTEMATIC_SOURCE_ODDS = 1.0
IRREGULAR_SOURCE_ODDS = 3.0
# The odds that the blank of an id that was added later is intentional, before any condition.
ADDED_ID_ODDS = 0.01

# A change that lacks the evidence of its type has at least these odds against it.
UNPROVEN_ODDS = 1.0
# A column shows errors of a kind from this many evident ones, and this many for each deviation of the kind.
MIN_EVIDENT_ERRORS = 2
MIN_EVIDENT_FRACTION = 0.25
# The fraction of a column's typos that give another real word, or an adjacent code.
VALID_TYPO_FRACTION = 0.1
# The chance that a foreign row's code is numerically near that of the group.
NEARBY_FOREIGN_PROBABILITY = 0.25
# From this many typos, a column's errors show how often a single donor is wrong,
MIN_DONOR_TYPOS = 10
# if the donor agrees with the row in another cell that would agree by chance at most this often.
MAX_SAME_ENTITY_PROBABILITY = 0.01
# Nearby numbers need this many typos in the leading digits of other numbers.
MIN_DIGIT_SUBSTITUTIONS = 4
# From this many blanks that were not tested for an explanation, a column's blanks are only suggested.
MIN_UNEXAMINED_BLANKS = 2
# A batch tests them if it has half as many blanks, or this many, and enough rows beside each.
EXAMINED_BLANKS = 20
ROWS_PER_EXAMINED_BLANK = 5
# A dictionary has the new word and lacks the observed one: the factor on the odds that the value is
# correct, for each letter beyond the length up to which every word has valid names as neighbours.
NON_WORD_FACTOR = 0.45
MAX_CROWDED_WORD_LENGTH = 4
# Few typos give a plausible value: the factor on the spelling odds that one is correct.
PLAUSIBLE_VALUE_FACTOR = 20
# The most rows that one typo of a value can have, as a fraction of the value's.
MAX_TYPO_FRACTION = 0.05
# Added to the odds against a value from the text alone, so that one with supporting rows ranks higher.
TEXT_ONLY_ODDS = 0.01
# A rule has full weight for its value from this ratio of its error probability to the cell's highest.
MIN_FULL_WEIGHT_RATIO = 0.5
# Keeps products of many small probabilities finite.
MIN_LIKELIHOOD = 1e-30
# No count makes a repair certain.
MAX_PROBABILITY = 0.9999


def _declare_prior(fitted: float, initial: float) -> float:
    """`initial` is a round guess. A fit starts there, and is shrunk towards it."""
    return field(default=fitted, metadata={"initial": initial})


@dataclass(frozen=True)
class Priors:
    """All fields are positive, and are fitted on a logarithmic scale."""

    # Errors of each kind in a column, before any is counted: evident ones, and plausible ones.
    evident_error_count: float = _declare_prior(1.2, initial=1.0)
    plausible_error_count: float = _declare_prior(1.5, initial=0.3)
    # The most errors with a plausible value for each evident error of the kind that corroborates them.
    other_values_per_typo: float = _declare_prior(1.8, initial=2.0)
    # The least chance that another row of the group repeats a wrong value; and a blank.
    repeat_probability: float = _declare_prior(0.014, initial=0.003)
    blank_repeat_probability: float = _declare_prior(0.16, initial=0.3)

    # Real exceptions of a dependency before any is counted, by what they look like.
    blank_exception_count: float = _declare_prior(0.01, initial=0.02)
    variant_exception_count: float = _declare_prior(0.003, initial=0.005)
    typo_exception_count: float = _declare_prior(0.011, initial=0.02)
    malformed_exception_count: float = _declare_prior(0.28, initial=0.5)
    code_exception_count: float = _declare_prior(0.029, initial=0.1)
    value_exception_count: float = _declare_prior(0.77, initial=0.2)
    # Exceptions of one row for each repeated one: of the same plausible kind, evident kind, or any kind.
    exceptions_per_repeat: float = _declare_prior(0.19, initial=0.7)
    evident_exceptions_per_repeat: float = _declare_prior(0.048, initial=0.1)
    cross_kind_exceptions_per_repeat: float = _declare_prior(0.037, initial=0.05)
    # Real exceptions of one row for each other real row of the same group.
    exceptions_per_group_exception: float = _declare_prior(0.14, initial=0.3)
    # The same for each violation of the dependency that errors do not explain, in a group of two.
    exceptions_per_violation: float = _declare_prior(14.0, initial=3.0)
    # The least factor on the odds of an exception where the row violates the rules of the observed value.
    consequence_factor: float = _declare_prior(0.066, initial=0.1)
    # The factor where a nested determinant agrees, and where two determinants do.
    nested_determinant_factor: float = _declare_prior(0.28, initial=0.3)
    two_determinants_factor: float = _declare_prior(0.061, initial=0.05)
    # The factor on the odds that the row is foreign, where it would be foreign to the groups of both.
    foreign_twice_factor: float = _declare_prior(0.05, initial=0.05)

    # The ratio of a left-hand side's foreign rows to their upper bound.
    foreign_fraction: float = _declare_prior(0.55, initial=0.5)
    # The least chance that a foreign row agrees with the group in another column.
    foreign_match_probability: float = _declare_prior(0.00099, initial=0.002)
    # The odds that a row which deviates in several cells together does so by design.
    joint_deviation_odds: float = _declare_prior(0.2, initial=1.0)
    # The least chance that another rule confirms a wrong cell.
    confirmation_probability: float = _declare_prior(0.0063, initial=0.005)

    # The factor on the odds that a cell is correct where its change lacks the required evidence.
    unproven_factor: float = _declare_prior(2.3, initial=1.0)
    # The odds of a change over time for one row; and the factor for each further row.
    time_change_odds: float = _declare_prior(2.5, initial=1.0)
    time_change_growth: float = _declare_prior(6.0, initial=5.0)
    # The odds that a blank is intentional: where half of the column is blank; where blanks cluster by group.
    sparse_blank_odds: float = _declare_prior(5.0, initial=1.0)
    clustered_blank_odds: float = _declare_prior(50.0, initial=10.0)
    # Rows of a table whose cells are blank together by design, before any condition is found.
    joint_blank_count: float = _declare_prior(0.064, initial=0.1)

    # Violations that errors explain, for each evident error of the column.
    violations_per_error: float = _declare_prior(4.1, initial=3.0)
    # The odds of another true value: for each real row in the remainder; for unseen values of a small group.
    remainder_odds: float = _declare_prior(1.2, initial=1.0)
    small_group_odds: float = _declare_prior(29.0, initial=20.0)
    # The factor on these odds where the observed text is similar to the new value.
    similarity_factor: float = _declare_prior(0.033, initial=0.05)
    # The odds that a single donor is wrong, though its value is supported elsewhere.
    single_donor_odds: float = _declare_prior(0.11, initial=0.03)

    # In a noisy column: the odds that a minority is correct, and that a majority or a few rows are wrong.
    noisy_minority_odds: float = _declare_prior(0.65, initial=3.0)
    noisy_majority_odds: float = _declare_prior(68.0, initial=60.0)
    noisy_small_group_odds: float = _declare_prior(0.23, initial=0.3)
    # The odds against a rule whose left-hand side is noisy too: its rows may have copied from one source.
    noisy_lhs_odds: float = _declare_prior(0.78, initial=1.0)


DEFAULT_PRIORS = Priors()
