"""A cluster's run as an HTML page and as a trace for Perfetto."""

from simcluster.testbed.report.page import Outcome, write_index, write_page

__all__ = ["Outcome", "write_index", "write_page"]
