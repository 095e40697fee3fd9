"""Sends one request and returns its response, over plain HTTP or at a higher level.

It knows nothing of queues, pace or the archive. `ladder.Ladder` is the way in.
"""
