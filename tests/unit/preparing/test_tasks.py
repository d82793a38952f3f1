"""The built-in tasks, and the validation of user-defined ones."""

import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from garf_spark import GarfError
from garf_spark.preparing.columns import ColumnSchema
from garf_spark.preparing.options import SearchOptions
from garf_spark.preparing.row_similarity import compute_fingerprints, normalize_rows
from garf_spark.preparing.steps import FittedStep, LearningProblem, RowBatch
from garf_spark.preparing.task import Task
from garf_spark.preparing.tasks.imputation import fit_iterative_imputer
from garf_spark.preparing.tasks.numeric import standardize_features
from garf_spark.preparing.tasks.registry import build_task_registry
from tests.support.pipeline_search import build_search_sample
from tests.support.tables.regression import build_product_table, build_regression_table

TASKS = {name: task for name, task in build_task_registry(()).items() if name != "garf"}
DEGENERATE_COLUMNS = {
    "blank": np.full(30, np.nan),
    "constant": np.ones(30),
    "sparse": np.array([5.0] + [np.nan] * 29),
    "huge": np.arange(30) * 1e28,
    "category": np.array(["x", None, "y"] * 10, object),
    "blank category": np.full(30, None),
}


def fit_step(task, table):
    """Fit `task`, an instance or a built-in name, to `table`. Return the step and the parsed rows."""
    sample = build_search_sample(table, SearchOptions("y"))
    return FittedStep.fit(TASKS.get(task, task), sample.rows, sample.problem), sample.rows


def fit_transform(task, table):
    """Fit `task`, an instance or a built-in name, to `table`. Return the transformed features."""
    sample = build_search_sample(table, SearchOptions("y"))
    step = FittedStep.fit(TASKS.get(task, task), sample.rows, sample.problem)
    return step.transform_training_rows(sample.rows, sample.problem.schema).features


def find_dropped_columns(task_name, table):
    step, _ = fit_step(task_name, table)
    return step.state["drop"]


def build_high_entropy_table():
    """Return rows with enough columns for approximate deduplication to identify them."""
    return build_regression_table(100).assign(d=np.linspace(0, 1, 100), e=np.linspace(5, 9, 100))


@pytest.mark.parametrize("task_name", TASKS)
def test_task_output_does_not_depend_on_batch_boundaries(task_name):
    step, rows = fit_step(task_name, build_regression_table(120, outlier_fraction=0.03, missing_fraction=0.1))
    batches = [rows.take_rows(indices) for indices in np.split(np.arange(120), [1, 50])]
    outputs = [step.transform_held_out_rows(batch).features for batch in batches]
    pd.testing.assert_frame_equal(pd.concat(outputs), step.transform_features(rows.features, rows.table))


@settings(max_examples=12, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from(list(DEGENERATE_COLUMNS)), min_size=1, max_size=3))
def test_every_task_accepts_degenerate_columns(column_types):
    features = pd.DataFrame(
        {f"c{index}": DEGENERATE_COLUMNS[name] for index, name in enumerate(column_types)}
    )
    schema = ColumnSchema(
        {name: "number" if features[name].dtype == float else "category" for name in features}
    )
    rows = RowBatch(features, features, np.arange(30.0))
    for task in TASKS.values():
        step = FittedStep.fit(task, rows, LearningProblem(schema, "regression", 0, 30))
        output = step.transform_training_rows(rows, schema).features
        assert output.size
        assert not np.isinf(output.select_dtypes(float)).any(axis=None)


@pytest.mark.parametrize(
    ("task_name", "max_rmse"), [("median", 1.2), ("most_frequent", 4), ("knn", 0.6), ("mice", 0.6)]
)
def test_imputation_changes_only_blanks(task_name, max_rmse):
    table = build_regression_table(missing_fraction=0.1)
    columns = ["a", "b", "c"]
    is_blank = table[columns].isna()
    imputed = fit_transform(task_name, table)[columns]
    pd.testing.assert_frame_equal(imputed.mask(is_blank), table[columns])
    errors = (imputed - build_regression_table()[columns]).to_numpy()[is_blank]
    assert np.sqrt((errors**2).mean()) < max_rmse


def test_mice_state_reproduces_scikit_learn_imputer():
    step, rows = fit_step("mice", build_regression_table(missing_fraction=0.2))
    z_scores = standardize_features(step.state, rows.features)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        expected = fit_iterative_imputer(z_scores, 0).transform(z_scores)
    imputed = step.transform_features(rows.features, rows.table)
    np.testing.assert_allclose(standardize_features(step.state, imputed), expected, atol=1e-6)


def test_outlier_tasks_detect_outlier_but_not_zero_inflated_column():
    table = build_regression_table().assign(pool_area=[0.0] * 270 + list(np.linspace(400, 600, 30)))
    table.loc[7, "a"] = 500
    masked = fit_transform("iqr", table)
    assert masked.isna().sum().sum() == 1
    assert np.isnan(masked.loc[7, "a"])
    assert np.isnan(fit_transform("zscore", table).loc[7, "a"])
    assert 2 < fit_transform("iqr_cap", table).loc[7, "a"] < 7
    kept_index = fit_transform("lof", table).index
    assert 7 not in kept_index
    assert len(kept_index) >= 285


