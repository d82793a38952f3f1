"""Parses a rules file, and binds its entries to the columns of a table."""
