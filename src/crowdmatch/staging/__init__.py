"""The rules that turn rows as read into a snapshot, for the job and the library alike."""
