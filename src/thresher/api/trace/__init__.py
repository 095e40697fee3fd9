"""From a URL to all that became of it, and from a record back to its captures."""

from thresher.api.trace.page import trace
from thresher.api.trace.record import trace_record

__all__ = ["trace", "trace_record"]
