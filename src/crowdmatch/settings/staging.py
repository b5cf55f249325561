"""How the rows that were read are understood."""

from typing import TYPE_CHECKING, Literal
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import Field, field_validator

from crowdmatch.kinds import FOLDERS
from crowdmatch.settings.group import SettingsGroup

if TYPE_CHECKING:
    KindName = str
else:
    KindName = Literal[*FOLDERS]


class StagingSettings(SettingsGroup):
    timezone: str = Field(
        "UTC", description="Where a night ends, and the zone of times that name none."
    )
    kinds: dict[str, KindName] = Field(
        {}, description="The kind of a category, such as rating=numeric; * stands for all others."
    )
    abstain: list[str] = Field(
        [], description="Values that mean no answer, such as -1 where a labeller abstains."
    )
    keep_rejected: bool = Field(
        False, description="Count work that the platform rejected as answers, not as skips."
    )
    abandon_after_hours: float = Field(
        48, gt=0, description="When an unfinished task with no closing time counts as abandoned."
    )
    max_reject_share: float = Field(
        0.1,
        ge=0,
        le=1,
        description="The run fails when it rejects over this share of a table, and over 100 rows.",
    )
    seed: int = Field(0, ge=0, lt=2**32, description="Fixes every random choice.")

    @field_validator("abstain", mode="before")
    @classmethod
    def _as_texts(cls, given: object) -> list[str]:
        return list(map(str, given if isinstance(given, list | tuple | set) else [given]))

    @field_validator("timezone")
    @classmethod
    def _is_a_zone(cls, name: str) -> str:
        try:
            ZoneInfo(name)
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise ValueError("it should be a zone name such as Europe/Berlin") from None
        return name
