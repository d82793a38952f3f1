import json

import numpy as np

from garf_spark.cocleaning.probability.error_model import ErrorModel
from garf_spark.model.serialization import deserialize_error_model, serialize_error_model
from garf_spark.value_rules.deviation_types import DeviationType


def create_model(row_count, typo_count=0, blank_count=0, unexamined_count=0):
    model = ErrorModel.create_empty(1, 1)
    model.columns.tested_rows[0] = row_count
    model.columns.isolated_by_kind[0, DeviationType.TYPO] = typo_count
    model.columns.blank_cells[0] = blank_count
    model.columns.unexamined_blanks[0] = unexamined_count
    return model


def test_adapting_to_learned_rows_changes_no_count():
    model = create_model(1000, typo_count=7, blank_count=3)
    assert serialize_error_model(model.adapt_to_batch(model)) == serialize_error_model(model)


def test_adapting_to_small_batch_does_not_scale_its_typo():
    adapted = create_model(50_000).adapt_to_batch(create_model(1, typo_count=1))
    assert adapted.columns.isolated_by_kind[0, DeviationType.TYPO] == 1


def test_only_batch_with_blank_and_filled_rows_resets_unexamined_blanks():
    model = create_model(1000, blank_count=10, unexamined_count=10)
    batches = [
        create_model(1, blank_count=1),
        create_model(8, blank_count=8),
        create_model(200, blank_count=8),
    ]
    assert [model.adapt_to_batch(batch).columns.unexamined_blanks[0] for batch in batches] == [10, 10, 0]


def test_counts_round_trip_with_and_without_dependencies():
    for model in (
        create_model(1000, typo_count=7) + create_model(10, typo_count=1),
        ErrorModel.create_empty(2, 0),
    ):
        restored = deserialize_error_model(json.loads(json.dumps(serialize_error_model(model))))
        for section in ("columns", "dependencies"):
            np.testing.assert_equal(vars(getattr(restored, section)), vars(getattr(model, section)))
