"""The SeqGAN of section 3.1 of the paper: its training data, networks and training loop. Imports no Spark.

Shape comments use these axes:

    length   Positions in a sequence. A sequence is a few attribute values of one tuple.
    orders   Column orders in a batch.
    rows     Rows of the sample, or the rows of one column order in a batch.
    tokens   The vocabulary of one column.
    hidden   Units of the recurrent cell.
"""
