"""From a snapshot to truths, reliability, flags and the review queue."""
