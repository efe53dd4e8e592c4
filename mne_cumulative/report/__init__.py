"""Results as self-contained web pages."""

from .pages import REPORT, findings, make_report, write_report

__all__ = ["REPORT", "findings", "make_report", "write_report"]
