"""Export the archive as WARC for other tools, and import the WARC that they write."""
