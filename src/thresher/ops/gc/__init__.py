"""Garbage collection: free the rows, segments and downloads that retention no longer keeps."""
