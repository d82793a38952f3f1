"""Generated tables whose correct cells resemble errors. Each also has evident typos to repair."""

import random
import string
from datetime import date, timedelta

from tests.support.tables.providers import LabelledTable
from tests.support.tables.words import add_typo, generate_names

ENTITY_COUNT = 60
ROWS_PER_ENTITY = 8
# Rows that receive a correct deviation: one in each of the first six entities.
DEVIATING_ROWS = range(3, 6 * ROWS_PER_ENTITY, ROWS_PER_ENTITY)
TYPO_ROWS = range(20 * ROWS_PER_ENTITY + 2, 30 * ROWS_PER_ENTITY, ROWS_PER_ENTITY)
FIRST_NAMES = {"Julian": "Julia", "Robert": "Roberta", "Andrew": "Andrea", "Francis": "Frances"}


def create_entity_table(create_entity, create_deviation, typo_column="label"):
    """`create_entity(rng, index)` returns an entity; `create_deviation(rng, row)`, valid changes to a row."""
    rng = random.Random(11)
    labels = generate_names(rng, ENTITY_COUNT, 5)
    rows = []
    for index, label in enumerate(labels):
        entity = {"account": f"AC-{index * 37 + 1000}", "label": label, **create_entity(rng, index)}
        rows += [dict(entity) for _ in range(ROWS_PER_ENTITY)]
    for index in DEVIATING_ROWS:
        rows[index].update(create_deviation(rng, rows[index]))
    table = LabelledTable(rows)
    for index in TYPO_ROWS:
        table.inject_error("typo", index, **{typo_column: add_typo(table.rows[index][typo_column], -2)})
    return table


def create_word(rng, syllable_count=4):
    return generate_names(rng, 1, syllable_count)[0]


def create_phone(rng):
    return f"{rng.randint(200, 999)}-{rng.randint(200, 999)}-{rng.randint(1000, 9000)}"


def create_contact(rng):
    return {"email": f"{create_word(rng).lower()}@example.net", "phone": create_phone(rng)}


def add_to_number(text, difference):
    return f"{text[:-4]}{int(text[-4:]) + difference}"


def create_signs():
    return create_entity_table(
        lambda rng, _: {"fee": str(rng.randint(11, 900)), "price": f"{rng.uniform(5, 400):.2f}"},
        lambda rng, row: rng.choice([{"fee": f"-{row['fee']}"}, {"price": f"({row['price']})"}]),
    )


def create_sequence_numbers():
    return create_entity_table(
        lambda _, index: {"voucher": f"V7{1000 + 10 * index}"},
        lambda _, row: {"voucher": add_to_number(row["voucher"], 1)},
    )


def create_nearby_numbers():
    return create_entity_table(
        lambda rng, _: {
            "address": f"{rng.randint(200, 800)} {create_word(rng)} Lane",
            "phone": create_phone(rng),
        },
        lambda rng, row: rng.choice(
            [
                {"address": f"{int(row['address'][:3]) + 12}{row['address'][3:]}"},
                {"phone": add_to_number(row["phone"], 20)},
            ]
        ),
        typo_column="address",
    )


def create_dates():
    return create_entity_table(
        lambda _, index: {"due": str(date(2025, 3, 1) + timedelta(5 * index))},
        lambda _, row: {"due": str(date.fromisoformat(row["due"]) + timedelta(1))},
    )


def create_names():
    return create_entity_table(
        lambda _, index: {"first_name": list(FIRST_NAMES)[index % len(FIRST_NAMES)]},
        lambda _, row: {"first_name": FIRST_NAMES[row["first_name"]]},
    )


def create_case_sensitive_ids():
    return create_entity_table(
        lambda rng, _: {"token": "".join(rng.choices(string.ascii_letters, k=12))},
        lambda _, row: {"token": row["token"][:-1] + row["token"][-1].swapcase()},
    )


def create_placeholder_values():
    return create_entity_table(
        lambda _, index: {"element": ["Fe", "Cu", "Zn", "Mg"][index % 4]}, lambda _, row: {"element": "Na"}
    )


def create_explained_blanks():
    return create_entity_table(
        lambda rng, _: {"phone": create_phone(rng), "consent": "given"},
        lambda _, row: {"phone": None, "consent": "withdrawn"},
    )


def create_joint_blanks():
    def create_entity(rng, _):
        return {"depot": create_word(rng), "carrier": create_word(rng), "route": create_word(rng)}

    return create_entity_table(create_entity, lambda _, row: {"depot": None, "carrier": None, "route": None})


def create_namesakes():
    def create_deviation(rng, row):
        return {"account": f"AC-{rng.randint(5000, 9000)}", "email": None, "phone": create_phone(rng)}

    return create_entity_table(lambda rng, _: create_contact(rng), create_deviation)


def create_tenants():
    def create_deviation(rng, row):
        return {"tenant": "south", "label": create_word(rng, 5), **create_contact(rng)}

    return create_entity_table(lambda rng, _: {"tenant": "north", **create_contact(rng)}, create_deviation)


def create_other_valid_values():
    """The typos are in another column, so they are no evidence about the plan."""
    plans = ["Bronze", "Silver", "Platinum", "Diamond"]
    return create_entity_table(
        lambda _, index: {"plan": plans[index % 4]},
        lambda _, row: {"plan": plans[plans.index(row["plan"]) - 1]},
    )


def create_single_donors():
    table = create_entity_table(lambda *_: {}, lambda *_: {})
    for index, remark in enumerate(["ask supplier", "old stock", "Checked"]):
        for label in (remark, None):
            table.rows.append({"id": len(table.rows), "account": f"AC-{9000 + index}", "label": label})
    return table


def create_worse_forms():
    """Most rows of an entity have the worse form, and it would be right to repair those."""
    table = create_entity_table(lambda rng, _: {"venue": f"{create_word(rng)} Café"}, lambda *_: {})
    degradations = [
        lambda value: f"{value} ",
        lambda value: value.encode().decode("latin-1"),
        lambda value: value[:-1] + "e",
        str.upper,
    ]
    for entity, degrade in enumerate(degradations):
        for index in range(entity * ROWS_PER_ENTITY + 1, (entity + 1) * ROWS_PER_ENTITY):
            table.inject_error("worse form", index, venue=degrade(table.rows[index]["venue"]))
    return table


TABLE_BUILDERS = [
    create_signs,
    create_sequence_numbers,
    create_nearby_numbers,
    create_dates,
    create_names,
    create_case_sensitive_ids,
    create_placeholder_values,
    create_explained_blanks,
    create_joint_blanks,
    create_namesakes,
    create_tenants,
    create_other_valid_values,
    create_single_donors,
    create_worse_forms,
]
