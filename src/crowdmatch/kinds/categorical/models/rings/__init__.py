"""Groups of users who copy one another."""
