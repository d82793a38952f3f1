"""Rewrites values to the form that their column mostly has, before dependencies are counted."""
