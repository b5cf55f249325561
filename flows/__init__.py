"""Prefect flows: the order of the steps."""

import crowdmatch.tasks  # noqa: F401  It must turn usage reports off before Prefect is imported.
