"""One module for each type of value whose formats are normalized, and the evidence that they share."""
