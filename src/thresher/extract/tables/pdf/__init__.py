"""Find tables in a PDF, which has only text and lines at places. `reader` is the way in."""
