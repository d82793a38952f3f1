"""Rules on several cells of one row: arithmetic, order, parts of a value, and scale errors."""
