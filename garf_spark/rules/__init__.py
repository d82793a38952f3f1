"""Rule types (paper, section 2.1) and the plan of the dependencies that a model counts."""
