"""One fixed set of rows for a DataFrame that a run reads several times."""
