"""Applies the rules that the user trusts, checks, rejects or keeps to the repairs of a round."""
