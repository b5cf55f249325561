"""How users' reliability is estimated."""

from typing import Literal

from pydantic import Field

from crowdmatch.settings.group import SettingsGroup

# Without a penalty, a user with fewer categories than factors has no one solution.
LEAST_PENALTY = 1e-6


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
        1,
        ge=0,
        description="For `urp`: the weight of a user's loss on gold tasks, where others weigh 1.",
    )
    urp_factors: int = Field(
        3, ge=1, le=50, description="For `urp`: the factors that fill in missing reliabilities."
    )
    urp_user_penalty: float = Field(
        5, ge=LEAST_PENALTY, description="For `urp`: the ridge penalty on users' factors."
    )
    urp_category_penalty: float = Field(
        5, ge=LEAST_PENALTY, description="For `urp`: the ridge penalty on categories' factors."
    )
