"""`report.html`: a night on one page that works offline."""

from crowdmatch.report.page import write_report

__all__ = ["write_report"]
