"""A request in, a capture out: robots.txt, pacing, the address guard and HTTP."""
