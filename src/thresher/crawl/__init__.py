"""The crawl: the frontier, the planner, sessions, and the worker loop that fetches and commits."""
