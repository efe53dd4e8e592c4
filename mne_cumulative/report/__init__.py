"""Results as self-contained web pages."""

from .pages import make_report, save_report

__all__ = ["make_report", "save_report"]
