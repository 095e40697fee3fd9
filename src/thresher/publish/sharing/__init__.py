"""Tables that several sources feed, derived from what those have published."""

from thresher.publish.sharing.updates import catch_up, refresh

__all__ = ["catch_up", "refresh"]
