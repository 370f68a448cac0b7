"""Self-contained HTML pages about a study or a trial."""

from cesaro.report.page import render, write
from cesaro.report.trial_page import write_trial

__all__ = ["render", "write", "write_trial"]
