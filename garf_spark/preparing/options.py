"""The settings of a pipeline search, which come from flags, keywords or a YAML file."""

from __future__ import annotations

from dataclasses import dataclass, fields
from numbers import Real
from typing import Any

from garf_spark.core.errors import GarfError
from garf_spark.core.names import suggest_name
from garf_spark.core.setting_fields import (
    create_choice_parser,
    create_integer_parser,
    define_setting,
    normalize_fields,
    parse_names,
)
from garf_spark.core.settings import CSV_SETTINGS, Settings

CLASSIFICATION = "classification"
REGRESSION = "regression"
CLUSTERING = "clustering"
GOALS = (CLASSIFICATION, REGRESSION, CLUSTERING)
MODELS = ("linear", "forest", "neighbours")
# The fields of `Settings` that a search also accepts.
SHARED_SETTINGS = ("key", "exclude", "normalize", "seed", "scratch", "overwrite", *CSV_SETTINGS)


def _parse_column_name(value: object) -> str:
    if not isinstance(value, str) or not value:
        raise ValueError("the name of one column")
    return value


def _parse_model(value: object) -> object:
    is_estimator = hasattr(value, "fit") and hasattr(value, "predict") and not isinstance(value, type)
    return value if is_estimator else create_choice_parser(MODELS)(value)


def _parse_seconds(value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) <= 1e6:
        raise ValueError("a number above 0 and up to 1,000,000")
    return float(value)


@dataclass(frozen=True)
class SearchOptions:
    """The validated settings of a search. The field names are the public flags, keywords and YAML keys."""

    target: str | None = define_setting(None, _parse_column_name, "the column to predict")
    goal: str | None = define_setting(
        None, create_choice_parser(GOALS), f"{', '.join(GOALS)}; by default inferred from the target"
    )
    model: Any = define_setting(
        None, _parse_model, f"{', '.join(MODELS)}; by default linear, or k-means for clustering"
    )
    clusters: int | None = define_setting(
        None, create_integer_parser(2, 100), "number of clusters; by default chosen from 2 to 8", int
    )
    numbers: tuple[str, ...] = define_setting((), parse_names, "columns to read as numbers")
    categories: tuple[str, ...] = define_setting((), parse_names, "columns to read as categories")
    only: tuple[str, ...] = define_setting((), parse_names, "try only these tasks")
    skip: tuple[str, ...] = define_setting((), parse_names, "tasks to exclude from the search")
    trials: int = define_setting(
        48, create_integer_parser(1, 2_000), "maximum number of pipelines to score, besides the baseline", int
    )
    seconds: float = define_setting(
        90.0, _parse_seconds, "timeout after which the search starts no new trial", float
    )
    max_steps: int = define_setting(
        5, create_integer_parser(1, 20), "maximum number of tasks in a pipeline", int
    )
    folds: int = define_setting(3, create_integer_parser(2, 10), "number of cross-validation folds", int)
    sample_rows: int = define_setting(
        10_000, create_integer_parser(100, 200_000), "maximum number of rows to fit and score on", int
    )

    def __post_init__(self) -> None:
        normalize_fields(self)
        if self.goal == CLUSTERING and self.target:
            raise GarfError(
                f"The goal clustering takes no target, but target is {self.target!r}. "
                "Omit target, or choose another goal."
            )
        if self.goal != CLUSTERING and not self.target:
            raise GarfError("No target is set. Set target to the column to predict, or goal to clustering.")
        if self.clusters and self.target:
            raise GarfError(f"clusters is {self.clusters}, but the goal is not clustering. Omit clusters.")
        if self.goal == CLUSTERING and isinstance(self.model, str):
            raise GarfError(f"The model {self.model} needs a target. Omit model: clustering uses k-means.")

    def validate_columns(self, settings: Settings, columns: list[str]) -> None:
        """Check that each column named here or in `settings` is in `columns`, and is named by one setting."""
        names_by_setting = {
            "target": [self.target] if self.target else [],
            "key": settings.key,
            "exclude": settings.exclude,
            "numbers": self.numbers,
            "categories": self.categories,
        }
        setting_by_column: dict[str, str] = {}
        for setting, names in names_by_setting.items():
            for name in names:
                if name not in columns:
                    raise GarfError(
                        f"--{setting} names {name!r}, which is not a column. {suggest_name(name, columns)}"
                    )
                if setting_by_column.setdefault(name, setting) != setting:
                    raise GarfError(
                        f"Column {name!r} is in both {setting_by_column[name]} and {setting}. "
                        "Remove it from one of them."
                    )


def split_keywords(keywords: dict[str, Any]) -> tuple[SearchOptions, Settings]:
    """Validate `keywords`, and divide them into the search's options and the shared settings."""
    option_names = [option.name for option in fields(SearchOptions)]
    valid_names = [*option_names, *SHARED_SETTINGS]
    for name in keywords:
        if name not in valid_names:
            raise GarfError(f"Unknown setting {name!r}. {suggest_name(name, valid_names)}")
    options = SearchOptions(**{name: keywords[name] for name in option_names if name in keywords})
    shared_keywords = {name: value for name, value in keywords.items() if name in SHARED_SETTINGS}
    return options, Settings.from_keywords(**shared_keywords)
