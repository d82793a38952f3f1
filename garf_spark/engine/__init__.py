"""Learns, applies and updates a model, for a table that is already open."""
