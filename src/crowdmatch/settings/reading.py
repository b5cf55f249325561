"""How files are read. When one of these changes, a night reads the logs again."""

from pydantic import Field

from crowdmatch.settings.group import SettingsGroup


class ReadingSettings(SettingsGroup):
    columns: dict[str, str] = Field(
        {}, description="Your column names mapped to ours, such as annotator=user_id."
    )
