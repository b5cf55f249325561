"""How users are judged."""

from pydantic import Field

from crowdmatch.settings.group import SettingsGroup


class ProfilingSettings(SettingsGroup):
    half_life_days: float | None = Field(
        None,
        gt=0,
        description="Days after which an answer counts half as evidence about its user. "
        "Unset, evidence never fades.",
    )
