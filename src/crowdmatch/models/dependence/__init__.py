"""Which answers come from one source: users who copy each other, and users who have changed."""
