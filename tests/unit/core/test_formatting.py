from garf_spark.core.formatting import format_percent


def test_format_percent_never_rounds_to_0_or_100():
    fractions = [0, 0.00001, 0.0084, 0.9, 0.999, 0.99999, 1]
    assert list(map(format_percent, fractions)) == ["0%", "<0.01%", "0.84%", "90%", "99.9%", ">99.9%", "100%"]
