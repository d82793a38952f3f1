"""Rows that a person has corrected, and the rules that generalize them."""
