"""Read tables in HTML, CSV, JSON, workbooks and PDFs. `reader` is the way in."""
