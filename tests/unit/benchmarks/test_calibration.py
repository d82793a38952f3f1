import pandas as pd

from benchmarks.calibration import MIN_PROPOSALS, format_calibration_table


def test_only_bins_with_enough_proposals_are_evaluated():
    rows = [(0.25, True)] + [(0.55, True), (1.0, True)] * MIN_PROPOSALS
    table = format_calibration_table(pd.DataFrame(rows, columns=["probability", "is_correct"]))
    assert [(line[:10], line.split("  ")[-1]) for line in table.splitlines()[1:]] == [
        ("0.2 to 0.3", "too few"),
        ("0.5 to 0.6", "MISSED"),
        ("0.9 to 1.0", "met"),
    ]
