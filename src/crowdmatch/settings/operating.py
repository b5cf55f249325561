"""How a night is run. None of these changes its tables."""

import os

from pydantic import ByteSize, Field

from crowdmatch.settings.group import SettingsGroup


class OperatingSettings(SettingsGroup):
    threads: int | None = Field(None, ge=1, description="Threads to use. Unset, one per core.")
    memory_limit: ByteSize | None = Field(
        None, ge=2**29, description="Memory for a night, such as 8GB. Unset, 80% of the machine's."
    )
    keep_nights: int | None = Field(
        None, ge=1, description="How many of the newest nights to keep. Unset, all are kept."
    )
    copy_to: str | None = Field(
        None, description="A folder or URL, such as s3://bucket/path, that gets each night."
    )
    dask_address: str | None = Field(
        None, description="A Dask scheduler that runs the per-category and scoring steps."
    )
    stale_after_hours: float = Field(
        36, gt=0, description="How long after its end `status` calls the newest night stale."
    )

    @property
    def thread_count(self) -> int:
        return self.threads or os.cpu_count() or 1

    @property
    def memory_bytes(self) -> int:
        machine = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
        return self.memory_limit or int(0.8 * machine)