def test_spelling_corrects_only_columns_with_several_misspellings():
    regions = ["Austria"] * 140 + ["Zone 12"] * 140 + ["Australia"] * 15
    table = build_regression_table().assign(
        misspelt=[*regions, "Austira", "Austra", "Zne 12", "Zone 13", None],
        valid=[*regions, *["Austrian"] * 5],
    )
    step, rows = fit_step("spelling", table)
    corrected = step.transform_features(rows.features, rows.table)
    assert corrected["misspelt"].tolist() == [*regions, "Austria", "Austria", "Zone 12", "Zone 13", None]
    assert corrected["valid"].tolist() == table["valid"].tolist()
    unseen_typos = rows.features.assign(misspelt="Auxtria")
    assert set(step.transform_features(unseen_typos, rows.table)["misspelt"]) == {"Austria"}


def test_keyword_imputation_fills_only_blanks_with_predictive_word():
    table = build_product_table()
    complete_table = build_product_table(has_missing_values=False)
    step, rows = fit_step("words", table)
    assert step.text_columns == ["title"]
    assert list(step.state["columns"]) == ["kind"]
    is_determined = table["kind"].notna() | complete_table["title"].str.contains("Boot|Shirt")
    expected_kinds = complete_table["kind"].astype(object).where(is_determined, None).tolist()
    assert step.transform_features(rows.features, rows.table)["kind"].tolist() == expected_kinds
    new_rows = rows.table[:3].assign(title=["boot", None, "BOOT!"], kind=["hats", None, None])
    imputed = step.transform_features(new_rows[rows.features.columns], new_rows)
    assert imputed["kind"].tolist() == ["hats", None, "shoes"]


def test_string_dtype_output_is_normalized_to_none_for_blanks():
    class Uppercase(Task):
        name = "uppercase"

        def apply(self, state, features):
            return features.assign(colour=features["colour"].astype("string").str.upper())

    step, rows = fit_step(Uppercase(), build_regression_table().assign(colour=["red", None] * 150))
    assert set(step.transform_features(rows.features, rows.table)["colour"]) == {"RED", None}
    assert set(rows.features["colour"]) == {"red", None}


def test_scaling_gives_unit_range_or_unit_variance():
    min_max_scaled = fit_transform("scale_minmax", build_regression_table())["a"]
    standardized = fit_transform("scale_zscore", build_regression_table())["a"]
    assert [min_max_scaled.min(), min_max_scaled.max()] == pytest.approx([0, 1])
    assert [standardized.mean(), standardized.std(ddof=0)] == pytest.approx([0, 1])


def test_feature_selection_drops_sparse_collinear_and_unimportant_columns():
    table = build_regression_table(600)[["a", "colour", "y"]]
    table = table.assign(doubled=2 * table["a"], sparse=[1.0] + [np.nan] * 599)
    assert find_dropped_columns("missing_ratio", table) == ["sparse"]
    assert find_dropped_columns("collinearity", table) == ["doubled"]
    unimportant_columns = find_dropped_columns("tree_importance", table)
    assert "sparse" in unimportant_columns
    assert "a" not in unimportant_columns


def test_approximate_deduplication_tolerates_differences_except_in_target():
    table = build_high_entropy_table().assign(id=range(100))
    duplicates = table.iloc[:5].copy()
    duplicates.loc[1, "id"] = 100
    duplicates.loc[2, "colour"] = f" {duplicates.colour[2].upper()}."
    duplicates.loc[3, "a"] = np.nan
    duplicates.loc[4, "y"] = 99.0
    table = pd.concat([table, duplicates], ignore_index=True)
    assert list(fit_transform("exact_duplicates", table).index[100:]) == [101, 102, 103, 104]
    assert list(fit_transform("approximate_duplicates", table).index) == [*range(100), 104]


def test_approximate_deduplication_ignores_chance_matches():
    bits = np.random.default_rng(0).integers(2, size=(200, 4))
    table = pd.DataFrame(bits, columns=[*"abcy"]).assign(id=range(200))
    assert len(fit_transform("approximate_duplicates", table)) == 200


def test_approximate_deduplication_falls_back_to_exact_for_frequent_key():
    table = build_high_entropy_table()
    similar_rows = table.iloc[[0] * 8].assign(e=np.arange(8) + 10.5)
    assert len(fit_transform("approximate_duplicates", pd.concat([table, similar_rows[:2]]))) == 100
    skewed_table = pd.concat([table, similar_rows, table[50:51]], ignore_index=True)
    assert list(fit_transform("approximate_duplicates", skewed_table).index) == list(range(108))


def test_normalization_preserves_large_integers_and_decimal_separators():
    rows = pd.DataFrame({"count": [1e9, 1e9 + 1], "dose": ["1.5 mg", "15 mg"], "text": ["A, b", "a b."]})
    assert normalize_rows(rows).nunique().tolist() == [2, 2, 1]


def test_fingerprint_distinguishes_columns_but_not_signed_zero_or_nan():
    rows = pd.DataFrame({"a": [1.0, 2.0, 0.0, -0.0], "b": [2.0, 1.0, np.nan, -np.nan]})
    fingerprints = compute_fingerprints(rows)
    assert (fingerprints[0] != fingerprints[1]).all()
    assert (fingerprints[2] == fingerprints[3]).all()


@pytest.mark.parametrize(
    ("methods", "message"),
    [
        ({"apply": lambda self, state, features: features.iloc[1:]}, "only a RowFilter drops rows"),
        ({"fit": lambda self, training: {"model": object()}}, "only JSON data and arrays"),
        ({"apply": lambda self, state, features: 1 / 0}, "ZeroDivisionError"),
    ],
)
def test_task_error_names_the_task(methods, message):
    task_class = type("FaultyTask", (Task,), {"name": "faulty", **methods})
    with pytest.raises(GarfError, match=f"The task faulty failed.*{message}"):
        fit_transform(task_class(), build_regression_table(40))
