"""A customer table that combines many edge cases of text input."""

import csv
import io
import random
from datetime import date, timedelta

from tests.support.tables.words import add_typo, generate_names

HEADER = ["Phone No.", "unit $", "a`b", "count", "COUNT", "名前", "", "row", "address", "day", "note"]
SPECIAL_CHARACTERS = """ '); DROP "t" \\ 100% <b>"""
NOTES = ["00501", "1.50", "NA", "null", "two\nlines", 'say ""hi""', "N/A", "?", "-", "café"]


def build_customer_rows():
    """Return dirty and correct rows for `HEADER`: twelve dated visits of each customer, with no key."""
    rng = random.Random(1)
    correct_rows = []
    for customer_index in range(24):
        attributes = generate_names(rng, 9, 5)
        attributes[1] += SPECIAL_CHARACTERS
        # Padding that every value of a column has is its format, and must be preserved.
        attributes[8] = f" {attributes[8]} "
        attributes[3] = f"{501 + 397 * customer_index:05}"
        for visit_index in range(12):
            day = date(2020, 1, 1) + timedelta(30 * visit_index + rng.randrange(25))
            correct_rows.append([*attributes, str(day), rng.choice(NOTES)])
    # A change of address, a cell of 3 MB and a duplicate row, none of which is an error.
    for row in correct_rows[8:12]:
        row[8] = " Newplace "
    correct_rows[100][10] = "".join(rng.choices("ab ", k=1_000)) * 3_000
    correct_rows[201] = list(correct_rows[200])
    dirty_rows = [list(row) for row in correct_rows]
    for column_index in (0, 1, 2, 4, 5, 6, 7):
        row = dirty_rows[12 * column_index + 17]
        row[column_index] = add_typo(row[column_index], 4)
    for row_index, placeholder in ((150, "N/A"), (162, "?"), (174, "-"), (186, "")):
        dirty_rows[row_index][3] = placeholder
    return dirty_rows, correct_rows


def to_csv_text(rows, header=HEADER, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n", **dialect}).writerows([header, *rows])
    return text.getvalue()
