"""How files are read. When one of these changes, a night reads the logs again."""

from typing import Literal

from pydantic import Field

from crowdmatch.settings.group import SettingsGroup


class ReadingSettings(SettingsGroup):
    columns: dict[str, str] = Field(
        {}, description="Your column names mapped to ours, such as annotator=user_id."
    )
    date_order: Literal["auto", "dmy", "mdy", "ymd"] = Field(
        "auto", description="The order of day, month and year in dates such as 03/04/2027."
    )
    decimal_mark: Literal["auto", "point", "comma"] = Field(
        "auto", description="Whether 1,234 is over a thousand (point) or just over one (comma)."
    )
