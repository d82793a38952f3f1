"""The Python API for in-place repair and for the pipeline search."""
