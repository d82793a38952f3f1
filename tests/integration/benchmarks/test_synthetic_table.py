import pytest
from pyspark.sql import functions as F

from benchmarks.synthetic_scoring import list_sampled_customers, score_cleaned_table
from benchmarks.synthetic_table import ERROR_RATE, TableGenerator

ROW_COUNT = 4_000


@pytest.fixture(scope="module")
def generator(spark):
    return TableGenerator(ROW_COUNT, has_skewed_customer=True)


@pytest.fixture(scope="module")
def truth(spark, generator):
    fields = [F.col("truth")[index].alias(field.name) for index, field in enumerate(generator.fields)]
    measures = [measure.alias(name) for name, measure in generator.measures.items()]
    return (
        generator.add_ground_truth(generator.generate_ids(spark)).select("id", *fields, *measures).toPandas()
    )


def test_dependencies_hold_except_for_valid_exceptions(truth):
    def count_max_rhs_values(lhs, rhs):
        return truth.groupby(lhs)[rhs].nunique().max()

    assert truth.shape == (ROW_COUNT, 10)
    assert truth["id"].is_unique
    assert count_max_rhs_values("customer", "zip") == count_max_rhs_values("customer_name", "customer") == 1
    assert (
        count_max_rhs_values("zip", "state") == count_max_rhs_values(["state", "product"], "tax_class") == 1
    )
    assert count_max_rhs_values("city", "state") == 2
    assert count_max_rhs_values("product", "tax_class") > 1
    assert truth["customer"].value_counts().max() > ROW_COUNT / 2


def test_score_equals_a_cell_by_cell_comparison(spark, generator, truth):
    dirty = generator.generate_table(generator.generate_ids(spark)).toPandas()
    is_error = dirty != truth
    error_count = is_error.to_numpy().sum()
    assert error_count == pytest.approx(ROW_COUNT * ERROR_RATE, rel=0.2)

    # Every error outside `product` is repaired, and one correct cell is changed.
    cleaned = truth.assign(product=dirty["product"])
    cleaned.loc[0, "amount"] += 1
    sampled_numbers = truth["customer"].iloc[:200]
    sampled_names = truth["customer_name"].iloc[200:400]
    report = score_cleaned_table(
        generator, spark.createDataFrame(cleaned), {*sampled_numbers, *sampled_names}
    )
    repaired_count = error_count - is_error["product"].sum()
    counts = report.overall.counts
    assert (counts.error_count, counts.change_count) == (error_count, repaired_count + 1)
    assert (counts.correct_count, counts.harm_count) == (repaired_count, 1)
    assert (
        0.8 * repaired_count
        < report.overall.repaired_count
        == report.overall.repairable_count
        < repaired_count
    )

    is_unsampled = ~truth["customer"].isin(sampled_numbers) & ~truth["customer_name"].isin(sampled_names)
    is_unsampled_error = is_error[is_unsampled]
    counts = report.unsampled.counts
    assert 0 < counts.error_count == is_unsampled_error.to_numpy().sum() < error_count
    assert counts.correct_count == counts.error_count - is_unsampled_error["product"].sum()
    assert counts.harm_count == 0
    assert 0 < report.unsampled.repaired_count == report.unsampled.repairable_count < counts.correct_count


def test_sample_of_a_small_table_contains_every_customer(spark, truth):
    rows = truth.head(300)
    assert list_sampled_customers(spark.createDataFrame(rows)) == {*rows["customer"], *rows["customer_name"]}
