"""Repair dirty tables on Spark, with no labels and a readable rule for every change."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

from garf_spark.core.errors import GarfError

if TYPE_CHECKING:
    from garf_spark.api.in_place import clean_in_place, undo
    from garf_spark.api.preparation import PreparedPipeline, prepare
    from garf_spark.api.review import review_findings
    from garf_spark.estimator import Garf, GarfModel, clean

__all__ = [
    "Garf",
    "GarfError",
    "GarfModel",
    "PreparedPipeline",
    "clean",
    "clean_in_place",
    "prepare",
    "review_findings",
    "undo",
]

_MODULE_BY_NAME = {
    **dict.fromkeys(("Garf", "GarfModel", "clean"), "estimator"),
    **dict.fromkeys(("clean_in_place", "undo"), "api.in_place"),
    **dict.fromkeys(("PreparedPipeline", "prepare"), "api.preparation"),
    "review_findings": "api.review",
}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `garf --help` and the packages that need no Spark do not import it.
    if name in _MODULE_BY_NAME:
        return getattr(import_module(f"{__name__}.{_MODULE_BY_NAME[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
