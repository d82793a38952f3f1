"""The metrics table: one row for each run and column, and its trend."""
