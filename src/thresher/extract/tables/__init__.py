"""Read tables in HTML, CSV and xlsx. `reader` is the way in."""
