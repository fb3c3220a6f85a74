"""Results told to people: sentences for the terminal, and one HTML file that works offline."""

from simulator.report.page import render_report

__all__ = ["render_report"]
