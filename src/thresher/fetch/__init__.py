"""Sends one request and returns its response, over plain HTTP or at a higher level.

It knows nothing of queues, pace or the archive. `source_levels.SourceLevels` is the way in.
"""
