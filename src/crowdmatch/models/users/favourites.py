"""The value that a user gives most of the time."""

import numpy as np

from crowdmatch.models.arrays import Codes, Floats
from crowdmatch.models.compiled import kernel


@kernel
def favourites(user: Codes, given: Codes | Floats, n_users: int) -> Floats:
    """Per user, the value of over half their answers, if there is one (Boyer and Moore's vote)."""
    favourite, lead = np.zeros(n_users), np.zeros(n_users)
    for answer in range(len(user)):
        who = user[answer]
        if lead[who] == 0:
            favourite[who] = given[answer]
        lead[who] += 1 if given[answer] == favourite[who] else -1
    return favourite
