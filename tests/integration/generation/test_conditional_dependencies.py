"""A conditional dependency, from the search to a saved model."""

import numpy as np
import pandas as pd

import garf_spark

CHANNELS = np.array(["web", "store", "phone"])
WAREHOUSES = np.array(["Leeds", "Porto", "Ghent", "Turin", "Malmo", "Basel", "Lyon", "Graz"])


def test_blanks_are_filled_only_under_condition(spark, tmp_path):
    rng = np.random.default_rng(0)
    channel, product, warehouse = rng.integers([3, 24, 8], size=(3000, 3)).T
    truth = WAREHOUSES[np.where(channel == 0, product % 8, warehouse)]
    frame = pd.DataFrame({"channel": CHANNELS[channel], "product": [f"item {index}" for index in product]})
    is_blank = np.arange(len(frame)) % 100 == 0
    frame = frame.assign(warehouse=np.where(is_blank, "", truth), id=frame.index)
    expected = {(str(row), truth[row]) for row in np.flatnonzero(is_blank & (channel == 0))}

    def collect_changes(result):
        return {(repair.row, repair.new_value) for repair in result.repairs.where("applied").collect()}

    with garf_spark.clean(spark.createDataFrame(frame), key="id") as result:
        assert collect_changes(result) == expected
        result.model.save(str(tmp_path / "model"))
        conditions = result.model._fitted_model.parameters.plan.lhs_conditions
    model = garf_spark.GarfModel.load(str(tmp_path / "model"), spark)
    assert [condition.values for condition in conditions.values()] == [("web",)]
    assert model._fitted_model.parameters.plan.lhs_conditions == conditions
    with model.apply(spark.createDataFrame(frame)) as result:
        assert collect_changes(result) == expected
