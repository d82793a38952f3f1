"""The HTML report of a run or a model, as `report.html` or in a notebook."""
