"""Imputes blank categories from words in the row's free text, such as a product's type from its title."""

from __future__ import annotations

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy.stats import binom

from garf_spark.preparing.columns import get_categorical_columns
from garf_spark.preparing.task import State, TextTask, Training

_MIN_SUPPORT = 10
_MIN_CONFIDENCE = 0.9
_MAX_P_VALUE = 1e-3  # under the null hypothesis that the word and the category are independent
_MAX_RULES_PER_COLUMN = 1_000


class KeywordImputation(TextTask):
    """For each column, the state has rules `[text column, word, category]`, by descending confidence."""

    name = "words"
    description = "fill blank categories from words in the row's text that predict one category"

    def fit(self, training: Training) -> State:
        assert training.texts is not None
        rules_by_column = {}
        if len(training.texts.columns):
            words = _tokenize_texts(training.texts)
            words = words[words.groupby(["text", "word"])["row"].transform("size") >= _MIN_SUPPORT]
            for name in get_categorical_columns(training.features):
                if rules := _mine_rules(words, training.features[name]):
                    rules_by_column[name] = rules
        text_columns = {text_column for rules in rules_by_column.values() for text_column, _, _ in rules}
        return {"columns": rules_by_column, "texts": sorted(text_columns)}

    def apply(self, state: State, features: pd.DataFrame, texts: pd.DataFrame) -> pd.DataFrame:
        is_blank = features[list(state["columns"])].isna()
        incomplete_rows = np.flatnonzero(is_blank.any(axis=1))
        if not len(incomplete_rows):
            return features
        words = _tokenize_texts(texts.iloc[incomplete_rows])
        for name, rules in state["columns"].items():
            ranked_rules = pd.DataFrame(rules, columns=["text", "word", "value"]).reset_index()
            best_matches = words.merge(ranked_rules).sort_values("index").drop_duplicates("row")
            imputed_values = np.full(len(features), None, object)
            imputed_values[incomplete_rows[best_matches["row"]]] = best_matches["value"]
            cells = np.where(is_blank[name], imputed_values, features[name])
            features[name] = pd.Series(cells, features.index, object)
        return features


def _tokenize_texts(texts: pd.DataFrame) -> pd.DataFrame:
    """Return the distinct (`row`, `text`, `word`) triples of `texts`, where `text` is the column name."""
    frames = []
    for name in texts.columns:
        word_lists = pc.split_pattern_regex(pc.utf8_lower(pa.array(texts[name], pa.string())), r"[^\pL\pM]+")
        row_indices = pc.list_parent_indices(word_lists).to_numpy()
        words = pc.list_flatten(word_lists).to_pandas()
        frames.append(pd.DataFrame({"row": row_indices, "text": name, "word": words}))
    tokens = pd.concat(frames, ignore_index=True)
    return tokens[tokens["word"] != ""].drop_duplicates()


def _mine_rules(words: pd.DataFrame, cells: pd.Series) -> list[list[str]]:
    """Return the association rules from the tokens `words` to the categories in `cells`."""
    category_counts = cells.value_counts()
    # A rare category may be a typo, so it counts neither for nor against a rule.
    category_counts = category_counts[category_counts >= _MIN_SUPPORT]
    occurrences = words.assign(value=cells.to_numpy()[words["row"]])
    occurrences = occurrences[occurrences["value"].isin(category_counts.index)]
    rules = occurrences.groupby(["text", "word", "value"]).size().rename("support").reset_index()
    support = rules["support"]
    word_counts = rules.groupby(["text", "word"])["support"].transform("sum")
    priors = rules["value"].map(category_counts / category_counts.sum()).to_numpy(float)
    # One pseudo-count of disagreement smooths the confidence of a rare word.
    rules["confidence"] = support / (word_counts + 1)
    p_values = binom.sf(support - 1, word_counts, priors)
    rules = rules[(rules["confidence"] >= _MIN_CONFIDENCE) & (p_values <= _MAX_P_VALUE)]
    best_rules = rules.sort_values("confidence", ascending=False, kind="stable")[:_MAX_RULES_PER_COLUMN]
    return list(best_rules[["text", "word", "value"]].to_numpy().tolist())
