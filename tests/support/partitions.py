"""A platform cut into partitions in memory, to compare with the same one whole."""

import polars as pl

from crowdmatch.staging import Partition, Platform, stage_frames


def by_category(frames, settings, at=None):
    """Each category is a partition. `frames` are Polars tables, and `tasks` lists every task."""
    whole = stage_frames(frames, settings, at)
    partitions = []
    for code, name in enumerate(whole.categories):
        ids = frames["tasks"].filter(pl.col("category") == name)["task_id"].implode()
        rows = {
            t: f.filter(pl.col("task_id").is_in(ids)) for t, f in frames.items() if t != "users"
        }
        users = frames.get("users")
        if users is not None:
            named = pl.concat(f["user_id"] for f in rows.values() if "user_id" in f)
            rows["users"] = users.filter(pl.col("user_id").is_in(named.implode()))
        part = stage_frames(rows, settings, whole.at)
        codes = whole.users["user_id"].search_sorted(part.users["user_id"]).cast(pl.Int32)
        partitions.append(Partition(part.tables, lambda part=part: part, codes, code))
    return Platform(whole.at, whole.users, whole.categories, partitions)
