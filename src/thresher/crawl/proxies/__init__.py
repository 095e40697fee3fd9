"""A pool of proxies. Each has a session of its own, so no cookie is seen from two addresses.

1. `router` chooses the session for each attempt at a job.
2. `site_state` knows which hosts keep state, and which requests made it.
3. `priming` repeats those requests in a session that lacks the state, with `tokens` renewed.
4. `faults` says whether a failed attempt may be the proxy's fault, and `router` then tries another.
5. `health` rests a proxy that is found at fault.
"""
