"""The rules for aliases of whole values and for abbreviated tokens."""
