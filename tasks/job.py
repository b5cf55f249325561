"""What every step is told: where the logs and the home are, and the settings."""

from pathlib import Path

from pydantic import BaseModel

from crowdmatch.settings import Settings
from crowdmatch.store.home import Home


class Job(BaseModel, frozen=True):
    logs: str
    """An absolute path or a URL."""
    home_path: Path
    settings: Settings

    @property
    def home(self) -> Home:
        return Home(self.home_path)
