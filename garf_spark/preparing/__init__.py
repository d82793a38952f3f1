"""`garf prepare`: the search for the cleaning pipeline that trains the best model."""
