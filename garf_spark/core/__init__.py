"""Errors, settings, progress logging, and array and text utilities."""
