"""Co-cleaning of rules and data: section 4 and Algorithm 2 of the paper.

`loop` repeats the rounds. One round is `round` (its stages, and the blocks between them), `tuple_scoring`
(lines 2 and 13 to 18) and `confidence` (equations 2 to 5, and the conditions of lines 4 and 14).
"""
