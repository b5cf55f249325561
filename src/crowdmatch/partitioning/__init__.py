"""From the warehouse to staged partitions on disk, redoing only what has changed."""
