"""Retry, replay, run, publish and roll back for a server, whose requests cannot wait for them.

Each is an errand: a row that says how it stands, and a new process that makes the command's own
call once the source is free. The row holds only ids, so a request cannot choose what code runs.
"""

from thresher.api.errands.attending import Errand, find, newest_first, start

__all__ = ["Errand", "find", "newest_first", "start"]
