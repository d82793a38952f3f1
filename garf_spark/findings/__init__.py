"""Findings: groups of audit rows that one decision covers."""
