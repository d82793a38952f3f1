"""Arrow blocks under Spark's shuffle: block types, datasets, scratch space and Spark compatibility."""
