import pytest

from garf_spark.why.where_clause import evaluate_where_clause


@pytest.mark.parametrize(
    "where",
    ["year(day) = 2024", "n + 1 = 2", "n = 1 + 1", "t like 'a%'", "t = 'a' 'b'", "t = 1", "s.n = 1", "1 = n"],
)
def test_unsupported_where_clause_evaluates_to_none(where):
    cells = {"day": "2024-01-01", "n": "1", "t": "a"}
    spark_types = {"day": "date", "n": "int", "t": "string"}
    assert evaluate_where_clause(where, cells, spark_types) is None


def test_dotted_path_reads_the_field_and_a_quoted_name_reads_the_column():
    cells = {"s.t": "column", "s.`t`": "field", "s.u": "other"}
    where = "S.t = 'field' and `s.t` = 'column' and `s`.u = 'other'"
    assert evaluate_where_clause(where, cells, dict.fromkeys(cells, "string"))
