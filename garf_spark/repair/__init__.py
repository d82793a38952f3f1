"""Joins the proposals with the table rows, to give the audit table and the repaired table."""
