"""The rules for case, punctuation and typography."""
