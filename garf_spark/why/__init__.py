"""Explain one cell of a finished run from the run's stored output, without Spark."""
