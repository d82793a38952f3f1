"""Corrects misspelt categories. GARF needs a dependency for that, and many feature tables have none."""

from __future__ import annotations

import re

import numpy as np
import pandas as pd
from rapidfuzz.distance import OSA
from rapidfuzz.process import cdist

from garf_spark.preparing.columns import get_categorical_columns
from garf_spark.preparing.task import State, Task, Training

_MIN_FREQUENCY_RATIO = 20
_MIN_VALUE_LENGTH = 4  # shorter codes are too often one edit apart
_MIN_MISSPELLINGS = 3  # one or two rare, similar values may be valid


class SpellingCorrection(Task):
    """For each column, the state has the `common` replacements, and the `right` values to leave unchanged."""

    name = "spelling"
    description = "replace a rare category with a much more frequent one at edit distance 1"

    def fit(self, training: Training) -> State:
        """Select the columns of `training` that have several distinct misspellings."""
        columns = {}
        for name in get_categorical_columns(training.features):
            counts = training.features[name].value_counts()
            frequent_counts = {
                value: int(count)
                for value, count in counts.items()
                if count >= _MIN_FREQUENCY_RATIO and len(value) >= _MIN_VALUE_LENGTH
            }
            corrections = _find_corrections(list(counts.index), list(frequent_counts))
            misspellings = {
                value
                for value, correction in corrections.items()
                if counts[value] * _MIN_FREQUENCY_RATIO <= frequent_counts[correction]
            }
            if len(misspellings) >= _MIN_MISSPELLINGS:
                columns[name] = {
                    "common": sorted({*frequent_counts} - misspellings),
                    "right": sorted({*counts.index} - misspellings),
                }
        return {"columns": columns}

    def apply(self, state: State, features: pd.DataFrame) -> pd.DataFrame:
        for name, vocabulary in state["columns"].items():
            cells = features[name]
            is_unknown = cells.notna() & ~cells.isin(vocabulary["right"])
            if corrections := _find_corrections(list(cells[is_unknown].unique()), vocabulary["common"]):
                features[name] = cells.mask(cells.isin(list(corrections)), cells.map(corrections))
        return features


def _find_corrections(values: list[str], frequent_values: list[str]) -> dict[str, str]:
    """Map each of `values` to its only neighbour in `frequent_values`, if they have the same digits."""
    is_neighbour = cdist(values, frequent_values, scorer=OSA.distance, score_cutoff=1) == 1
    pairs = [
        (values[index], frequent_values[is_neighbour[index].argmax()])
        for index in np.flatnonzero(is_neighbour.sum(axis=1) == 1)
    ]
    return {
        value: correction
        for value, correction in pairs
        if re.sub(r"\D", "", value) == re.sub(r"\D", "", correction)
    }
