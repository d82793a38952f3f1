"""The normalization rules that `corrections` learns from corrected rows."""
