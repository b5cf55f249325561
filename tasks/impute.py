"""Profile each user in each category, imputing the pairs that have no evidence, and flag some."""

from crowdmatch.inference.flags import flags_table
from crowdmatch.inference.quality import quality_table
from crowdmatch.inference.reliability import Reliability
from crowdmatch.schemas import RELIABILITY
from crowdmatch.settings import Settings
from crowdmatch.store.publishing import streamed, write_tables
from crowdmatch.tasks.night import Night
from crowdmatch.tasks.workers import Workers, step


@step("impute")
def profile_users(workers: Workers, night: Night) -> None:
    workers.once(_reliability, night, workers.job.settings)


@step("flag")
def flag_users(workers: Workers, night: Night) -> None:
    workers.once(_flags, night, workers.job.settings)


def _reliability(night: Night, settings: Settings) -> None:
    """The imputation is the last solver to run, so `quality` is made here too."""
    platform = night.platform()
    reliability = Reliability(platform, settings)
    tables = {
        "reliability": streamed(reliability.blocks, RELIABILITY.schema),
        "quality": quality_table(platform, reliability.converged).lazy(),
    }
    write_tables(night.draft, tables)


def _flags(night: Night, settings: Settings) -> None:
    write_tables(night.draft, {"flags": flags_table(night.platform(), settings)})
