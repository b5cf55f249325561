"""What can become of a piece of work on a platform. Readers write it, and staging acts on it."""

from enum import StrEnum


class Status(StrEnum):
    NOT_BEGUN = "not begun"
    UNDER_WAY = "under way"
    GIVEN_UP = "given up"
    SUBMITTED = "submitted"
    """Handed in, and waiting to be approved or rejected."""
    ANSWERED = "answered"
    REJECTED = "rejected"
    CORRECTED = "corrected"
    """A reviewer overwrote it. The row holds the correction, as the user's own answer is gone."""
    GOLD = "gold"
    REVIEW = "review"
    LEFT_OUT = "left out"
    """It is kept and counted, but says nothing: a preview, or a question that was not asked for."""
