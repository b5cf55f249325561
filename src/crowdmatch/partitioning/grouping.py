"""Gather things that stand in order into groups that stay put when others come, go or grow."""

import numpy as np
import polars as pl

from crowdmatch.models.arrays import Counts


def stable_groups(names: pl.Series, sizes: pl.Series, usual_size: int) -> Counts:
    """Each one's group, from 0. One of at least the usual size is alone in its group.

    A smaller one ends its group by a chance that is its share of that size, drawn from its name.
    """
    share = sizes.to_numpy() / usual_size
    ends = names.hash().to_numpy() / 2.0**64 < share
    starts = share >= 1
    starts[1:] |= ends[:-1]
    starts[:1] = False
    return np.cumsum(starts)
