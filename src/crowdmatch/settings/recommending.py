"""Which tasks are offered to whom."""

from typing import Literal

from pydantic import Field

from crowdmatch.settings.group import SettingsGroup


class RecommendingSettings(SettingsGroup):
    top: int = Field(20, ge=1, le=1000, description="Tasks offered to each user.")
    score: Literal["linear", "product", "constrained"] = Field(
        "linear", description="How preference and reliability are combined."
    )
    gamma: float = Field(0.4, ge=0, le=1, description="Weight of preference in the linear score.")
    spread: bool = Field(
        True, description="Share users out over what tasks still need; false ranks each alone."
    )
