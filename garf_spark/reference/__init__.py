"""Repairs from trusted reference tables."""
