"""Counts the matches and violations of all rules, as hash-partitioned aggregations over blocks."""
