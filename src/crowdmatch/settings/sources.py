"""Gather settings from their sources and check them."""

import os
import tomllib
from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any, get_origin

from pydantic import ValidationError

from crowdmatch.errors import InputError
from crowdmatch.settings.group import SettingsGroup
from crowdmatch.settings.inference import InferenceSettings
from crowdmatch.settings.operating import OperatingSettings
from crowdmatch.settings.profiling import ProfilingSettings
from crowdmatch.settings.reading import ReadingSettings
from crowdmatch.settings.recommending import RecommendingSettings
from crowdmatch.settings.staging import StagingSettings

DEFAULT_CONFIG = Path("crowdmatch.toml")
PREFIX = "CROWDMATCH_"
# The folder of public data that tests and benchmarks use.
NOT_SETTINGS = {"CROWDMATCH_DATA"}

GROUPS: dict[str, type[SettingsGroup]] = {
    "Reading": ReadingSettings,
    "Staging": StagingSettings,
    "Truths and review": InferenceSettings,
    "Users": ProfilingSettings,
    "Recommendations": RecommendingSettings,
    "Operations": OperatingSettings,
}


class Settings(
    OperatingSettings,
    RecommendingSettings,
    ProfilingSettings,
    InferenceSettings,
    StagingSettings,
    ReadingSettings,
):
    """Every setting, under one flat set of names."""

    @property
    def of_results(self) -> dict[str, Any]:
        """Those that can change a night's tables."""
        return self.model_dump(mode="json", exclude={*OperatingSettings.model_fields})


def make_settings(values: Mapping[str, Any], origins: Mapping[str, str] | None = None) -> Settings:
    """Settings from keywords alone. `origins` says where each came from, for the message."""
    try:
        return Settings.model_validate(dict(values))
    except ValidationError as error:
        problem = error.errors()[0]
        name = str(problem["loc"][0]) if problem["loc"] else "settings"
        where = f" in {origins[name]}" if origins and name in origins else ""
        if problem["type"] == "extra_forbidden":
            close = get_close_matches(name, Settings.model_fields, n=1)
            hint = f"; did you mean '{close[0]}'?" if close else "."
            raise InputError(f"Unknown setting '{name}'{where}{hint}") from None
        why = problem["msg"].removeprefix("Value error, ").replace("Input should", "it should")
        raise InputError(
            f"Setting '{name}'{where} cannot be {values.get(name)!r}: {why}."
        ) from None


def load_settings(config: Path | None, flags: Mapping[str, Any]) -> Settings:
    """Settings for a command. A later source wins."""
    sources = [(str(config or DEFAULT_CONFIG), _read_config(config))]
    sources += [
        (variable, {variable.removeprefix(PREFIX).lower(): text})
        for variable, text in os.environ.items()
        if variable.startswith(PREFIX) and variable not in NOT_SETTINGS
    ]
    sources += [(f"--{name.replace('_', '-')}", {name: value}) for name, value in flags.items()]
    values = {name: _split(name, value) for _, found in sources for name, value in found.items()}
    return make_settings(values, {name: origin for origin, found in sources for name in found})


def _read_config(config: Path | None) -> dict[str, Any]:
    if config is None and not DEFAULT_CONFIG.exists():
        return {}
    path = config or DEFAULT_CONFIG
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read the settings in {path}: {error}.") from None


def _split(name: str, value: object) -> object:
    """As text, a list is `a,b` and a mapping is `a=1,b=2`."""
    field = Settings.model_fields.get(name)
    shape = get_origin(field.annotation) if field else None
    if not isinstance(value, str) or shape not in (dict, list, tuple):
        return value
    items = [item.strip() for item in value.split(",") if item.strip()]
    if shape is not dict:
        return items
    return dict(item.rsplit("=", 1) for item in items) if all("=" in i for i in items) else value
