"""Which tasks are offered to whom."""

from typing import Literal

from pydantic import Field

from crowdmatch.settings.group import SettingsGroup

CONSTRAINED_MINIMUM = 0.5


class RecommendingSettings(SettingsGroup):
    top: int = Field(20, ge=1, description="Tasks offered to each user.")
    preference: Literal["auto", "hybrid"] = Field(
        "auto", description="How preference is learnt: by replaying the past, or as URP's hybrid."
    )
    eta: float = Field(
        0.5,
        ge=0,
        le=1,
        description="For the hybrid preference: the weight of the user's own classifier, against "
        "collaborative filtering.",
    )
    score: Literal["linear", "product", "constrained"] = Field(
        "linear", description="How preference and reliability are combined."
    )
    gamma: float = Field(0.4, ge=0, le=1, description="Weight of preference in the linear score.")
    spread: bool = Field(
        True, description="Share users out over what tasks still need; false ranks each alone."
    )
    exploration: float = Field(
        0.2,
        ge=0,
        le=1,
        description="Share of a new user's list that is gold. With `spread`, half as much of "
        "any list goes to categories that the user has not tried. 0 turns both off.",
    )
    min_reliability: float | None = Field(
        None,
        ge=0,
        le=1,
        description="Users get no tasks in a category where their reliability is lower. "
        f"Unset, there is no minimum, except {CONSTRAINED_MINIMUM} for the constrained score.",
    )
    max_distance_km: float | None = Field(
        None, gt=0, description="No task is offered further than this from the user."
    )

    @property
    def explored_categories(self) -> int:
        return int(self.top * self.exploration / 2) if self.spread else 0

    @property
    def required_reliability(self) -> float:
        if self.min_reliability is not None:
            return self.min_reliability
        return CONSTRAINED_MINIMUM if self.score == "constrained" else 0.0
