"""The setting keywords of the DataFrame API. A setting that would have no effect is an error."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from garf_spark.core.errors import GarfError
from garf_spark.core.settings import CSV_SETTINGS, REPAIR_SETTINGS, TRAINING_SETTINGS, Settings

_REMEDY_BY_UNSUPPORTED_SETTING = {
    "update": "Call model.update(df).",
    "overwrite": "Pass it to model.save.",
    "single_writer": "This call writes no table. Pass it to clean_in_place.",
    "snapshot": "Read that version with Spark, or call clean_in_place.",
    "max_changes": 'Check result.summary["cells_changed"] before you write, or call clean_in_place.',
    **dict.fromkeys(("in_place", "dry_run"), "This call writes no table. Call clean_in_place for that."),
    **dict.fromkeys(CSV_SETTINGS, "Pass it to the CSV reader."),
}
_REMEDY_BY_TRAINING_SETTING = dict.fromkeys(
    TRAINING_SETTINGS, "A model is trained once: pass it to clean or Garf."
)
_LEARNING_CALLERS = ("Garf", "update")
_REMEDY_BY_REPAIR_SETTING = dict.fromkeys(REPAIR_SETTINGS, "Pass it to clean or model.apply.")


def parse_training_settings(caller: str, keywords: Mapping[str, Any]) -> Settings:
    """Return the settings for `keywords`. `caller` is the function to name in an error."""
    settings = Settings.from_keywords(**keywords)
    _reject_unsupported_settings(caller, settings, Settings(), _REMEDY_BY_UNSUPPORTED_SETTING)
    return settings


def parse_model_settings(
    caller: str, model_settings: Settings, scratch: object, keywords: Mapping[str, Any]
) -> Settings:
    """Return `model_settings` overridden by `scratch`, then by `keywords`. An error names `caller`."""
    settings = model_settings.derive_run_settings(**{"scratch": scratch, **keywords})
    remedies = _REMEDY_BY_UNSUPPORTED_SETTING | _REMEDY_BY_TRAINING_SETTING
    _reject_unsupported_settings(caller, settings, model_settings.derive_run_settings(), remedies)
    return settings


def _reject_unsupported_settings(
    caller: str, settings: Settings, defaults: Settings, remedy_by_setting: Mapping[str, str]
) -> None:
    if caller in _LEARNING_CALLERS:
        remedy_by_setting = {**remedy_by_setting, **_REMEDY_BY_REPAIR_SETTING}
    for name, remedy in remedy_by_setting.items():
        if getattr(settings, name) != getattr(defaults, name):
            raise GarfError(f"The setting {name} does not apply to {caller}. {remedy}")
