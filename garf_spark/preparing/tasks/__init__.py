"""The built-in cleaning tasks. The keys of their states are stored in `pipeline.json`."""
