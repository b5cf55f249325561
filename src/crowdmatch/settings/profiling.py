"""How users are judged."""

from typing import Literal

from pydantic import Field

from crowdmatch.settings.group import SettingsGroup


class ProfilingSettings(SettingsGroup):
    half_life_days: float | None = Field(
        None,
        gt=0,
        description="Days after which an answer counts half as evidence about its user. "
        "Unset, evidence never fades.",
    )
    urp_variant: Literal["BA", "E1", "E2"] = Field(
        "E2", description="For `urp`: BA is the basic loop, E1 adds completion, E2 adds gold too."
    )
    urp_alpha: float = Field(
        1, ge=0, description="For `urp`: the extra weight of a user's loss on gold tasks."
    )
