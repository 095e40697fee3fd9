"""Free what retention no longer keeps: rows, segments and downloads."""

from thresher.ops.gc.collector import collect, in_words

__all__ = ["collect", "in_words"]
