"""Notices that a site sends, as a 200, in place of the page of one thing."""
