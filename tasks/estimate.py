"""Infer truths and weigh users, in each partition whose rows or prior have changed."""

from dataclasses import replace
from datetime import datetime

from crowdmatch.inference import estimate as inference
from crowdmatch.inference.prior import measure_agreement, priors
from crowdmatch.partitioning.cache import Entry, digest
from crowdmatch.partitioning.partitions import Stored
from crowdmatch.settings import Settings
from crowdmatch.staging import Tables
from crowdmatch.store.checks import check_truths
from crowdmatch.tasks.night import Night
from crowdmatch.tasks.workers import Workers, step


@step("transfer prior")
def transfer_prior(workers: Workers, night: Night) -> Night:
    contents = (part.content for part in night.partitions)
    night = night.mapped(workers, "agreement", _agreement, contents)
    entries = workers.once(_priors, night, workers.job.settings)
    return replace(night, partitions=[*map(Stored.plus, night.partitions, entries)])


@step("estimate")
def estimate(workers: Workers, night: Night) -> Night:
    inputs = ((part.content, part.entries[-1]) for part in night.partitions)
    return night.mapped(workers, "estimate", _estimate, inputs)


def _agreement(part: Stored, at: datetime, settings: Settings) -> Tables:
    return measure_agreement(part.snapshot(at, "events"), settings)


def _priors(night: Night, settings: Settings) -> list[Entry]:
    entries = []
    for prior in priors(night.platform(), settings):
        entries.append(entry := night.cache.entry("prior", digest(prior)))
        if not entry.exists():
            entry.save({"prior": prior})
    return entries


def _estimate(part: Stored, at: datetime, settings: Settings) -> Tables:
    prior = part.entries[-1].load("prior")
    tables = inference.estimate(part.snapshot(at, "events"), prior, settings)
    check_truths(tables["truths"].lazy().collect(), settings)
    return tables
