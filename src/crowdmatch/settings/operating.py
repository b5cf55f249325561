"""How a night is run. None of these changes its tables."""

from pydantic import ByteSize, Field, field_serializer

from crowdmatch import machine
from crowdmatch.redaction import public_name
from crowdmatch.settings.group import SettingsGroup

URL_SETTINGS = ("copy_to", "dask_address")


class OperatingSettings(SettingsGroup):
    threads: int | None = Field(
        None, ge=1, description="Threads to use. Unset, one per core that the process may use."
    )
    memory_limit: ByteSize | None = Field(
        None,
        ge=2**29,
        description="Memory to plan for, such as 8GB. Unset, 80% of what the process may use.",
    )
    partition_rows: int = Field(
        200_000, ge=1, description="About how many rows smaller categories are gathered into."
    )
    keep_nights: int | None = Field(
        None, ge=1, description="How many of the newest nights to keep. Unset, all are kept."
    )
    copy_to: str | None = Field(
        None,
        repr=False,
        description="A folder or URL, such as s3://bucket/path, that gets each night.",
    )
    dask_address: str | None = Field(
        None,
        repr=False,
        description="A Dask scheduler that runs the steps of a night.",
    )
    stale_after_hours: float = Field(
        36, gt=0, description="How long after its end `status` calls the newest night stale."
    )

    @field_serializer(*URL_SETTINGS, when_used="json-unless-none")
    def _without_secrets(self, url: str) -> str:
        return public_name(url)

    @property
    def thread_count(self) -> int:
        return self.threads or machine.cores()

    @property
    def memory_bytes(self) -> int:
        return self.memory_limit or int(0.8 * machine.memory_bytes())
